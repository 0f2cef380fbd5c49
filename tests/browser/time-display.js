// For the benchmark: prints how soon the page shows a breach, and the list of a long day's trace.

import { launchBrowser, openPage } from "./support/browser.js";
import { quickOperator } from "./support/operator.js";
import { showTrace, startServer } from "./support/server.js";

const BREACHES = 21;
const MISSIONS = 10_000;
const OPENINGS = 3;

const cleanups = [];
const run = { after: (cleanup) => cleanups.unshift(cleanup) };
/** The time in milliseconds, on a clock that Node and the browser share. */
const now = () => performance.timeOrigin + performance.now();

/** Resolves, in the page, with the time of the frame that first has a mistake of the console. */
function nextMistake() {
  return new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".alerts:not([hidden]) li[data-cause=console]")) return;
      observer.disconnect();
      // The page draws in an animation frame, so the next one begins once this is painted.
      requestAnimationFrame(() => resolve(performance.timeOrigin + performance.now()));
    });
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
  });
}

async function timeBreaches(browser) {
  const server = await startServer(run, ["--pods", "8"]);
  const page = await openPage(run, browser, server.url);
  const operator = await quickOperator(run, server);
  await page.getByRole("article").first().waitFor();
  const times = [];
  for (let count = 0; count < BREACHES; count++) {
    const shown = page.evaluate(nextMistake);
    let sent;
    await operator.launchEarly(() => (sent = now()));
    times.push((await shown) - sent);
    await server.call("FleetService/DismissAlerts", { pods: { all: true } });
    await page.locator(".alerts").waitFor({ state: "hidden" });
  }
  await page.close();
  return times;
}

async function timeLongList(browser) {
  const server = await startServer(run, ["--pods", "2"]);
  const operator = await quickOperator(run, server);
  for (let count = 0; count < MISSIONS; count++) await operator.fly();
  const file = server.file("day.zip", "");
  await server.ctl("trace", "save", file);
  const reading = [];
  const listing = [];
  for (let count = 0; count < OPENINGS; count++) {
    const page = await openPage(run, browser, "about:blank");
    const start = now();
    const url = await showTrace(run, file);
    reading.push(now() - start);
    await page.goto(`${url}#/missions`);
    await page.getByRole("link", { name: `Mission ${MISSIONS}` }).waitFor();
    listing.push(now() - start);
  }
  return { reading, listing };
}

try {
  const browser = await launchBrowser();
  run.after(() => browser.close());
  const breach = await timeBreaches(browser);
  console.log(JSON.stringify({ breach, ...(await timeLongList(browser)) }));
} finally {
  for (const cleanup of cleanups) await cleanup();
}
