// The display on a trace.

import assert from "node:assert/strict";
import { get } from "node:http";
import { test } from "node:test";
import {
  becomes,
  button,
  card,
  connection,
  group,
  panel,
  shows,
  state,
} from "./support/browser.js";
import { connectConsole, egg } from "./support/munga.js";
import { showTrace, startPage, startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();
const SAMPLE = new URL("../released/trace-1.zip", import.meta.url).pathname;
const moment = (page) => page.getByRole("status", { name: "Moment" });

test("a failed run shows the pod, the fault and the console's mistake, and nothing to command", async (t) => {
  const page = await open(t, await showTrace(t, SAMPLE));
  await shows(connection(page), "Trace");
  const summary = panel(page, "What happened");
  for (const text of [
    "Fault fired: hang in LoadingMission",
    "on pod 2",
    "before pod 2 had answered WaitingForLaunch",
  ]) {
    await shows(summary, text);
  }
  const pins = (pod, kind) =>
    group(panel(page, "Timeline"), `Pod ${pod}`).locator(`.pin[data-mark=${kind}]`);
  assert.deepEqual([await pins(2, "fault").count(), await pins(1, "rule").count()], [1, 1]);

  await summary.getByRole("button", { name: "launch-barrier" }).click();
  await shows(moment(page), "received Run");
  await shows(panel(page, "Protocol log").locator("[aria-current]"), "launch-barrier is broken");
  await shows(card(page, 2), "Hung in LoadingMission");
  await card(page, 2).getByRole("link").click();
  await shows(panel(page, "Egg"), "3 pilots");
  await shows(panel(page, "Faults"), "fired 1 time");
  const names = await page
    .getByRole("button")
    .evaluateAll((all) => all.map((it) => it.textContent));
  assert.deepEqual(
    names.filter((name) => /Power|Restore|Fault|Clear|Reset|Pause|Trace|provision/.test(name)),
    [],
  );

  await page.getByRole("slider").press("Home");
  await shows(state(page), "WaitingForEgg");
  await shows(panel(page, "Egg"), "No egg yet");
  await button(page, "Next event").click();
  await shows(moment(page), "fault 1 added");
});

test("the timeline zooms by its buttons and by a drag, and a click chooses a moment", async (t) => {
  const page = await open(t, await showTrace(t, SAMPLE), {
    viewport: { width: 1280, height: 1000 },
  });
  const ends = async () => {
    const labels = (await page.locator(".axis span").allTextContents()).map(parseFloat);
    return [labels[0], labels.at(-1)];
  };
  await button(page, "Zoom In").waitFor();
  const [, length] = await ends();
  const isAbout = (actual, share) => Math.abs(actual / length - share) < 0.05;
  const { x, y, width } = await page.locator(".overlay").boundingBox();
  await page.mouse.click(x + width / 2, y + 5);
  await becomes(async () => isAbout(parseFloat(await moment(page).textContent()), 0.5), true);
  await button(page, "Zoom In").click();
  await becomes(async () => isAbout((await ends())[0], 1 / 3), true);
  await button(page, "Whole Run").click();
  await becomes(ends, [0, length]);
  await page.mouse.move(x + width * 0.6, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.8, y + 5);
  await page.mouse.up();
  await becomes(
    async () => (await ends()).map((end, index) => isAbout(end, [0.6, 0.8][index])),
    [true, true],
  );

  await page.setViewportSize({ width: 390, height: 800 });
  await becomes(() => page.evaluate(() => document.documentElement.scrollWidth), 390);
});

test("Save Trace gives a file that opens without its server, with each egg and its markup as text", async (t) => {
  const { server, page: live } = await start(t);
  const markup = "<marquee>hi</marquee>";
  const operator = await connectConsole(t, server.pods[0]);
  for (const map of ["first", markup]) {
    await server.call("PowerService/ResetGame");
    // A pilot that is listed twice breaks a rule, whose story quotes it.
    const pilot = `pilot=${markup}`;
    operator.load(egg("[mission]", `map=${map}`, "[pilots]", pilot, pilot));
    await shows(panel(live, "Egg"), map);
  }
  const [download] = await Promise.all([
    live.waitForEvent("download"),
    button(live, "Save Trace").click(),
  ]);
  const url = await showTrace(t, await download.path());
  await server.stop();
  const page = await open(t, url);
  await shows(panel(page, "What happened"), markup);
  await card(page, 1).getByRole("link").click();
  await shows(panel(page, "Egg"), markup);
  const log = panel(page, "Protocol log");
  await log.getByLabel("Filter").fill("/ first /");
  await becomes(() => log.getByTitle("Go to this moment").count(), 1);
  await log.getByTitle("Go to this moment").click();
  await shows(panel(page, "Egg"), "first");
  assert.equal(await page.locator("marquee").count(), 0);
});

test("what a trace lacks is marked", async (t) => {
  const files = await startServer(t);
  const server = await startServer(t, [
    "--config",
    files.file("c.toml", "limits.journal = '16KiB'"),
  ]);
  for (let round = 0; round < 30; round++) await server.call("FleetService/Restore");
  await server.call("FleetService/AddPods");
  await server.ctl("remove", "--pod", "2");
  const file = files.file("t.zip", "");
  await server.ctl("trace", "save", file);
  const page = await open(t, await showTrace(t, file));
  await shows(page, "The server had dropped the events of pod 1");
  await shows(panel(page, "Timeline"), "History is lost");
  await shows(panel(page, "Timeline"), "Pod 2");
  await page.getByRole("slider").press("Home");
  await shows(card(page, 1), "its events of this time are gone");
});

test("it is behind the same guards as the server's page, and has no API", async (t) => {
  const url = await showTrace(t, SAMPLE);
  assert.equal(new URL(url).hostname, "127.0.0.1");
  const ask = (headers) =>
    new Promise((resolve) => get(url, { headers }, (reply) => resolve(reply.resume())));
  assert.match((await ask({})).headers["content-security-policy"], /default-src 'none'/);
  assert.equal((await ask({ host: "other.test" })).statusCode, 403);
  assert.equal((await ask({ origin: "http://other.test" })).statusCode, 403);
  const command = await fetch(`${url}vpod.v1.PowerService/PowerOff`, {
    method: "POST",
    body: "{}",
  });
  assert.equal(command.ok, false);
});

test("zoom keeps its range, steps add up, and a reload shows the same moment and zoom", async (t) => {
  const page = await open(t, await showTrace(t, SAMPLE), {
    viewport: { width: 1280, height: 1100 },
  });
  const ends = async () => {
    const labels = (await page.locator(".axis span").allTextContents()).map(parseFloat);
    return [labels[0], labels.at(-1)];
  };
  await button(page, "Zoom In").waitFor();
  const [, length] = await ends();
  const { x, y, width } = await page.locator(".overlay").boundingBox();
  await page.mouse.move(x + width * 0.1, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.4, y + 5);
  await page.mouse.up();
  await button(page, "Zoom In").click();
  await becomes(async () => (await ends()).map((end) => Math.round((end / length) * 10)), [2, 3]);

  // The answers wait until all keys have been pressed.
  async function whileUnanswered(press) {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route(/Moment/, (route) => released.then(() => route.continue()));
    await press();
    release();
  }
  const slider = page.getByRole("slider");
  await slider.press("Home");
  await whileUnanswered(async () => {
    for (let count = 0; count < 30; count++) await slider.press("ArrowRight");
  });
  const stepInAddress = () => {
    const { at, from, to } = Object.fromEntries(new URL(page.url()).searchParams);
    return Math.round((1000 * (at - from)) / (to - from));
  };
  await becomes(stepInAddress, 30);
  const zoomed = await ends();
  await page.reload();
  await becomes(() => slider.inputValue(), "30");
  assert.deepEqual(await ends(), zoomed);

  await page.goto(`${new URL(page.url()).origin}/?event=2`);
  await moment(page).waitFor();
  await whileUnanswered(async () => {
    for (let count = 0; count < 10; count++) await button(page, "Next event").press("Enter");
  });
  await becomes(() => new URL(page.url()).searchParams.get("event"), "12");
});

test("a pod's page steps through its own events, and the filter finds what the rows show", async (t) => {
  const url = await showTrace(t, SAMPLE);
  const page = await open(t, `${url}?event=0#/pods/3`);
  for (const name of ["Next event", "Next event", "Next event", "Previous event"]) {
    const before = page.url();
    await button(page, name).click();
    await becomes(() => page.url() === before, false);
    await shows(moment(page), "after Pod 3:");
  }

  await page.goto(url);
  const log = panel(page, "Protocol log");
  await log.getByLabel("Filter").fill("pod 3");
  await becomes(async () => [...new Set(await log.locator(".kind").allTextContents())], ["Pod 3"]);
  await log.getByLabel("Filter").fill("launch-barrier");
  await becomes(
    async () => [...new Set(await log.locator("li:not(.gap) .text").allTextContents())],
    ["received Run"],
  );
  await log.getByLabel("Filter").fill("StateQuery");
  await shows(log, "Polls are no events");
});

test("a trace shows the command's output and the log as text, and never mixes with the next", async (t) => {
  const server = await startServer(t);
  const pilot = "pilot=<marquee>";
  (await connectConsole(t, server.pods[0])).load(egg("[mission]", "[pilots]", pilot, pilot));
  await server.waitFor({ state: "MISSION_STATE_WAITING_FOR_LAUNCH" });
  const file = server.file("t.zip", "");
  const output = server.file("out.txt", "loading\n<marquee>gave up</marquee>\n");
  await server.ctl(
    "trace",
    "save",
    file,
    "--command-output",
    output,
    "--failure",
    "line\n".repeat(20),
  );
  const first = await startPage(t, ["trace", "show", "--no-open", file]);
  const page = await open(t, first.url);
  const side = panel(page, "The console's side");
  await shows(side, "<marquee>gave up</marquee>");
  await side.getByRole("radio", { name: "Adapter and server log" }).check();
  await shows(side.locator("[aria-current]"), "the egg lists <marquee> twice");
  assert.equal(await page.locator("marquee").count(), 0);
  const linesShown = (box) => box.clientHeight / parseFloat(getComputedStyle(box).lineHeight);
  assert.equal(await page.locator(".failure").evaluate(linesShown), 6);

  await first.stop();
  await startPage(t, ["trace", "show", "--no-open", SAMPLE, "--port", new URL(first.url).port]);
  await button(page, "Previous event").click();
  await shows(page, "trace-1.zip");
  await shows(panel(page, "What happened"), "hang in LoadingMission");
  assert.equal(await side.count(), 0);
});
