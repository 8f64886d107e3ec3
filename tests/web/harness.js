// Starts the built program and a headless Chromium. UNBABBLE and CHROMIUM say where they are.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const PROJECTOR = { viewport: { width: 1920, height: 1080 } };
export const LAPTOP = { viewport: { width: 1280, height: 720 }, reducedMotion: "reduce" };
export const PHONE = { viewport: { width: 390, height: 844 }, deviceScaleFactor: 2, hasTouch: true, isMobile: true };

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Polls until `get` gives something truthy, and returns that. */
export async function until(what, get, seconds = 40) {
  for (const end = Date.now() + 1000 * seconds; Date.now() < end; await sleep(100)) {
    const value = await get();
    if (value) return value;
  }
  assert.fail(`waited in vain for ${what}`);
}

/** Runs `unbabble` in a folder of its own, until it has printed its address. */
export async function launch(...args) {
  const folder = mkdtempSync(join(tmpdir(), "unbabble-"));
  const env = { ...process.env, STATE_DIRECTORY: folder };
  const child = spawn(resolve(process.env.UNBABBLE ?? "target/debug/unbabble"), args, { cwd: folder, env });
  const exited = once(child, "exit");
  let printed = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (printed += text));
  const [url] = await until("an address", () => {
    assert.equal(child.exitCode, null, printed);
    return printed.match(/http:\S+(?=\s)/);
  });
  const kept = join(folder, "token");
  const token = existsSync(kept) ? readFileSync(kept, "utf8").trim() : new URL(url).searchParams.get("token");
  const api = (path, options) => fetch(new URL(`${path}?token=${token}`, url), options);
  const state = async () => (await api("api/state")).json();
  return {
    url,
    token,
    folder,
    child,
    state,
    printed: () => printed,
    command: (command) => api("api/command", { method: "POST", body: JSON.stringify(command) }),
    reaches: (what, check) => until(what, () => state().then((now) => check(now) && now)),
    async stop() {
      child.kill();
      const [code] = await exited;
      rmSync(folder, { recursive: true, force: true });
      return code;
    },
  };
}

/** Opens the page, with a note of every fault and of all that it hands to the loudspeaker. */
export async function open(browser, url, device) {
  const page = await browser.newPage(device);
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && page.faults.push(message.text()));
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) page.faults.push(`loaded ${request.url()}`);
  });
  await page.addInitScript(() => {
    const { start } = AudioBufferSourceNode.prototype;
    window.played = [];
    AudioBufferSourceNode.prototype.start = function (at) {
      if (this.context instanceof AudioContext && this.context.state === "running") window.played.push(this.buffer);
      start.call(this, at);
    };
  });
  await page.goto(url);
  return page;
}

/**
 * Listens to the page for some seconds. Gives the level, and how much of each of the demo's voices is in
 * the sound: the peak of its correlation with that voice's source file, in dB.
 */
export async function listen(page, seconds) {
  const files = [1, 2, 3].map((voice) => readFileSync(`assets/voices/${voice}.flac`, "base64"));
  await sleep(400);
  await page.evaluate(() => (window.played = []));
  const length = () => window.played.reduce((sum, buffer) => sum + buffer.duration, 0);
  await until("sound", async () => (await page.evaluate(length)) >= seconds);
  return page.evaluate(async (files) => {
    const sampleRate = window.played[0].sampleRate;
    const sound = Float32Array.from(window.played.flatMap((buffer) => [...buffer.getChannelData(0)]));
    const energy = (samples) => samples.reduce((sum, x) => sum + x * x, 0);
    // Flattening the spectrum sharpens the peak.
    const flattened = (samples) => samples.map((x, at) => x - (samples[at - 1] ?? x));
    const toBuffer = (samples) => {
      const buffer = new AudioBuffer({ length: samples.length, sampleRate });
      buffer.copyToChannel(samples, 0);
      return buffer;
    };
    const match = async (file) => {
      const bytes = Uint8Array.from(atob(file), (character) => character.charCodeAt(0));
      const decoded = await new OfflineAudioContext(1, 1, sampleRate).decodeAudioData(bytes.buffer);
      const [voice, heard] = [flattened(decoded.getChannelData(0)), flattened(sound).reverse()];
      const context = new OfflineAudioContext(1, voice.length + heard.length, sampleRate);
      const source = new AudioBufferSourceNode(context, { buffer: toBuffer(voice), loop: true });
      const convolver = new ConvolverNode(context, { disableNormalization: true, buffer: toBuffer(heard) });
      source.connect(convolver).connect(context.destination);
      source.start();
      const correlation = (await context.startRendering()).getChannelData(0);
      const peak = correlation.reduce((most, x) => Math.max(most, x * x), 0);
      return 10 * Math.log10((peak * voice.length) / (energy(voice) * heard.length * energy(heard)));
    };
    return { levelDb: 10 * Math.log10(energy(sound) / sound.length), voicesDb: await Promise.all(files.map(match)) };
  }, files);
}
