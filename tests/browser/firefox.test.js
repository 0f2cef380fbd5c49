// A smoke test in Debian's Firefox, which Playwright cannot drive.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "puppeteer-core";
import { onPath } from "./support/browser.js";
import { eventually, showTrace, startServer } from "./support/server.js";

test("the live page obeys, and a trace opens", async (t) => {
  const browser = await launch({ browser: "firefox", executablePath: onPath("firefox-esr") });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  const click = (selector) => eventually(() => page.click(selector));
  const shows = (selector, pattern) =>
    eventually(async () => assert.match(await page.$eval(selector, (it) => it.innerText), pattern));
  const card = (pod) => `.card[aria-label="Pod ${pod}"]`;

  const server = await startServer(t, ["--pods", "2"]);
  await page.goto(server.url);
  await server.ctl("console", "load", "--pod", "1", "--drive-clock");
  await shows(card(1), /WaitingForLaunch/);
  await click(`${card(2)} input`);
  await click('[aria-label="Power"] button:nth-child(2)');
  await shows(card(2), /Powered off/);
  await click(`${card(1)} a`);
  await shows('[aria-label="Egg"]', /1 pilot/);
  await shows(".log", /sent EggAck/);

  await page.goto(await showTrace(t, new URL("../released/trace-1.zip", import.meta.url).pathname));
  await click('[data-mark="rule"] button');
  await shows(card(2), /Hung in LoadingMission/);
  assert.deepEqual(errors, []);
});
