// The live page says what the console did wrong, and never blames a correct one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, button, card, group, panel, shows } from "./support/browser.js";
import { startLab } from "./support/lab.js";
import { connectConsole, egg } from "./support/munga.js";
import { Operator, quickOperator } from "./support/operator.js";
import { showTrace, vpodctl } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();
const HANG = { hang: { state: "MISSION_STATE_LOADING_MISSION" } };
const attention = (page) => panel(page, "Needs attention");
const mistakes = (page) => attention(page).locator("li[data-cause=console] b").allTextContents();
const pins = (page, name, kind) =>
  group(panel(page, "Timeline"), name).locator(`.pin[data-mark=${kind}]`);
const linkOf = (page, pod, name) => card(page, pod).getByRole("img", { name });

/** Returns a function that gives every alert that has blamed the console since this call. */
async function recordBlame(page) {
  await page.evaluate(() => {
    window.blame = new Set();
    const record = () => {
      for (const it of document.querySelectorAll("[data-cause=console]"))
        window.blame.add(it.textContent);
    };
    new MutationObserver(record).observe(document.body, {
      subtree: true,
      childList: true,
      attributes: true,
    });
  });
  return () => page.evaluate(() => [...window.blame]);
}

test("an early launch shows in every tab and in status, leads to the log, and stays until dismissed", async (t) => {
  const { server, page } = await start(t, "--pods", "2", "--speed", "20");
  const operator = await Operator.start(t, server);
  await server.addFault(2, HANG);
  await operator.launchEarly(async () => {
    await shows(attention(page).locator("li[data-cause=fault]"), "Hung in LoadingMission");
    assert.deepEqual(await mistakes(page), []);
  });
  const later = await open(t, server.url);
  for (const tab of [page, later]) {
    await becomes(() => mistakes(tab), ["Console launched too early"]);
    await shows(attention(tab), "before pod 2 had answered WaitingForLaunch");
    await shows(card(tab, 1), "Console launched too early");
    await pins(tab, "Pod 1", "rule").waitFor();
    await pins(tab, "Pod 2", "fault").waitFor();
  }
  assert.match(
    await server.ctl("status"),
    /^1 .*console launched too early \(launch-barrier, in mission 1\)/mu,
  );

  const chosenRow = panel(later, "Protocol log").locator("[aria-current]");
  await button(later, "Show in Log").click();
  await shows(chosenRow, "received Run");
  await later.goBack();
  await later.getByRole("radio", { name: "10 min" }).check();
  await pins(later, "Pod 2", "fault").click();
  await shows(chosenRow, "fired: hang");

  await button(page, "Dismiss").click();
  await attention(page).waitFor({ state: "hidden" });
  await later.goBack();
  await card(later, 1).waitFor();
  await attention(later).waitFor({ state: "hidden" });
  assert.doesNotMatch(await server.ctl("status"), /too early/u);
  await operator.launchEarly();
  await shows(attention(page), "Mission 2");
  await server.ctl("restore", "--all");
  await attention(page).waitFor({ state: "hidden" });
});

test("a stale pilot and a Run to an idle pod are named", async (t) => {
  const { server, page } = await start(t, "--pods", "3");
  const operator = await Operator.start(t, server);
  operator.press("run", operator.games.slice(0, 1));
  await shows(card(page, 1), "Console sent Run in WaitingForEgg");
  await server.ctl("power-off", "--pod=3");
  await card(page, 3)
    .getByRole("img", { name: /Munga: last poll ([2-9]|\d\d)s ago/u })
    .waitFor();
  await operator.load(operator.games.slice(0, 2), operator.games);
  await shows(card(page, 3), "Console put a dead pod in the egg");
  await shows(attention(page), "the egg names pod 3, whose game had been down for");
  await pins(page, "Pod 3", "mistake").waitFor();
});

