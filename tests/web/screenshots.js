// Takes the pictures in docs/images: node tests/web/screenshots.js [FOLDER]

import { setTimeout as sleep } from "node:timers/promises";
import { launch, launchBrowser, open, PHONE, PROJECTOR } from "./harness.js";

/** What the voices talk about. */
const NAMES = ["Bread", "Night train", "Jupiter"];
const folder = process.argv[2] ?? "docs/images";
const browser = await launchBrowser();
const demo = await launch("demo", "--listen", "0", "--no-play");
try {
  const projector = await open(browser, demo.url, { ...PROJECTOR, deviceScaleFactor: 5 / 6 });
  await sleep(20_000);
  await demo.command({ command: "move", voice: 2, azimuth_deg: 245, distance_m: 1.3 });
  await sleep(25_000);
  const phone = await open(browser, demo.url, PHONE);
  const { room, status } = await demo.state();
  for (const [voice, { slot }] of room.voices.entries()) {
    const id = status.talkers.find((talker) => talker.slot === slot)?.id;
    await demo.command({ command: "rename", id, name: NAMES[voice] });
  }
  await projector.keyboard.press("s");
  await projector.keyboard.press("2");
  await sleep(14_000);
  await projector.screenshot({ path: `${folder}/demo.png` });
  await phone.screenshot({ path: `${folder}/demo-phone.png` });
} finally {
  await Promise.all([browser.close(), demo.stop()]);
}
