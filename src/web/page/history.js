// The last minute: who spoke when and, in the demo, the measured gain.

/** @import { State } from "./api.js" */
import { find, repeat, style, write } from "./dom.js";
import { colour, nameOf, talkerIn } from "./talkers.js";

const SPAN_S = 60;
const STEP_S = 0.25;
/** The top of the gain's scale. */
const TOP_DB = 30;
/** A longer time between two moments is a hole in the record. */
const HOLE_S = 1.5;
/** Someone who counts as speaking is drawn at least this tall, between words too. */
const FAINTEST = 0.12;

/** @typedef {{ atS: number, speech: number[], gains: (number | null)[], mean: number | null }} Moment */

/** @type {Moment[]} */
let moments = [];
/** @type {Moment | undefined} */
let drawn;
/** @type {number[]} Each slot's highest level since the last moment. */
let peaks = [];

export function clearHistory() {
  [moments, peaks] = [[], []];
}

/** @param {number[]} levels */
export function noteLevels(levels) {
  peaks = levels.map((level, slot) => Math.max(level, peaks[slot] ?? 0));
}

/** @param {State} state */
export function noteState({ status, room, replay }) {
  const atS = performance.now() / 1000;
  if (atS < (moments.at(-1)?.atS ?? -Infinity) + STEP_S) return;
  const gains = room?.voices.map((voice) => voice.gain_db) ?? [];
  const measured = gains.filter((gain) => gain !== null);
  const mean = measured.length ? measured.reduce((sum, gain) => sum + gain) / measured.length : null;
  /** @type {number[]} */
  const speech = [];
  // While learning is paused, nobody keeps track of who speaks.
  for (const { slot, active } of (replay && !status.recording) || status.learning_paused ? [] : status.talkers) {
    if (active) speech[slot] = Math.max(FAINTEST, (peaks[slot] ?? 0) ** 2);
  }
  moments = [...moments.filter((moment) => moment.atS > atS - SPAN_S), { atS, speech, gains, mean }];
  peaks = [];
}

/** @param {Moment} moment */
const x = (moment) => (moment.atS - moments[moments.length - 1].atS).toFixed(2);

/**
 * A bar for each moment in which someone spoke, as tall as they were loud.
 * @param {number} slot
 */
function bars(slot) {
  const spoken = moments.filter((moment) => moment.speech[slot]);
  return spoken.map((moment) => `M${x(moment)} ${-moment.speech[slot]}V${moment.speech[slot]}`).join("");
}

/**
 * A line through time, broken wherever there is no gain.
 * @param {(moment: Moment) => number | null} gain
 */
function line(gain) {
  let lastS = -Infinity;
  const steps = moments.map((moment) => {
    const [db, joined] = [gain(moment), moment.atS - lastS < HOLE_S];
    lastS = db === null ? -Infinity : moment.atS;
    return db === null ? "" : `${joined ? "L" : "M"}${x(moment)} ${-Math.min(TOP_DB, Math.max(0, db))}`;
  });
  return steps.join("");
}

/** @param {State} state */
export function showHistory(state) {
  const [{ status, room }, latest] = [state, moments[moments.length - 1]];
  if (latest === drawn) return;
  drawn = latest;
  repeat(find("#timeline"), "#turns", status.mix.slots.length).forEach((row, slot) => {
    const turns = bars(slot);
    row.hidden = !turns && !talkerIn(state, slot);
    style(row, { colour: colour(slot) });
    write(find("span", row), nameOf(state, slot));
    find("path", row).setAttribute("d", turns);
  });

  find("#gain-panel").hidden = !room;
  if (!room) return;
  const { mean } = latest;
  write(find("#gain"), mean === null ? "–" : `${mean > 0 ? "+" : ""}${mean.toFixed(1)} dB`);
  find("#mean-gain").setAttribute(
    "d",
    line((moment) => moment.mean),
  );
  repeat(find("#gains"), "#curve", room.voices.length).forEach((curve, voice) => {
    style(curve, { colour: colour(talkerIn(state, room.voices[voice].slot)?.slot ?? null) });
    find("path", curve).setAttribute(
      "d",
      line((moment) => moment.gains[voice] ?? null),
    );
  });
}
