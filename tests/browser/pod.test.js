// The game's side of the original's window, and faults and the clock.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { becomes, button, checkbox, clipboard, panel, shows, state } from "./support/browser.js";
import { connectConsole, egg, missionEgg } from "./support/munga.js";
import { useBrowser } from "./support/suite.js";

const { start } = useBrowser();
const lit = (page) => page.locator("[aria-current=step]").allTextContents();

test("the power and game buttons act on the pod's ports", async (t) => {
  const { server, page } = await start(t);
  for (const [name, shown, accepts] of [
    ["Power Off", "Powered off", false],
    ["Power On", "WaitingForEgg", true],
    ["Stop Game", "Game stopped", false],
    ["Start Game", "WaitingForEgg", true],
  ]) {
    await button(page, name).click();
    await shows(state(page), shown);
    const connecting = connectConsole(t, server.pods[0]);
    await (accepts ? connecting : assert.rejects(connecting, { code: "ECONNREFUSED" }));
  }
  assert.ok(await button(page, "Power On").isDisabled());

  (await connectConsole(t, server.pods[0])).load(missionEgg(server.pods));
  await shows(state(page), "WaitingForLaunch");
  await button(page, "Reset").click();
  await shows(state(page), "WaitingForEgg");
});

test("the game switch and the watchdog box change the pod, and follow it", async (t) => {
  const { server, page } = await start(t);
  const watchdog = checkbox(page, "Restart game after mission ends (watchdog)");
  await page.getByRole("radio", { name: "BattleTech" }).check();
  await watchdog.uncheck();
  await becomes(async () => {
    const { settings } = await server.status();
    return [settings.game, settings.watchdog];
  }, ["GAME_BATTLETECH", false]);

  await button(page, "Restore").click();
  await button(page.getByRole("dialog"), "Restore").click();
  await becomes(() => page.getByRole("radio", { name: "Red Planet" }).isChecked(), true);
  await becomes(() => watchdog.isChecked(), true);
});

test("a refused change is taken back, and the refusal is shown", async (t) => {
  const { server, page } = await start(t);
  await server.call("LeaseService/AcquireLease", { holder: "nightly", count: 1 });
  const watchdog = checkbox(page, "Restart game after mission ends (watchdog)");
  await watchdog.click();
  await shows(page.getByRole("alert"), "nightly");
  await becomes(() => watchdog.isChecked(), true);
});

test("a mission is seen live, stepped by the clock's controls", async (t) => {
  const { server, page } = await start(t);
  const clock = panel(page, "Clock");
  await button(clock, "Pause").click();
  await shows(clock, "Paused");
  const operator = await connectConsole(t, server.pods[0]);
  await shows(page, "1 console connected");

  const steps = [
    [() => operator.load(missionEgg(server.pods)), ["LoadingMission"]],
    [() => button(clock, "Advance").click(), ["WaitingForLaunch"]],
    [() => operator.send("run"), ["LaunchingMission"]],
    [() => button(clock, "Skip Timers").click(), ["RunningMission"]],
    [() => operator.send("suspend"), ["SuspendingMission"]],
    [() => operator.send("stop"), ["EndingMission"]],
    [() => button(clock, "Advance").click(), []],
    [() => button(clock, "Resume").click(), ["WaitingForEgg"]],
  ];
  for (const [act, expected] of steps) {
    await act();
    await becomes(() => lit(page), expected);
  }
  await clock.getByLabel("Speed").fill("20");
  await button(clock, "Set Speed").click();
  await shows(clock, "Running at 20×");
});

