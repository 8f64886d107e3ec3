// Plays the server's stream. It schedules buffers, for worklets need HTTPS, which a phone on the LAN lacks.

/** @import { AudioFormat } from "./api.js" */
import { follow } from "./api.js";

/** How far ahead playing starts. It grows each time that the network proves too uneven. */
const LEAD_S = { first: 0.12, step: 0.05, most: 0.5 };
/** With this much more than the lead in hand, audio is skipped to catch up. */
const SLACK_S = 0.4;
const TIMEOUT_MS = 5000;

/** @type {(() => void) | null} */
let stop = null;

export const isSounding = () => stop !== null;

/**
 * Browsers allow this only in answer to a click or a key.
 * @param {number | undefined} sampleRate The stream's, at which its pieces join without a seam.
 */
export function toggleSound(sampleRate) {
  if (stop) {
    stop();
    stop = null;
    return;
  }
  // Otherwise an iPhone's ring switch silences the page.
  if ("audioSession" in navigator) Object.assign(Object(navigator.audioSession), { type: "playback" });
  const context = new AudioContext({ sampleRate });
  /** @type {AudioFormat} */
  let format;
  let [leadS, nextS] = [LEAD_S.first, 0];

  const close = follow("api/audio", TIMEOUT_MS, {
    /** @param {AudioFormat | { type: "gap" }} message */
    text(message) {
      if (message.type === "format") format = message;
    },
    bytes(data) {
      const now = context.currentTime;
      if (nextS > now + leadS + SLACK_S) return;
      if (nextS <= now) {
        if (nextS > 0) leadS = Math.min(leadS + LEAD_S.step, LEAD_S.most);
        nextS = Math.round((now + leadS) * format.rate_hz) / format.rate_hz;
      }
      const buffer = decode(new Int16Array(data), format);
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      source.start(nextS);
      nextS += buffer.duration;
    },
  });
  stop = () => {
    close();
    void context.close();
  };
}

/**
 * @param {Int16Array} samples
 * @param {AudioFormat} format
 */
function decode(samples, { channels, rate_hz }) {
  const length = samples.length / channels;
  const buffer = new AudioBuffer({ length, numberOfChannels: channels, sampleRate: rate_hz });
  for (let channel = 0; channel < channels; channel++) {
    const output = buffer.getChannelData(channel);
    for (let frame = 0; frame < length; frame++) output[frame] = samples[frame * channels + channel] / 32768;
  }
  return buffer;
}
