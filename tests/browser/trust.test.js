// The page acts on the pods that were chosen, once, and marks what it has lost.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  becomes,
  button,
  card,
  cardNames,
  checkbox,
  connection,
  group,
  hideAndShow,
  panel,
  shows,
  state,
} from "./support/browser.js";
import { connectConsole, egg, missionEgg } from "./support/munga.js";
import { startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();
const logTexts = (page) => panel(page, "Protocol log").locator(".text").allTextContents();
const lane = (page, pod) => group(panel(page, "Timeline"), `Pod ${pod}`).locator(".bar");
const poweredOff = async (server) =>
  (await server.call("FleetService/ListPods")).pods
    .filter((pod) => pod.power === "POWER_OFF")
    .map((pod) => pod.number);

test("a tick goes with its pod, seen or unseen, and with its server", async (t) => {
  const { server, page } = await start(t, "--pods", "12");
  await checkbox(page, "Select all").check();
  await server.ctl("remove", "--pod", "9-12");
  await shows(page, "8 selected");
  await checkbox(page, "Select all").uncheck();
  await server.ctl("add", "--count", "4");
  await shows(page, "12 pods");
  await checkbox(page, "Select pod 2").check();
  await checkbox(page, "Select pod 3").check();
  await hideAndShow(page, async () => {
    await server.ctl("remove", "--pod", "3");
    await server.ctl("add");
  });
  await shows(page, "1 selected");
  await button(page, "Power Off").click();
  await becomes(() => poweredOff(server), [2]);

  await page.getByRole("searchbox").fill("5");
  await shows(page, "0 selected, and 1 hidden");
  await page.getByRole("searchbox").clear();
  await server.stop();
  await startServer(t, ["--pods", "3", "--listen", server.listen]);
  await becomes(() => cardNames(page), ["Pod 1", "Pod 2", "Pod 3"]);
  assert.equal(await checkbox(page, "Select pod 2").isChecked(), false);
});

test("the filter searches all that the server has, and a match is seen among its neighbours", async (t) => {
  const { server, page } = await start(t);
  const log = panel(page, "Protocol log");
  await checkbox(log, "Pause").check();
  const operator = await connectConsole(t, server.pods[0]);
  operator.send("suspend");
  operator.send("abort");
  for (let round = 0; round < 190; round++)
    await server.call("PowerService/Reboot").then(() => server.call("PowerService/PowerOn"));
  await checkbox(log, "Pause").uncheck();
  await log.getByLabel("Filter").fill("abort");
  await becomes(async () => (await logTexts(page)).length, 1);
  await log.getByTitle("Show among its neighbours").click();
  await shows(log.locator("[aria-current] + li"), "Suspend");
  await button(log, "Newer").click();
  await button(log, "Older").waitFor();
  await checkbox(log, "Pause").uncheck();
  await shows(log, "These are the newest");
});

test("polls outlast a hidden tab with the gap marked, and keep their true order", async (t) => {
  const { server, page } = await start(t, "--speed", "1000");
  const log = panel(page, "Protocol log");
  const operator = await connectConsole(t, server.pods[0]);
  operator.load(missionEgg(server.pods));
  await shows(state(page), "WaitingForLaunch");
  await server.call("ClockService/PauseClock");
  await Promise.all([page.waitForResponse(/WatchPolls/), checkbox(log, "Polls").check()]);
  operator.send(["query", "query", "run", "query"]);
  const order = async () =>
    (await logTexts(page)).flatMap(
      (text) => /Response \(\w+|-> Launching|not listening/.exec(text)?.[0] ?? [],
    );
  const before = [
    "Response (LaunchingMission",
    "-> Launching",
    "Response (WaitingForLaunch",
    "Response (WaitingForLaunch",
  ];
  await becomes(order, before);
  await Promise.all([page.waitForResponse(/WatchPolls/), hideAndShow(page)]);
  operator.send("query");
  await becomes(order, ["Response (LaunchingMission", "not listening", ...before]);
});

test("polls that the server dropped are counted", async (t) => {
  const { page } = await start(t);
  const json = Buffer.from(JSON.stringify({ events: [], droppedCount: "70" }));
  const body = Buffer.concat([Buffer.from([0, 0, 0, 0, json.length]), json]);
  await page.route(/WatchPolls/, (route) => route.fulfill({ body }));
  await checkbox(page, "Polls").check();
  await shows(page, "70 poll events came too fast");
});

test("a double click is one command, and a slow one shows that it is under way", async (t) => {
  const { server, page } = await start(t);
  const twice = (control) => control.dblclick({ delay: 60 });
  const faults = async () => (await server.status()).faults.length;
  for (const fault of [{ loseBeacons: {} }, { dropEggAck: {} }]) await server.addFault(1, fault);
  await twice(button(page, "Remove fault 1"));
  await twice(button(page, "Add Fault"));
  await twice(button(page.getByRole("dialog"), "Add Fault"));
  await shows(panel(page, "Faults"), "hang");
  assert.equal(await faults(), 2);
  assert.deepEqual(await page.locator(".faults .hint").allTextContents(), ["2", "3"]);

  await page.getByRole("link", { name: "Fleet" }).click();
  await twice(button(page, "Add Pod"));
  await shows(page, "2 pods");
  server.process.kill("SIGSTOP");
  try {
    await button(page, "Add Pod").click();
    assert.equal(await button(page, "Add Pod").getAttribute("aria-busy"), "true");
    await button(page, "Add Pod").click();
  } finally {
    server.process.kill("SIGCONT");
  }
  await becomes(() => button(page, "Add Pod").getAttribute("aria-busy"), null);
  assert.equal((await server.call("ServerService/GetServer")).podCount, 3);
});

test("a fault that one pod refuses is tried again on that pod alone", async (t) => {
  const { server, page } = await start(t, "--pods", "3");
  const { lease } = await server.call("LeaseService/AcquireLease", {
    holder: "ci",
    podNumbers: [2],
  });
  await checkbox(page, "Select all").check();
  await button(page, "Add Fault").click();
  const form = page.getByRole("dialog");
  await button(form, "Add Fault").click();
  await shows(form, "Done on pods 1, 3. Pod 2: it is leased to ci");
  await shows(form, "Add a fault to pod 2");
  await server.call("LeaseService/ReleaseLease", { token: lease.token });
  await button(form, "Add Fault").click();
  await form.waitFor({ state: "detached" });
  const { pods } = await server.call("FleetService/ListPods");
  assert.deepEqual(
    pods.map(({ faults }) => faults.length),
    [1, 1, 1],
  );
});

test("a new pod has no past, though its number has", async (t) => {
  const { server, page } = await start(t, "--pods", "2", "--speed", "20");
  await server.ctl("console", "mission", "--all");
  await server.ctl("remove", "--pod", "2");
  await server.ctl("add");
  await page.reload();
  await page.getByRole("radio", { name: "10 min" }).check();
  await becomes(
    async () => (await lane(page, 1).allTextContents()).includes("LoadingMission"),
    true,
  );
  assert.deepEqual(await lane(page, 2).allTextContents(), ["WaitingForEgg"]);
  await card(page, 2).click();
  await shows(panel(page, "Protocol log"), "added");
  assert.ok(!(await logTexts(page)).some((text) => /egg:|removed/.test(text)));
});

test("history that the page or the server has lost is marked", async (t) => {
  const files = await startServer(t);
  const config = files.file("small.toml", "limits.journal = '16KiB'");
  const server = await startServer(t, ["--config", config, "--no-manage"]);
  const page = await open(t, `${server.url}#/fleet`);
  await page.getByRole("radio", { name: "10 min" }).check();
  for (let round = 0; round < 300; round++) {
    await server.call("PowerService/PowerOff");
    await server.call("PowerService/PowerOn");
  }
  await becomes(() => lane(page, 1).first().textContent(), "History is lost");
  await page.reload();
  await page.getByRole("radio", { name: "10 min" }).check();
  await becomes(() => lane(page, 1).first().textContent(), "History is lost");
  await card(page, 1).click();
  await shows(page, "The server has dropped earlier entries");
  await Promise.all([page.waitForEvent("download"), button(page, "Save Trace").click()]);
  await shows(page.getByRole("alert"), "The trace lacks the earliest events of pod 1");
});

test("a card's tips can be reached, and lead to its pod", async (t) => {
  const { server, page } = await start(t, "--pods", "2", "--speed", "20");
  await server.addFault(1, { hang: { state: "MISSION_STATE_LOADING_MISSION" } });
  (await connectConsole(t, server.pods[0])).load(missionEgg(server.pods));
  // Playwright refuses to hover over what something else covers.
  await card(page, 1).getByTitle("hang in LoadingMission", { exact: true }).hover();
  await card(page, 1).getByTitle("Hung in LoadingMission").click();
  await shows(state(page), "LoadingMission");
});

test("clicks that follow each other at a normal pace are each a command", async (t) => {
  const { server, page } = await start(t);
  await server.call("ClockService/PauseClock");
  const seconds = async () => parseFloat((await server.status()).clock.elapsed);
  const before = await seconds();
  const advance = button(page, "Advance");
  await advance.hover();
  for (let clickCount = 1; clickCount <= 5; clickCount++) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await becomes(async () => Math.round((await seconds()) - before), clickCount);
    await becomes(() => advance.getAttribute("aria-busy"), null);
    // This pause is the pace under test.
    await page.waitForTimeout(350);
  }
  await page.getByLabel("Seconds to advance").fill("1e12");
  await advance.click();
  await shows(page.getByRole("alert"), "The clock can advance by a year at most.");
});

test("Back and a hidden tab keep the user's place, and Back closes a dialog", async (t) => {
  const { server, page } = await start(t, "--pods", "500");
  await shows(page, "500 pods");
  await page.keyboard.press("End");
  await card(page, 485).getByRole("link").focus();
  await becomes(() => card(page, 500).isVisible(), true);
  await page.evaluate(
    () =>
      new Promise(
        (done) => (scrollBy({ top: -50, behavior: "instant" }), requestAnimationFrame(done)),
      ),
  );
  await card(page, 485).getByRole("link").click();
  (await connectConsole(t, server.pods[484])).load(egg(Array(1500).fill("key=value")));
  await button(page, "Show More").click();
  const fields = group(page, "Fields");
  await fields.evaluate((element) => (element.scrollTop = 25_000));
  await Promise.all([
    page.waitForResponse(/GetEgg/).then((it) => it.finished()),
    hideAndShow(page),
  ]);
  await button(page, "Reprovision").click();
  assert.equal(await fields.evaluate((element) => element.scrollTop), 25_000);
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  const { y } = await card(page, 485).boundingBox();
  assert.ok(y > -152 && y < 900, `the card is at ${y}`);
});

test("a whole name or address finds that pod alone", async (t) => {
  const { server, page } = await start(t, "--pods", "12");
  const [first, , third] = server.pods;
  for (const [text, pod] of [
    [first.address, 1],
    [`${third.address}:1501`, 3],
    ["Pod 1", 1],
    ["pod12", 12],
  ]) {
    await page.getByRole("searchbox").fill(text);
    await becomes(() => cardNames(page), [`Pod ${pod}`]);
  }
});

test("the form names a bad field and its range, and offers only what applies", async (t) => {
  const { server, page } = await start(t);
  await button(page, "Add Fault").click();
  const form = page.getByRole("dialog");
  const choose = (label) => form.getByLabel("Fault", { exact: true }).selectOption({ label });
  await choose("Fail install");
  for (const value of ["", "96", "1.5", "1e30"]) {
    await form.getByLabel("Percent").fill(value);
    await button(form, "Add Fault").click();
    assert.equal(
      await form.getByRole("alert").textContent(),
      "Percent: must be a whole number from 0 to 95.",
    );
  }
  await choose("Fail call");
  await form.getByLabel("Error").fill("x".repeat(1001));
  await button(form, "Add Fault").click();
  await shows(form, /^Error: the limit is 1000 bytes/);
  const methods = await form.getByLabel("Method").locator("option").allTextContents();
  const refusal = await server.addFault(1, { failCall: { method: "?" } }).catch(String);
  assert.ok(
    refusal.replaceAll("-", "").endsWith(`from ${methods.join(", ").toLowerCase()}`),
    refusal,
  );
  await choose("Refuse");
  assert.equal(await form.getByLabel("Direction").count(), 0);
  await choose("Power cut");
  assert.ok(!(await form.getByLabel("Starts").textContent()).includes("At once"));
  assert.deepEqual((await server.status()).faults, []);
});

test("the controls follow the pod, and those that lose something ask first", async (t) => {
  const { server, page } = await start(t, "--pods", "3");
  await checkbox(page, "Select pod 3").check();
  await button(page, "Remove").click();
  await button(page.getByRole("dialog", { name: "Remove pod 3?" }), "Remove").click();
  await becomes(() => cardNames(page), ["Pod 1", "Pod 2"]);
  await card(page, 1).click();
  await button(page, "Go to the next pod").press("Enter");
  await page.getByRole("heading", { name: "Pod 2" }).waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Go to the next pod");

  await server.ctl("clock", "speed", "--pod", "2", "0.001");
  await becomes(() => page.getByLabel("Speed").inputValue(), "0.001");
  await button(page, "Reboot").click();
  await shows(state(page), "Booting");
  await button(page, "Power On").click();
  await shows(state(page), "WaitingForEgg");
});

test("a failure's toast and the token prompt do not outlast a reconnect", async (t) => {
  const { server, page } = await start(t);
  await shows(connection(page), "Live");
  await server.stop();
  await button(page, "Power Off").click();
  await shows(page, "does not answer");
  const locked = await startServer(t, ["--listen", server.listen], {
    token: "a-token-for-this-test",
  });
  await page.getByLabel("Token").waitFor();
  await locked.stop();
  await startServer(t, ["--listen", server.listen]);
  await shows(connection(page), "Live");
  assert.equal(await page.locator(".toast, .token").count(), 0);
});

test("at a phone's width the axis labels do not touch", async (t) => {
  const { page } = await start(t, "--pods", "2");
  await page.setViewportSize({ width: 390, height: 800 });
  await page.getByRole("radio", { name: "10 min" }).check();
  await shows(page, "10 min ago");
  const edges = await page.locator(".axis span").evaluateAll((labels) =>
    labels.flatMap((label) => {
      const range = document.createRange();
      range.selectNodeContents(label);
      const { left, right, width } = range.getBoundingClientRect();
      return width ? [left, right] : [];
    }),
  );
  assert.deepEqual(
    edges,
    edges.toSorted((a, b) => a - b),
  );
});
