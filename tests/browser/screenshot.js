// Remakes docs/images: eight pods in a mission with one hung, that mission's own page, and the sample trace.

import { setTimeout as sleep } from "node:timers/promises";
import { button, launchBrowser, openPage } from "./support/browser.js";
import { Operator } from "./support/operator.js";
import { showTrace, startServer } from "./support/server.js";

const cleanups = [];
const run = { after: (cleanup) => cleanups.unshift(cleanup) };
try {
  const server = await startServer(run, ["--pods", "8"]);
  const browser = await launchBrowser();
  run.after(() => browser.close());
  const page = await openPage(run, browser, server.url, {
    viewport: { width: 1400, height: 1030 },
  });
  await page.getByRole("radio", { name: "10 s" }).check();

  // The pauses and the uneven loading times only give the timeline something to show.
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
  const operator = await Operator.start(run, server);
  await sleep(2500);
  await operator.load();
  await button(page, "WaitingForLaunch 7").waitFor();
  await sleep(1300);
  operator.press("run");
  await button(page, "RunningMission 7").waitFor();
  await sleep(2500);
  await page.screenshot({ path: new URL("../../docs/images/fleet.png", import.meta.url).pathname });

  operator.press("stop");
  await operator.see("idle");
  await server.call("FaultService/ClearFaults", { pods: { all: true } });
  await operator.fly();
  await page.setViewportSize({ width: 1280, height: 940 });
  await page.getByRole("link", { name: "Mission 1" }).click();
  await page.getByText("completed").waitFor();
  await page.locator(".pin").first().waitFor();
  await page.screenshot({
    path: new URL("../../docs/images/missions.png", import.meta.url).pathname,
  });

  const sample = new URL("../released/trace-1.zip", import.meta.url).pathname;
  await page.setViewportSize({ width: 1280, height: 1110 });
  await page.goto(await showTrace(run, sample));
  await page.getByRole("button", { name: "the first time of: launch-barrier" }).click();
  await page.locator(".log [aria-current] .breach").waitFor();
  await page.screenshot({ path: new URL("../../docs/images/trace.png", import.meta.url).pathname });
} finally {
  for (const cleanup of cleanups) await cleanup();
}
