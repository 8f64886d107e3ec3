// The top of the page: what the separator is doing, its vital signs, and anything that is wrong.

/** @import { Mic, State } from "./api.js" */
import { commands } from "./api.js";
import { find, repeat, style, unit, write } from "./dom.js";

const REFUSAL_MS = 6000;
/** The range of a mic's meter. */
const METER_DB = 70;

/** @param {State} state */
function phase({ status, replay }) {
  const count = status.talkers.length;
  const voices = count === 1 ? "1 voice" : `${count} voices`;
  const hasNoInput = status.warnings.some((warning) => warning.kind === "input");
  if (status.state === "waiting") return ["bad", hasNoInput ? "Waiting for an input" : "Waiting for audio"];
  if (replay) return ["replay", status.recording && !status.learning_paused ? "Replay" : "Replay · learning paused"];
  if (status.learning_paused) return ["replay", "Learning paused"];
  if (count === 0) return ["learning", "Listening for voices"];
  if (status.talkers.some((talker) => talker.learning)) return ["learning", `Still learning · ${voices}`];
  return ["good", `Separating ${voices}`];
}

/** @param {string[]} phase Its kind and its text. */
function showPhase([kind, text]) {
  find("#phase").dataset.kind = kind;
  write(find("#phase"), text);
}

/**
 * @param {string} selector
 * @param {string} text
 */
function notice(selector, text) {
  write(find(selector), text);
  find(selector).hidden = !text;
}

/** @param {Mic[]} mics */
function showMics(mics) {
  const faults = mics.map((mic) => (mic.state !== "good" ? mic.state : mic.clipping ? "clipping" : ""));
  repeat(find("#mics"), "#mic", mics.length).forEach((meter, index) => {
    style(meter, { level: unit(1 + mics[index].level_db / METER_DB) });
    meter.dataset.fault = faults[index];
    meter.ariaLabel = meter.title = `Mic ${index + 1}: ${faults[index] || "good"}`;
  });
  const first = faults.findIndex(Boolean);
  write(find("#mics-title"), first < 0 ? "Mics" : `Mic ${first + 1}: ${faults[first]}`);
  find("#mics-title").classList.toggle("bad", first >= 0);
}

/** @param {State} state */
export function showHeader(state) {
  const { delay, load, dropouts, mics, warnings } = state.status;
  const breaks = dropouts.input + dropouts.output + dropouts.consumers;
  showConnection(true);
  showPhase(phase(state));
  write(find("#delay"), `${delay.separator_ms.toFixed(1)} ms`);
  write(find("#total-delay"), `${delay.total_ms.toFixed(0)} ms`);
  write(find("#load"), `${(100 * (load.renderer + load.learner)).toFixed(0)}%`);
  write(find("#dropouts"), String(breaks));
  find("#dropouts").classList.toggle("bad", breaks > 0);
  showMics(mics);
  repeat(find("#warnings"), "#warning", warnings.length).forEach((line, index) => {
    line.dataset.kind = warnings[index].kind;
    write(line, warnings[index].message);
  });
}

/** @param {boolean} connected */
export function showConnection(connected) {
  find("#lost").hidden = connected;
  document.body.classList.toggle("lost", !connected);
  if (!connected) showPhase(["bad", "Connection lost"]);
}

let refusalTimer = 0;
commands.addEventListener("refusal", (event) => {
  notice("#refusal", `That did not work: ${/** @type {CustomEvent<string>} */ (event).detail}`);
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => notice("#refusal", ""), REFUSAL_MS);
});
