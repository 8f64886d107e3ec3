// How talkers are named, coloured and chosen, the same in every part of the page.

/** @import { State } from "./api.js" */
import { send } from "./api.js";

const COLOURS = [
  [255, 179, 64],
  [61, 220, 200],
  [255, 111, 174],
  [140, 160, 255],
  [170, 226, 80],
  [255, 120, 90],
  [200, 140, 255],
  [90, 196, 255],
];
const NEUTRAL = [168, 182, 208];

/** @param {number | null} slot Null for the mixture, and for someone who has not been found. */
export const rgb = (slot) => (slot === null ? NEUTRAL : COLOURS[slot % COLOURS.length]);

/** @param {number | null} slot */
export const colour = (slot) => rgb(slot).join(" ");

/**
 * @param {State} state
 * @param {number | null} slot
 */
export const talkerIn = (state, slot) => state.status.talkers.find((talker) => talker.slot === slot);

/**
 * @param {State} state
 * @param {number} slot
 */
export const nameOf = (state, slot) => state.names[talkerIn(state, slot)?.id ?? 0] ?? `Talker ${slot + 1}`;

/**
 * Whether someone else has been chosen.
 * @param {State} state
 * @param {number | null} slot
 */
export const isLeftOut = ({ status: { mix } }, slot) => !mix.mixture && mix.solo !== null && mix.solo !== slot;

/**
 * Plays one slot alone, or with null all of them.
 * @param {number | null} slot
 */
export function hear(slot) {
  send({ command: "solo", slot });
  send({ command: "mixture", on: false });
}

/**
 * Plays a talker alone or, if they are already, everyone again.
 * @param {State} state
 * @param {number | null} slot
 */
export function choose(state, slot) {
  const { solo, mixture } = state.status.mix;
  if (solo === slot && !mixture) hear(null);
  else if (talkerIn(state, slot)) hear(slot);
}