test("a freeze shows while it lasts and after it, and a closed console is no alarm", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  const operator = await Operator.start(t, server);
  await linkOf(page, 1, /Munga: last poll <1s ago, usually every \d+ ms; 1 connection/u).waitFor();
  operator.isFrozen = true;
  await shows(card(page, 2), "Console silent on the Munga link");
  await shows(attention(page), "it is still connected");
  operator.isFrozen = false;
  const frozen = ["Console froze on the Munga link", "Console froze on the launcher link"];
  await becomes(async () => (await mistakes(page)).includes(frozen[0]), true);
  await becomes(async () => (await mistakes(page)).filter((it) => !frozen.includes(it)), []);

  await server.ctl("dismiss", "--all");
  await attention(page).waitFor({ state: "hidden" });
  const blame = await recordBlame(page);
  operator.close();
  // Another console at once polls only Munga, which is no sign of life of the first.
  const next = new Operator(t, [server]);
  next.keepPolling(next.games[0]);
  await linkOf(page, 2, /Munga: last poll (1[2-9]|2\d)s ago.*0 connections/u).waitFor();
  assert.deepEqual(await blame(), []);
});

test("a pause of the server is no freeze of the console", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  await Operator.start(t, server);
  await card(page, 2).waitFor();
  const blame = await recordBlame(page);
  server.process.kill("SIGSTOP");
  try {
    // This is the length of the pause under test.
    await page.waitForTimeout(3000);
  } finally {
    server.process.kill("SIGCONT");
  }
  await becomes(
    async () => /the server was paused/u.test(await server.ctl("log", "--kind=notice")),
    true,
  );
  assert.deepEqual((await server.status(1)).alerts, []);
  assert.deepEqual(await blame(), []);
});

test("a lost launcher and a pile of connections are marked on their pods", async (t) => {
  const { server, page } = await start(t, "--pods", "3");
  const operator = await Operator.start(t, server);
  operator.launchers[1].isDropped = true;
  for (let count = 0; count < 5; count++) await connectConsole(t, server.pods[2]);
  await shows(card(page, 3), "Connections pile up on the Munga link");
  await shows(card(page, 3), "×6");
  await shows(card(page, 2), "Console has dropped the launcher link");
  assert.equal(await card(page, 1).getAttribute("data-cause"), null);
  const file = server.file("t.zip", "");
  await server.ctl("trace", "save", file);
  const trace = await open(t, await showTrace(t, file));
  await shows(panel(trace, "What happened"), "console has dropped the launcher link on pod 2");
});

test("a crash and a power cut need attention as faults, until those are removed", async (t) => {
  const { server, page } = await start(t, "--pods", "2", "--speed", "20");
  const operator = await Operator.start(t, server);
  await server.addFault(1, { crash: { state: "MISSION_STATE_LOADING_MISSION" } });
  await server.addFault(2, { powerCut: {}, trigger: { onState: "MISSION_STATE_LOADING_MISSION" } });
  await operator.load();
  for (const [pod, fault] of [
    [1, "crash"],
    [2, "power cut"],
  ]) {
    await shows(card(page, pod), `Fault fired: ${fault}`);
    await shows(card(page, pod), "1 fault fired");
  }
  await button(page, "Needs attention 2").waitFor();
  assert.deepEqual(await mistakes(page), []);
  await server.ctl("fault", "clear", "--all");
  await attention(page).waitFor({ state: "hidden" });
});

test("a cleared hang, and a flight in single commands, are no alarm", async (t) => {
  const { server, page } = await start(t, "--pods", "2", "--speed", "20");
  await server.addFault(1, HANG);
  await (await quickOperator(t, server)).load();
  await shows(card(page, 1), "Hung in LoadingMission");
  const blame = await recordBlame(page);
  await server.ctl("fault", "clear", "--all");
  await attention(page).waitFor({ state: "hidden" });
  await server.ctl("restore", "--all");
  await server.ctl("console", "load", "--all");
  await button(page, "WaitingForLaunch 2").waitFor();
  assert.equal(await page.locator(".card[data-cause]").count(), 0);
  await server.ctl("console", "run", "--all");
  await button(page, "RunningMission 2").waitFor();
  assert.equal(await page.locator(".card[data-cause]").count(), 0);
  assert.deepEqual(await blame(), []);
});

