// Hands what the server sends to each part of the page. The server holds all state, so every page agrees.

/** @import { SpectraFormat, State } from "./api.js" */
import { follow, isLocked } from "./api.js";
import { showControls } from "./controls.js";
import { showConnection, showHeader } from "./header.js";
import { clearHistory, noteLevels, noteState, showHistory } from "./history.js";
import { canvases, showLanes } from "./lanes.js";
import { pulse, showRoom } from "./room.js";
import { Spectrograms } from "./spectrogram.js";
import { showLock } from "./token.js";

const TIMEOUT_MS = 3000;
/** Between pictures, for those who have asked for less motion. */
const CALM_MS = 250;
/** What is left of a pulse at the next message. */
const PULSE_DECAY = 0.85;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

/** @type {Spectrograms | undefined} */
let spectrograms;
/** @type {State | undefined} Not yet shown. */
let news;
/** @type {number[]} How loud each slot is. */
let levels = [];
let isDue = false;
let forgets = 0;

/** Paints only the newest, so a slow device skips pictures and does not fall behind. */
function paintSoon() {
  if (isDue) return;
  isDue = true;
  const paint = () => {
    isDue = false;
    if (news) for (const show of [showHeader, showRoom, showLanes, showHistory, showControls]) show(news);
    news = undefined;
    spectrograms?.draw(canvases());
    pulse(levels);
  };
  setTimeout(() => requestAnimationFrame(paint), calm.matches ? CALM_MS : 0);
}

follow("api/events", TIMEOUT_MS, {
  /** @param {State | SpectraFormat | { type: "gap" }} message */
  text(message) {
    if (message.type === "format") spectrograms = new Spectrograms(message);
    if (message.type !== "state") return;
    news = message;
    showLock(false);
    if (message.forgets !== forgets) {
      forgets = message.forgets;
      spectrograms?.clear(canvases());
      clearHistory();
    }
    if (message.status.state === "waiting") levels = [];
    noteState(message);
    paintSoon();
  },
  bytes(data) {
    const now = spectrograms?.add(new Uint8Array(data)).slice(1) ?? [];
    levels = now.map((level, slot) => Math.max(level, PULSE_DECAY * (levels[slot] ?? 0)));
    noteLevels(now);
    paintSoon();
  },
  lost() {
    [news, levels] = [undefined, []];
    showConnection(false);
    void isLocked().then(showLock);
    paintSoon();
  },
});
