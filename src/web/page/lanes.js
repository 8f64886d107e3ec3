// A lane for the mixture and for each talker: their name, fader and spectrogram.

/** @import { State } from "./api.js" */
import { send } from "./api.js";
import { bindFader, showFader } from "./controls.js";
import { find, press, repeat, style, write } from "./dom.js";
import { choose, colour, isLeftOut, nameOf, talkerIn } from "./talkers.js";

/** @type {State} */
let shown;
const mixtureLane = find("#mixture-lane");
find("button", mixtureLane).onclick = () => send({ command: "mixture", on: !shown.status.mix.mixture });

/**
 * @param {HTMLElement} lane
 * @param {number} slot
 */
function prepare(lane, slot) {
  style(lane, { colour: colour(slot) });
  write(find(".badge", lane), String(slot + 1));
  find(".badge", lane).onclick = find(".picture", lane).onclick = () => choose(shown, slot);
  bindFader(find(".fader", lane), slot);

  /** @type {HTMLInputElement} */
  const name = find(".name", lane);
  name.ariaLabel = `Name of talker ${slot + 1}`;
  name.onfocus = () => name.select();
  name.onchange = () => send({ command: "rename", id: talkerIn(shown, slot)?.id ?? 0, name: name.value });
  name.onkeydown = ({ key }) => {
    if (key === "Escape") name.value = nameOf(shown, slot);
    if (key === "Escape" || key === "Enter") name.blur();
  };
}

/**
 * @param {State} state
 * @param {number} slot
 */
function about(state, slot) {
  const talker = talkerIn(state, slot);
  if (!talker) return "nobody at the moment";
  const gain = state.room?.voices.find((voice) => voice.slot === slot)?.gain_db ?? null;
  const facts = [
    talker.azimuth_deg !== null && `${Math.round(talker.azimuth_deg + 360) % 360}°`,
    talker.learning ? "still learning" : talker.active ? "speaking" : "quiet",
    !talker.learning && gain !== null && `${gain > 0 ? "+" : ""}${gain.toFixed(0)} dB`,
  ];
  return facts.filter(Boolean).join(" · ");
}

/** @param {State} state */
export function showLanes(state) {
  shown = state;
  const { mix, talkers } = state.status;
  const tag = state.replay ? "Hearing the replay" : "Hearing";
  mixtureLane.classList.toggle("heard", mix.mixture);
  press(find("button", mixtureLane), mix.mixture);
  write(find(".tag", mixtureLane), tag);
  find("#nobody").hidden = talkers.length > 0;
  const isWaiting = state.status.state === "waiting";
  write(find("#nobody"), isWaiting ? "No audio is coming in." : "Each voice will appear here as it is found.");

  repeat(find("#talker-lanes"), "#lane", mix.slots.length, prepare).forEach((lane, slot) => {
    const [talker, name] = [talkerIn(state, slot), nameOf(state, slot)];
    lane.hidden = !talker && mix.solo !== slot;
    lane.classList.toggle("heard", mix.solo === slot && !mix.mixture);
    lane.classList.toggle("left-out", isLeftOut(state, slot) || mix.slots[slot].muted);
    lane.classList.toggle("learning", talker?.learning ?? false);
    press(find(".badge", lane), mix.solo === slot);
    find(".badge", lane).ariaLabel = `Hear ${name} alone`;
    find(".mute", lane).ariaLabel = `Mute ${name}`;
    find("[type=range]", lane).ariaLabel = `Gain of ${name}`;
    write(find(".about", lane), about(state, slot));
    write(find(".tag", lane), tag);
    showFader(find(".fader", lane), mix.slots[slot]);
    /** @type {HTMLInputElement} */
    const field = find(".name", lane);
    if (field !== document.activeElement) field.value = name;
  });
}

/** The mixture's, and then each slot's. */
export const canvases = () => [...find("#lanes").querySelectorAll("canvas")];
