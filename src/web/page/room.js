// The room from above. A beam points where the separator hears each talker. In the demo the figures
// are where the simulated people really sit; otherwise they stand in the beams, or in a row.

/** @import { Seat, State, Voice } from "./api.js" */
import { send } from "./api.js";
import { find, press, repeat, style, write } from "./dom.js";
import { makeMovable, place } from "./seats.js";
import { choose, colour, isLeftOut, nameOf, talkerIn } from "./talkers.js";

/** A direction says nothing of distance, so real people are all drawn this far out. */
const USUAL_DISTANCE_M = 1.15;

/** @typedef {{ slot: number | null, seat: Seat | null, voice?: Voice }} Figure */

/** @type {State} */
let shown;
/** @type {Figure[]} */
let figures = [];

/**
 * @param {State} state
 * @returns {Figure[]}
 */
function figuresOf(state) {
  if (state.room) {
    const found = (/** @type {Voice} */ voice) => talkerIn(state, voice.slot)?.slot ?? null;
    return state.room.voices.map((voice) => ({ slot: found(voice), seat: voice, voice }));
  }
  return state.status.talkers.map(({ slot, azimuth_deg }) => ({
    slot,
    seat: azimuth_deg === null ? null : { azimuth_deg, distance_m: USUAL_DISTANCE_M },
  }));
}

/**
 * @param {HTMLElement} element
 * @param {number} index
 */
function prepare(element, index) {
  makeMovable(element, index, () => figures[index].voice);
  find(".person", element).onclick = () => element.matches(".held") || choose(shown, figures[index].slot);
  find(".hush", element).onclick = () => send({ command: "silence", voice: index, on: !figures[index].voice?.silent });
}

/**
 * @param {HTMLElement} element
 * @param {Figure} figure
 */
function showFigure(element, { slot, seat, voice }) {
  const [person, hush] = [find(".person", element), find(".hush", element)];
  const name = slot === null ? "Not found yet" : nameOf(shown, slot);
  if (seat && !element.matches(".held")) place(element, seat);
  style(element, { colour: colour(slot) });
  element.dataset.slot = String(slot);
  element.classList.toggle("movable", voice !== undefined);
  element.classList.toggle("learning", talkerIn(shown, slot)?.learning ?? true);
  element.classList.toggle("left-out", isLeftOut(shown, slot) || (voice?.silent ?? false));
  write(person, slot === null ? "?" : String(slot + 1));
  write(find(".label", element), name);
  person.ariaLabel = `${name}: hear alone${voice ? ", or move with the arrow keys" : ""}`;
  person.title = voice ? `Talks about ${voice.topic}` : "";
  press(person, slot !== null && shown.status.mix.solo === slot);
  hush.hidden = !voice;
  hush.ariaLabel = `Silence ${name}`;
  press(hush, voice?.silent ?? false);
}

/** @param {[number, number][]} positions */
function showArray(positions) {
  const mean = (/** @type {number} */ axis) => positions.reduce((sum, p) => sum + p[axis], 0) / positions.length;
  const centred = positions.map(([x, y]) => [x - mean(0), y - mean(1)]);
  const reach = Math.max(...centred.map(([x, y]) => Math.hypot(x, y)), 1e-6);
  repeat(find("#array"), "#spot", positions.length).forEach((spot, mic) => {
    style(spot, { x: centred[mic][0] / reach, y: centred[mic][1] / reach });
    spot.classList.toggle("bad", (shown.status.mics[mic]?.state ?? "good") !== "good");
  });
}

/** @param {State} state */
export function showRoom(state) {
  [shown, figures] = [state, figuresOf(state)];
  const { room, status } = state;
  const inRow = !status.positions_m || figures.some((figure) => !figure.seat);
  find("#room").classList.toggle("row", inRow);
  write(find("#room-title"), room ? "A simulated room" : inRow ? "The talkers" : "The room from above");
  write(find("#room-hint"), room ? "click a voice to hear it, drag to move it" : "click a voice to hear it");
  showArray(status.positions_m ?? []);
  repeat(find("#figures"), "#figure", figures.length, prepare).forEach((element, index) => {
    showFigure(element, figures[index]);
  });
  repeat(find("#beams"), "#spot", status.mix.slots.length).forEach((beam, slot) => {
    const azimuth = talkerIn(state, slot)?.azimuth_deg ?? null;
    // It turns the short way round.
    const before = Number(beam.style.getPropertyValue("--azimuth"));
    if (azimuth !== null) style(beam, { azimuth: azimuth + 360 * Math.round((before - azimuth) / 360) });
    style(beam, { colour: colour(slot) });
    beam.hidden = azimuth === null;
    beam.dataset.slot = String(slot);
    beam.classList.toggle("left-out", isLeftOut(state, slot));
  });
  find("#play").hidden = !room;
  find("#fan").hidden = !room?.noise;
  if (room) place(find("#fan"), room.fan);
}

/** @param {number[]} levels How loud each slot is, from 0 to 1. */
export function pulse(levels) {
  for (const element of [...find("#figures").children, ...find("#beams").children]) {
    if (element instanceof HTMLElement) style(element, { pulse: levels[Number(element.dataset.slot)] ?? 0 });
  }
}
