// The page in headless Chromium, against the real program. The demo's tests share one party, in order.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { LAPTOP, launch, launchBrowser, listen, open, PHONE, until } from "./harness.js";

const browser = await launchBrowser();
after(() => browser.close());

/** How far one voice stands above the louder of the other two. */
const lead = ({ voicesDb }, voice) => voicesDb[voice] - Math.max(...voicesDb.filter((_, other) => other !== voice));
const meanGain = ({ room }) => room.voices.reduce((sum, voice) => sum + voice.gain_db, 0) / room.voices.length;
const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

async function tabTo(page, selector) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((selector) => document.activeElement.matches(selector), selector)) return;
  }
  assert.fail(`Tab never reaches ${selector}`);
}

describe("the demo", () => {
  let demo, page, slots;
  const lane = (voice) => `#talker-lanes > :nth-child(${slots[voice] + 1})`;
  const figure = (voice) => `.figure:nth-child(${voice + 1})`;
  const isSeparated = ({ room }) => room.voices.every((voice) => voice.gain_db > 9);

  before(async () => {
    demo = await launch("demo", "--listen", "0", "--no-play", "--token", "secret~");
    page = await open(browser, demo.url, LAPTOP);
    await until("the report", () => demo.printed().includes("Ctrl-C"), 90);
    // These tests are of the page, so the learner gets a second chance.
    const separated = () => demo.reaches("three clear voices", isSeparated);
    const { room } = await separated().catch(() => demo.command({ command: "forget" }).then(separated));
    slots = room.voices.map((voice) => voice.slot);
  });
  after(() => Promise.all([page.close(), demo.stop()]));

  test("draws three voices, each in its own colour, and hides the token", async () => {
    await shows(page, "#phase", "voices");
    assert.doesNotMatch(page.url(), /secret/);
    const hues = await page.locator("#talker-lanes canvas:visible").evaluateAll((canvases) =>
      canvases.map((canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const sums = [0, 0, 0];
        for (let at = 0; at < data.length; at += 4) sums.forEach((_, c) => (sums[c] += data[at + c] * data[at + 3]));
        return Math.max(...sums) > 0 && [0, 1, 2].sort((a, b) => sums[a] - sums[b]).join();
      }),
    );
    assert.ok(new Set(hues.filter(Boolean)).size >= 3);
  });

  test("plays only the talker who is clicked, or whose number is pressed", async (t) => {
    await page.click("#sound");
    const choices = [
      () => page.click(`${figure(0)} .person`),
      () => page.click(`${lane(1)} canvas`),
      () => page.keyboard.press(String(slots[2] + 1)),
    ];
    for (const [voice, choose] of choices.entries()) {
      await choose();
      await page.waitForSelector(`${lane(voice)}.heard`);
      const leadDb = lead(await listen(page, 3), voice);
      t.diagnostic(`voice ${voice + 1} leads by ${leadDb.toFixed(1)} dB`);
      assert.ok(leadDb > 10);
    }
  });

  test("flips between a voice and the mixture, equally loud, in a replay too", async (t) => {
    await page.keyboard.press("r");
    await shows(page, "#phase", "learning paused");
    const alone = await listen(page, 4);
    await page.keyboard.press("m");
    await page.waitForSelector("#mixture-lane.heard");
    const mixture = await listen(page, 4);
    t.diagnostic(`the mixture is ${(mixture.levelDb - alone.levelDb).toFixed(1)} dB louder`);
    assert.ok(lead(alone, 2) > 10 && lead(mixture, 2) < lead(alone, 2) - 8);
    assert.ok(Math.abs(alone.levelDb - mixture.levelDb) < 4);

    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
    assert.ok(statSync(await download.path()).size > 5 * 4 * 16_000 * 5);
    await demo.command({ command: "replay", on: false });
    await shows(page, "#phase", "voices");
  });

  test("can be worked by keyboard alone, and names stay text", async () => {
    const name = "<img src=x onerror=alert(1)> 1 r";
    await page.keyboard.press("0");
    await tabTo(page, `${lane(0)} .name`);
    await page.keyboard.type(`${name}\n`);
    await shows(page, `${figure(0)} .label`, name);
    await tabTo(page, `${lane(0)} [type=range]`);
    await page.keyboard.press("ArrowRight");
    await tabTo(page, `${lane(1)} .mute`);
    await page.keyboard.press("Space");
    await page.keyboard.press("u");
    await tabTo(page, "#record");
    await page.keyboard.press("Enter");
    await shows(page, "#record", "Recording");
    await tabTo(page, "#master .mute");
    await page.keyboard.press("Enter");
    const { status, replay } = await demo.reaches("silence", ({ status }) => status.mix.master.muted);
    const { solo, mixture, slots: faders } = status.mix;
    assert.deepEqual([solo, mixture, replay, status.suppress], [null, false, null, false]);
    assert.deepEqual([faders[slots[0]].gain_db, faders[slots[1]].muted], [1, true]);
    assert.equal((await listen(page, 0.5)).levelDb, -Infinity);

    await tabTo(page, "#record");
    await page.keyboard.press("Enter");
    await demo.reaches("the recording to end", ({ status }) => !status.recording);
    assert.ok(readdirSync(join(demo.folder, "unbabble-demo")).filter((file) => /Z-/.test(file)).length >= 3);
    await page.keyboard.press("u");
    await page.keyboard.press("s");
  });

  test("loses gain when a talker is dragged to another seat, and wins it back", async (t) => {
    const before = await demo.reaches("three clear voices", isSeparated);
    const room = await page.locator("#room").boundingBox();
    await page.hover(`${figure(0)} .person`);
    await page.mouse.down();
    await page.mouse.move(room.x + room.width * 0.5, room.y + room.height * 0.2, { steps: 4 });
    await page.mouse.up();
    const moved = await demo.reaches("the move", ({ room }) => Math.abs(room.voices[0].azimuth_deg - 90) < 2);
    assert.equal(moved.status.mix.solo, null);
    await demo.reaches("a fall", (state) => meanGain(state) < meanGain(before) - 3);
    let lowest = Infinity;
    const back = await demo.reaches("a rise", (state) => {
      lowest = Math.min(lowest, meanGain(state));
      return meanGain(state) > lowest + 4;
    });
    t.diagnostic(
      `from ${meanGain(before).toFixed(1)} to ${lowest.toFixed(1)} dB, and 4 dB up after ${((back.status.frame - moved.status.frame) / back.rate_hz).toFixed(1)} s`,
    );
  });

  test("changes the room by keyboard", async () => {
    await tabTo(page, `${figure(1)} .person`);
    await page.keyboard.press("ArrowLeft");
    await tabTo(page, `${figure(2)} .hush`);
    await page.keyboard.press("Enter");
    await page.keyboard.press("n");
    const { room } = await demo.reaches("noise", ({ room }) => room.noise && room.voices[2].gain_db === null);
    assert.ok(room.voices[1].azimuth_deg > 143 && room.voices[2].silent);
    await tabTo(page, "#reset");
    await page.keyboard.press("Enter");
    await demo.reaches("the first room", ({ room }) => !room.noise && room.voices[0].azimuth_deg === 30);
  });

  test("fits a phone, where a tap chooses for every page", async () => {
    const phone = await open(browser, demo.url, { ...PHONE, reducedMotion: "reduce" });
    await shows(phone, "#phase", "voices");
    assert.equal(await phone.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    await phone.tap("#talker-lanes .badge >> visible=true");
    await page.waitForSelector("#talker-lanes .heard");
    assert.deepEqual(phone.faults, []);
    await phone.close();
  });

  test("forgets, clears what it showed, and says that it is learning", async () => {
    const { status } = await demo.state();
    const lastId = Math.max(...status.talkers.map((talker) => talker.id));
    // Whether the older half of the mixture's picture has anything in it, and the bars of over 5 s ago.
    const past = () =>
      page.evaluate(() => {
        const canvas = document.querySelector("#mixture-lane canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width / 2, canvas.height);
        const bars = [...document.querySelectorAll("#timeline path")];
        return [data.some(Boolean), bars.some((path) => path.getBBox().x < -5)];
      });
    assert.deepEqual(await past(), [true, true]);
    await demo.command({ command: "replay", on: true });
    await page.waitForSelector("#save");
    await Promise.all([shows(page, "#phase", /Listening for voices|Still learning/), page.keyboard.press("f")]);
    await page.waitForSelector("#save", { state: "hidden" });
    assert.deepEqual(await past(), [false, false]);
    await demo.reaches("new talkers", ({ status }) => status.talkers[0]?.id > lastId);
    assert.deepEqual(page.faults, []);
  });

  test("says when the connection is lost, and comes back", async () => {
    demo.child.kill("SIGSTOP");
    await shows(page, "#phase", "Connection lost").finally(() => demo.child.kill("SIGCONT"));
    await page.waitForSelector("#lost", { state: "hidden" });
  });

  test("is followed by `run`, with a row for unknown positions and a dead mic marked", async () => {
    const wav = readFileSync(join(demo.folder, "unbabble-demo/mics.wav"));
    for (let at = wav.indexOf("data") + 8 + 12; at < wav.length; at += 16) wav.writeFloatLE(0, at);
    const input = join(demo.folder, "three.wav");
    writeFileSync(input, wav);
    const run = await launch("run", "--input", input, "--output", "none", "--listen", "0");
    try {
      await page.goto(`${run.url}?token=${run.token}`);
      await page.waitForSelector("#room.row .person");
      await shows(page, "#mics-title", "Mic 4: dead");
      assert.equal(await page.locator("#play:visible, #gain-panel:visible, .hush:visible").count(), 0);
    } finally {
      assert.deepEqual([await run.stop(), await demo.stop()], [0, 0]);
    }
  });
});

describe("a run that waits for its device", () => {
  let run, page;
  before(async () => {
    run = await launch("run", "--input", "absent", "--output", "none", "--listen", "0");
    page = await open(browser, run.url, LAPTOP);
  });
  after(() => Promise.all([page.close(), run.stop()]));

  test("asks for the token, says when it is wrong, and remembers the right one", async () => {
    await shows(page, "#lock", "needs the token");
    assert.equal(await page.locator("main:visible, #lost:visible").count(), 0);
    await page.keyboard.type("stäle\n");
    await shows(page, "#lock", "wrong or out of date");
    await page.keyboard.type(` ${run.token}\n`);
    await shows(page, "#phase", "Waiting");
    await page.reload();
    await shows(page, "#phase", "Waiting");
    assert.equal(await page.locator("#lock:visible").count(), 0);
    assert.deepEqual(await page.context().cookies(), []);
  });

  test("says what is wrong with the input", () => shows(page, "#warnings [data-kind=input]", "absent"));

  test("shows that it is waiting to record, which can be cancelled", async () => {
    await page.click("#record");
    await shows(page, "#record", "Waiting to record");
    await page.click("#record");
    await shows(page, "#record", /^Record$/);
    assert.equal((await run.state()).status.recording_wanted, false);
  });

  test("starts another recording while the answer to the last stop is still due", async () => {
    // As with --delay, the server acts at once and answers late.
    await page.route("**/api/command", async (route) => {
      const response = await route.fetch();
      if (route.request().postDataJSON().on) await route.fulfill({ response });
    });
    for (const label of ["Waiting to record", /^Record$/]) {
      await page.click("#record");
      await shows(page, "#record", label);
    }
    await page.click("#record");
    // Sooner than the page gives up on the answer.
    await until("another recording", async () => (await run.state()).status.recording_wanted, 15);
  });
});
