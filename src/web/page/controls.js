// The buttons at the foot of the page, the faders, and the keys.

/** @import { Command, Fader, State, Status } from "./api.js" */
import { saveReplay, send } from "./api.js";
import { find, press, style, write } from "./dom.js";
import { isSounding, toggleSound } from "./sound.js";
import { choose, colour, hear, nameOf } from "./talkers.js";

/** @type {State | undefined} */
let shown;

/**
 * Buttons that switch something, by their id: the command, and how to tell that it is on.
 * @type {Record<string, [Command["command"], (state: State) => boolean]>}
 */
const SWITCHES = {
  flip: ["mixture", (state) => state.status.mix.mixture],
  replay: ["replay", (state) => state.replay !== null],
  suppress: ["suppress", (state) => state.status.suppress],
  record: ["record", (state) => state.status.recording_wanted],
  noise: ["noise", (state) => state.room?.noise ?? false],
};

for (const [id, [command, isOn]] of Object.entries(SWITCHES)) {
  find(`#${id}`).onclick = () => shown && send({ command, on: !isOn(shown) });
}
find("#sound").onclick = () => {
  toggleSound(shown?.rate_hz ?? undefined);
  press(find("#sound"), isSounding());
};
find("#everyone").onclick = () => hear(null);
find("#save").onclick = saveReplay;
find("#reset").onclick = () => send({ command: "reset" });
find("#forget").onclick = () => {
  send({ command: "forget" });
  hear(null);
};
bindFader(find("#master"), null);

addEventListener("keydown", (event) => {
  const typing = event.target instanceof HTMLInputElement && event.target.type !== "range";
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !shown) return;
  if (/^[1-9]$/.test(event.key)) choose(shown, Number(event.key) - 1);
  for (const button of document.querySelectorAll("button")) {
    const key = button.getAttribute("aria-keyshortcuts");
    if (key === event.key.toUpperCase() && !button.closest("[hidden]")) button.click();
  }
});

/**
 * @param {HTMLElement} fader
 * @param {number | null} slot Null for everything.
 */
export function bindFader(fader, slot) {
  /** @type {HTMLInputElement} */
  const slider = find("input", fader);
  const mute = find(".mute", fader);
  mute.onclick = () => send({ command: "mute", slot, on: mute.ariaPressed !== "true" });
  slider.oninput = () => {
    slider.dataset.movedAt = String(performance.now());
    send({ command: "gain", slot, db: slider.valueAsNumber });
  };
}

/**
 * @param {HTMLElement} fader
 * @param {Fader} setting
 */
export function showFader(fader, { gain_db, muted }) {
  /** @type {HTMLInputElement} */
  const slider = find("input", fader);
  // The server's word lags behind a moving hand.
  const moving = performance.now() - Number(slider.dataset.movedAt) < 1000;
  if (!moving) slider.valueAsNumber = gain_db;
  slider.title = slider.ariaValueText = `${gain_db} dB`;
  press(find(".mute", fader), muted);
}

/** @param {Status} status */
function showRecord({ recording, recording_wanted }) {
  const [button, isWaiting] = [find("#record"), recording_wanted && !recording];
  const label = recording_wanted ? "Recording" : recording ? "Finishing…" : "Record";
  write(button, isWaiting ? "Waiting to record · cancel" : label);
  button.classList.toggle("waiting", isWaiting);
  button.title = recording ?? "Records a file for each talker, on the server";
}

/** @param {State} state */
export function showControls(state) {
  shown = state;
  const { replay, status } = state;
  const { solo, master } = status.mix;
  for (const [id, [, isOn]] of Object.entries(SWITCHES)) press(find(`#${id}`), isOn(state));
  press(find("#sound"), isSounding());
  write(find("#flip-voice"), solo === null ? "Separated" : nameOf(state, solo));
  style(find("#flip-voice"), { colour: colour(solo) });
  const left = replay && Math.ceil(replay.length_s - replay.position_s);
  write(find("#replay-label"), replay ? `Stop · ${left} s` : "Replay 15 s");
  style(find("#replay"), { played: replay ? replay.position_s / replay.length_s : 0 });
  showRecord(status);
  find("#save").hidden = !state.can_save;
  showFader(find("#master"), master);
}
