// The server's API, as docs/api.md describes it.

import { encodedToken } from "./token.js";

/**
 * @typedef {{ id: number, slot: number, active: boolean, learning: boolean, azimuth_deg: number | null }} Talker
 * @typedef {{ state: string, level_db: number, clipping: boolean }} Mic
 * @typedef {{ gain_db: number, muted: boolean }} Fader
 * @typedef {{ azimuth_deg: number, distance_m: number }} Seat
 * @typedef {Seat & { topic: string, silent: boolean, slot: number | null, gain_db: number | null }} Voice
 *
 * @typedef {object} Status
 * @property {"waiting" | "listening" | "separating"} state
 * @property {Talker[]} talkers
 * @property {Mic[]} mics
 * @property {[number, number][] | null} positions_m
 * @property {{ total_ms: number, separator_ms: number }} delay
 * @property {{ renderer: number, learner: number }} load
 * @property {{ input: number, output: number, consumers: number }} dropouts
 * @property {{ solo: number | null, mixture: boolean, master: Fader, slots: Fader[] }} mix
 * @property {boolean} suppress
 * @property {boolean} learning_paused
 * @property {string | null} recording
 * @property {boolean} recording_wanted
 * @property {{ kind: string, message: string }[]} warnings
 *
 * @typedef {object} State
 * @property {"state"} type
 * @property {Status} status
 * @property {number | null} rate_hz
 * @property {Record<number, string>} names
 * @property {{ position_s: number, length_s: number } | null} replay
 * @property {boolean} can_save
 * @property {number} forgets
 * @property {{ voices: Voice[], fan: Seat, noise: boolean } | null} room
 *
 * @typedef {{ type: "format", tracks: number, columns_per_s: number, bands_hz: number[] }} SpectraFormat
 * @typedef {{ type: "format", rate_hz: number, channels: number }} AudioFormat
 * @typedef {{ command: string } & Record<string, unknown>} Command
 */

const RETRY_MS = 1000;
/** Stopping a recording can take 10 s. */
const TIMEOUT_MS = 30_000;

/** Fires `refusal`, with the reason as its detail, when a command fails. */
export const commands = new EventTarget();

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function request(path, options) {
  const headers = { authorization: `Bearer ${encodedToken()}` };
  const response = await fetch(path, { headers, ...options });
  if (response.status === 401) throw new Error("the token was refused", { cause: 401 });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @param {Error} error */
const refuse = (error) => void commands.dispatchEvent(new CustomEvent("refusal", { detail: error.message }));

/** A WebSocket does not say why it failed, so this asks. */
export const isLocked = () =>
  request("api/state", { signal: AbortSignal.timeout(RETRY_MS) }).then(
    () => false,
    (error) => error.cause === 401,
  );

let queue = Promise.resolve();

/**
 * Sends commands one after another, so that they arrive in order. None waits for a recording to stop:
 * `record` needs no queue, for its button changes only once the server has carried it out.
 * @param {Command} command
 */
export function send(command) {
  const post = async () => {
    await request("api/command", {
      method: "POST",
      body: JSON.stringify(command),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  };
  if (command.command === "record") post().catch(refuse);
  else queue = queue.then(post).catch(refuse);
}

/** Not a link, which would leave the token in the list of downloads. */
export function saveReplay() {
  const save = async () => {
    const href = URL.createObjectURL(await (await request("api/replay.wav")).blob());
    Object.assign(document.createElement("a"), { href, download: "unbabble-replay.wav" }).click();
    setTimeout(() => URL.revokeObjectURL(href), RETRY_MS);
  };
  save().catch(refuse);
}

/**
 * Keeps a stream open, and gives a function that closes it for good.
 * @template Text
 * @param {string} path
 * @param {number} timeoutMs A stream that is silent for this long counts as lost.
 * @param {{ text(message: Text): void, bytes(data: ArrayBuffer): void, lost?(): void }} on
 */
export function follow(path, timeoutMs, on) {
  /** @type {WebSocket} */
  let socket;
  let timer = 0;
  const after = (/** @type {number} */ ms, /** @type {() => void} */ act) => {
    clearTimeout(timer);
    timer = setTimeout(act, ms);
  };
  const close = () => {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
  };
  const retry = () => {
    close();
    on.lost?.();
    after(RETRY_MS, open);
  };
  const open = () => {
    socket = new WebSocket(new URL(`${path}?token=${encodedToken()}`, location.href.replace(/^http/, "ws")));
    socket.binaryType = "arraybuffer";
    socket.onclose = retry;
    socket.onmessage = ({ data }) => {
      after(timeoutMs, retry);
      if (typeof data === "string") on.text(JSON.parse(data));
      else on.bytes(data);
    };
    after(timeoutMs, retry);
  };
  open();
  return close;
}