test("a correct console is never blamed in 20 missions with faults added and removed", async (t) => {
  const { server, page } = await start(t, "--pods", "3", "--speed", "20");
  const operator = await Operator.start(t, server);
  await card(page, 3).waitFor();
  const blame = await recordBlame(page);
  const faults = [
    "hang --in loading-mission",
    "crash --in loading-mission --times 1",
    "latency --delay 50ms",
    "power-cut --on loading-mission",
    "ignore --message egg-file",
    "stall --on egg-file",
    "reset-connection --on egg-file --times 1",
    "drop-egg-ack",
    "slice --bytes 3",
    "refuse --link launcher",
  ];
  for (const [index, fault] of faults.entries()) {
    const faulty = operator.games[index % 3];
    const healthy = operator.games.filter((game) => game !== faulty);
    await server.ctl("fault", "add", `--pod=${faulty.pod.number}`, ...fault.split(" "));
    await operator.load();
    await operator.see("ready", healthy);
    const hasLoaded = faulty.state === "ready";
    if (hasLoaded) operator.press("run");
    if (hasLoaded) await operator.see("running");
    operator.press(hasLoaded ? "stop" : "abort");
    await server.ctl("fault", "clear", "--all");
    await server.ctl("power-on", "--all");
    await becomes(async () => {
      // A stall may have held the egg until after the Abort.
      if (faulty.state === "ready") faulty.send("abort");
      return (await server.status(faulty.pod.number)).state;
    }, "MISSION_STATE_WAITING_FOR_EGG");
    await server.waitFor({ state: "MISSION_STATE_WAITING_FOR_EGG" });
    for (const game of operator.games) game.state = undefined;
    await operator.fly();
  }
  assert.ok((await server.call("MissionService/ListMissions")).missions.length >= 20);
  assert.deepEqual(await blame(), []);
});

test("a thousand breaches are one row, and text from an egg stays text", async (t) => {
  const { server, page } = await start(t, "--pods", "3");
  const operator = await quickOperator(t, server);
  operator.games.pop();
  for (let count = 0; count < 1000; count++) await operator.launchEarly();
  await shows(attention(page), "1,000 times");
  assert.deepEqual(await mistakes(page), ["Console launched too early"]);
  assert.ok((await pins(page, "Pod 1", "rule").count()) <= 62);

  const pilot = "pilot=<marquee>hi</marquee>";
  (await connectConsole(t, server.pods[2])).load(
    egg("[mission]", "map=<marquee>", "[pilots]", pilot, pilot),
  );
  await shows(attention(page), "the egg lists <marquee>hi</marquee> twice");
  const mission = attention(page).locator("li", { hasText: "twice" }).getByRole("link");
  const name = await mission.textContent();
  await mission.click();
  await shows(panel(page, name), "<marquee>hi</marquee> twice");
  assert.equal(await page.locator("marquee").count(), 0);
});

test("a lab blames no correct mission across its servers, and shows an early launch there", async (t) => {
  const { bays, file, url } = await startLab(t);
  const page = await open(t, url);
  const operator = await quickOperator(t, ...bays);
  await panel(page, "bay2").waitFor();
  const blame = await recordBlame(page);
  await operator.fly();
  await page.getByRole("link", { name: "Missions" }).click();
  await shows(panel(page, "Missions"), "completed");
  await page.getByRole("link", { name: "Fleet" }).click();
  await panel(page, "bay2").waitFor();
  assert.deepEqual(await blame(), []);
  assert.doesNotMatch(await vpodctl("status", "--lab", file), /console (launched|named)/u);

  // Only the second server's pods are not waited for, which the first server cannot know.
  await operator.launchEarly(() => operator.see("ready", operator.games.slice(0, 2)));
  await becomes(() => mistakes(page), ["Console launched too early"]);
  await pins(page, "bay1/1", "rule").waitFor();
  assert.match(await vpodctl("status", "--lab", file), /^bay1\/1 .*console launched too early/mu);
  await button(page, "Dismiss").click();
  await attention(page).waitFor({ state: "hidden" });
  assert.doesNotMatch(await vpodctl("status", "--lab", file), /too early/u);
});

test("the first screen of a good day with eight pods has at most 169 words", async (t) => {
  const { server, page } = await start(t, "--pods", "8");
  await Operator.start(t, server);
  await linkOf(page, 8, /^Launcher: last poll/u).waitFor();
  const words = await page.evaluate(() => {
    const placeholders = [...document.querySelectorAll("input")].map((it) => it.placeholder);
    return [document.body.innerText, ...placeholders].join(" ").split(/\s+/u).filter(Boolean);
  });
  assert.ok(words.length <= 169, `${words.length}: ${words.join(" ")}`);
});