test("the egg is shown, copied, saved byte for byte, and cleared", async (t) => {
  const { server, page } = await start(t);
  const viewer = panel(page, "Egg");
  await shows(viewer, "No egg yet");
  const lines = ["[mission]", "map=cañón", "scenario=race", "[pilots]", "pilot=127.0.0.1"];
  (await connectConsole(t, server.pods[0])).load(egg(lines));
  await becomes(() => viewer.locator(".egg > div").allTextContents(), lines);
  assert.deepEqual(await viewer.locator(".summary span").allTextContents(), [
    "cañón",
    "race",
    "1 pilot",
    `${egg(lines).length} bytes`,
  ]);

  await button(viewer, "Copy").click();
  await becomes(() => clipboard(page), lines.join("\n"));
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(viewer, "Save").click(),
  ]);
  assert.equal(download.suggestedFilename(), "pod-1.egg");
  assert.deepEqual(readFileSync(await download.path()), egg(lines));

  await button(viewer, "Clear").click();
  await shows(viewer, "No egg yet");
  assert.equal((await server.status()).egg, undefined);
});

test("the log is newest first, with filter, hex, pause and polls on request", async (t) => {
  const { server, page } = await start(t);
  const log = panel(page, "Protocol log");
  const messages = async () =>
    (await log.locator(".text").allTextContents()).map(
      (text) => /Run|Suspend|Stop|State\w+/.exec(text)?.[0],
    );
  const operator = await connectConsole(t, server.pods[0]);
  await log.getByLabel("Filter").fill("FRAME");
  for (const name of ["run", "query", "suspend"]) operator.send(name);
  await becomes(messages, ["Suspend", "Run"]);

  await checkbox(log, "Hex").check();
  await shows(log, "0c 00 00 00  05 00 00 00");

  await checkbox(log, "Pause").check();
  const { cursor: afterCursor } = await server.call("ServerService/GetServer");
  operator.send("stop");
  const condition = { event: { message: "MUNGA_MESSAGE_STOP" } };
  await server.call("CheckService/Wait", { condition, afterCursor });
  // A later event that the page shows proves that it has had the Stop too.
  await server.addFault(1, { loseBeacons: {} });
  await shows(panel(page, "Faults"), "beacons");
  assert.deepEqual(await messages(), ["Suspend", "Run"]);
  await checkbox(log, "Pause").uncheck();
  await becomes(messages, ["Stop", "Suspend", "Run"]);

  await page.reload();
  await log.getByLabel("Filter").fill("frame");
  await becomes(messages, ["Stop", "Suspend", "Run"]);
  await Promise.all([page.waitForResponse(/WatchPolls/), checkbox(log, "Polls").check()]);
  operator.send("query");
  await becomes(messages, ["StateResponse", "StateQuery", "Stop", "Suspend", "Run"]);
});

test("a fault is added, seen to fire and removed", async (t) => {
  const { server, page } = await start(t);
  const faults = panel(page, "Faults");
  await button(faults, "Add Fault").click();
  const form = page.getByRole("dialog");
  await form.getByLabel("Probability").fill("7");
  await button(form, "Add Fault").click();
  await shows(form.getByRole("alert"), "Probability: must be above 0, and up to 1");
  await form.getByLabel("Probability").clear();
  await button(form, "Add Fault").click();
  await shows(faults, "fired 0 times");

  (await connectConsole(t, server.pods[0])).load(missionEgg(server.pods));
  await shows(page, "Hung in LoadingMission");
  await shows(faults, "fired 1 time");
  await faults.getByRole("button", { name: "Remove fault" }).click();
  await shows(state(page), "WaitingForLaunch");
});

test("the server takes each kind of fault as the form offers it", async (t) => {
  const { server, page } = await start(t);
  const form = page.getByRole("dialog");
  const proto = readFileSync(new URL("../../proto/vpod/v1/fault.proto", import.meta.url), "utf8");
  const kinds = proto.match(/^message \w+Fault /gmu).length;
  for (let index = 0; index < kinds; index++) {
    await button(panel(page, "Faults"), "Add Fault").click();
    assert.equal(await form.locator("optgroup option").count(), kinds);
    await form.getByLabel("Fault", { exact: true }).selectOption({ index });
    await button(form, "Add Fault").click();
    await form.waitFor({ state: "detached" });
  }
  const { faults } = await server.status();
  assert.equal(new Set(faults.map(({ description }) => description)).size, kinds);
  await button(page, "Clear Faults").click();
  await becomes(async () => (await server.status()).faults, []);
});
