// Measures what clients cost the server, on Linux, with a 4-channel file of at least 30 s as the room:
//   scripts/virtual-array.sh 4 env node tests/web/cost.js unbabble-demo/mics.wav

import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { launch } from "./harness.js";

const SECONDS = 30;
const run = await launch(
  ..."run --input pipewire:array --output pipewire:speaker --listen 0 --buffer-ms 21 --margin-ms 21".split(" "),
);
const proc = (path) => readFileSync(`/proc/${run.child.pid}/${path}`, "utf8");

/** The processor time of the server's threads. */
function busyS() {
  const threads = readdirSync(`/proc/${run.child.pid}/task`).filter((id) => proc(`task/${id}/comm`).startsWith("web"));
  return threads.reduce((sum, id) => sum + parseInt(proc(`task/${id}/schedstat`)) / 1e9, 0);
}

/** Opens the two streams that a page with sound has. */
function client(isStalled) {
  const { host, hostname, port } = new URL(run.url);
  return ["events", "audio"].map((stream) => {
    const socket = connect(port, hostname).on("error", () => {});
    socket.write(
      `GET /api/${stream}?token=${run.token} HTTP/1.1\r\nHost: ${host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n` +
        `Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${btoa("sixteen bytes...")}\r\n\r\n`,
    );
    return isStalled ? socket : socket.resume();
  });
}

try {
  await run.reaches("audio", ({ status }) => status.state !== "waiting");
  // The first turn fills the replay's memory.
  for (const count of [0, 0, 1, 10]) {
    const room = spawn("pw-play", ["--target", "array", "--channel-map", process.env.VA_MAP, process.argv[2]]);
    const sockets = Array.from({ length: count }, (_, index) => client(index === 9)).flat();
    const [before, beforeS] = [await run.state(), busyS()];
    await sleep(1000 * SECONDS);
    const [after, afterS] = [await run.state(), busyS()];
    const breaks = ({ status: { dropouts } }) => dropouts.input + dropouts.output + dropouts.consumers;
    console.log(
      `${count} clients at ${after.rate_hz} Hz: ${((100 * (afterS - beforeS)) / SECONDS).toFixed(2)}% of a core,`,
      `${breaks(after) - breaks(before)} drop-outs, ${proc("status").match(/VmRSS:\s*(.*)/)[1]} in all,`,
      `${Math.round((sockets[0]?.bytesRead + sockets[1]?.bytesRead || 0) / SECONDS / 1e3)} kB/s each`,
    );
    sockets.forEach((socket) => socket.destroy());
    room.kill();
  }
} finally {
  await run.stop();
}
