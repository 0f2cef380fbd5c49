// Remakes docs/images: eight pods in a mission with one hung, and the sample trace.

import { setTimeout as sleep } from "node:timers/promises";
import { button, launchBrowser, openPage } from "./support/browser.js";
import { connectConsole, missionEgg } from "./support/munga.js";
import { showTrace, startServer } from "./support/server.js";

const cleanups = [];
const run = { after: (cleanup) => cleanups.unshift(cleanup) };
try {
  const server = await startServer(run, ["--pods", "8"]);
  const browser = await launchBrowser();
  run.after(() => browser.close());
  const page = await openPage(run, browser, server.url, { viewport: { width: 1400, height: 820 } });
  await page.getByRole("radio", { name: "10 s" }).check();

  // The pauses and the uneven loading times only give the timeline something to show.
  const pods = { all: true };
  await server.call("SiteService/Provision", { pods, key: Buffer.alloc(32, 1).toString("base64") });
  for (const [index, loading] of [
    "1.6s",
    "2s",
    "2s",
    "1.8s",
    "2.4s",
    "1.5s",
    "2.1s",
    "1.7s",
  ].entries()) {
    const settings = { timings: { loading, launching: "1.5s" } };
    await server.call("FleetService/UpdateSettings", { pods: { numbers: [index + 1] }, settings });
  }
  await server.addFault(3, { hang: { state: "MISSION_STATE_LOADING_MISSION" } });
  const consoles = await Promise.all(server.pods.map((pod) => connectConsole(run, pod)));
  await sleep(3000);
  for (const each of consoles) each.load(missionEgg(server.pods));
  await button(page, "WaitingForLaunch 7").waitFor();
  await sleep(1300);
  for (const each of consoles) each.send("run");
  await button(page, "RunningMission 7").waitFor();
  await sleep(2500);
  await page.screenshot({ path: new URL("../../docs/images/fleet.png", import.meta.url).pathname });

  const sample = new URL("../released/trace-1.zip", import.meta.url).pathname;
  await page.setViewportSize({ width: 1280, height: 1110 });
  await page.goto(await showTrace(run, sample));
  await page.getByRole("button", { name: "launch-barrier" }).click();
  await page.locator(".log [aria-current] .breach").waitFor();
  await page.screenshot({ path: new URL("../../docs/images/trace.png", import.meta.url).pathname });
} finally {
  for (const cleanup of cleanups) await cleanup();
}
