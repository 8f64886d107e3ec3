// Scrolling spectrograms. All tracks share one scale, which follows the mixture's level.

/** @import { SpectraFormat } from "./api.js" */
import { unit } from "./dom.js";
import { rgb } from "./talkers.js";

const SPAN_S = 10;
/** From black to white. */
const RANGE_DB = 42;
/** Lifts the highest band by this much, for speech is weak there. */
const TILT_DB = 22;
/** The range of a talker's pulse. */
const PULSE_DB = 24;
const FALL_DB_PER_S = 1;
/** The scale goes no lower, so that a quiet room stays dark. */
const QUIETEST_DB = -55;

const decibels = (/** @type {number} */ byte) => byte / 2 - 127.5;

/**
 * From black through a colour to white, as 256 pixels.
 * @param {number[]} colour
 */
function palette(colour) {
  const pixel = (/** @type {number} */ x) => [
    ...colour.map((c) => c + (255 - c) * unit((x - 0.7) / 0.36)),
    255 * unit(x / 0.7) ** 1.7,
  ];
  return new Uint32Array(Uint8ClampedArray.from(Array.from({ length: 256 }, (_, i) => pixel(i / 255)).flat()).buffer);
}

export class Spectrograms {
  #peakDb = QUIETEST_DB;
  /** @type {{ bytes: Uint8Array, peakDb: number }[]} Columns that have not been drawn. */
  #waiting = [];

  /** @param {SpectraFormat} format */
  constructor({ tracks, bands_hz, columns_per_s }) {
    this.bands = bands_hz.length;
    this.width = Math.round(SPAN_S * columns_per_s);
    this.fallDb = FALL_DB_PER_S / columns_per_s;
    this.palettes = Array.from({ length: tracks }, (_, track) => palette(rgb(track ? track - 1 : null)));
  }

  /**
   * Takes columns, and gives how loud each track now is, from 0 to 1.
   * @param {Uint8Array} columns
   */
  add(columns) {
    const size = this.palettes.length * (1 + this.bands);
    for (let start = 0; start < columns.length; start += size) {
      this.#peakDb = Math.max(QUIETEST_DB, this.#peakDb - this.fallDb, decibels(columns[start]));
      this.#waiting.push({ bytes: columns.subarray(start, start + size), peakDb: this.#peakDb });
    }
    this.#waiting = this.#waiting.slice(-this.width);
    const last = columns.subarray(-size);
    return this.palettes.map((_, track) => {
      return unit(1 + (decibels(last[track * (1 + this.bands)]) - this.#peakDb) / PULSE_DB);
    });
  }

  /** @param {HTMLCanvasElement[]} canvases */
  clear(canvases) {
    this.#waiting = [];
    for (const canvas of canvases) canvas.getContext("2d")?.clearRect(0, 0, canvas.width, canvas.height);
  }

  /** @param {HTMLCanvasElement[]} canvases One for each track. */
  draw(canvases) {
    const { bands, width, palettes } = this;
    const columns = this.#waiting.splice(0);
    if (columns.length === 0) return;
    const image = new ImageData(columns.length, bands);
    const pixels = new Uint32Array(image.data.buffer);
    canvases.slice(0, palettes.length).forEach((canvas, track) => {
      columns.forEach(({ bytes, peakDb }, column) => {
        for (let band = 0; band < bands; band++) {
          const db = decibels(bytes[track * (1 + bands) + 1 + band]) + (TILT_DB * band) / bands;
          const shade = Math.round(255 * unit(1 + (db - peakDb) / RANGE_DB));
          pixels[(bands - 1 - band) * columns.length + column] = palettes[track][shade];
        }
      });
      if (canvas.width !== width) Object.assign(canvas, { width, height: bands });
      const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      context.globalCompositeOperation = "copy";
      context.drawImage(canvas, -columns.length, 0);
      context.putImageData(image, width - columns.length, 0);
    });
  }
}
