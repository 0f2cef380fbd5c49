// The fleet's cards, selection and timeline, and the frame around them.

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
  panel,
  shows,
  state,
} from "./support/browser.js";
import { connectConsole, missionEgg } from "./support/munga.js";
import { quickOperator } from "./support/operator.js";
import { startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();
const lane = (page, pod) =>
  group(panel(page, "Timeline"), `Pod ${pod}`).locator(".bar").allTextContents();

test("of eight pods in a mission the hung one stands out, and leads to its egg", async (t) => {
  const { server, page } = await start(t, "--pods", "8");
  await button(page, "Add Pod").waitFor();
  await page.getByRole("radio", { name: "10 min" }).check();
  await server.addFault(3, { hang: { state: "MISSION_STATE_LOADING_MISSION" } });
  const consoles = await Promise.all(server.pods.map((pod) => connectConsole(t, pod)));
  for (const each of consoles) each.load(missionEgg(server.pods));
  await button(page, "WaitingForLaunch 7").waitFor();
  for (const each of consoles) each.send("run");
  await button(page, "RunningMission 7").waitFor();

  for (const text of [
    server.pods[2].address,
    "Red Planet",
    "Munga",
    "1 fault fired",
    "Hung in LoadingMission",
  ]) {
    await shows(card(page, 3), text);
  }
  const flight = [
    "WaitingForEgg",
    "LoadingMission",
    "WaitingForLaunch",
    "LaunchingMission",
    "RunningMission",
  ];
  for (const look of ["live", "from the journal"]) {
    await becomes(async () => (await lane(page, 1)).slice(-5), flight);
    assert.equal((await lane(page, 3)).at(-1), "LoadingMission", look);
    await page.reload();
    await page.getByRole("radio", { name: "10 min" }).check();
  }

  // This console has launched without pod 3, which is on every pod until it is dismissed.
  await button(page, "Needs attention 8").waitFor();
  await button(page, "Dismiss").click();
  await button(page, "Needs attention 1").click();
  await becomes(() => cardNames(page), ["Pod 3"]);
  await card(page, 3).click();
  await shows(panel(page, "Egg"), "8 pilots");
});

test("commands reach the selected pods that are in sight, and no others", async (t) => {
  const { server, page } = await start(t, "--pods", "4");
  const powered = async () =>
    (await server.call("FleetService/ListPods")).pods
      .filter((pod) => pod.power === "POWER_ON")
      .map((pod) => pod.number);
  assert.ok(await button(page, "Power Off").isDisabled());
  await checkbox(page, "Select pod 2").check();
  await checkbox(page, "Select pod 4").check();
  await button(page, "Power Off").click();
  await becomes(powered, [1, 3]);

  await checkbox(page, "Select all").check();
  await page.getByRole("searchbox").fill(server.pods[3].address);
  await becomes(() => cardNames(page), ["Pod 4"]);
  await button(page, "Power On").click();
  await becomes(powered, [1, 3, 4]);
});

test("a pod is found by its request ID, and pods come and go live", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  await button(page, "Add Pod").click();
  await server.call("FleetService/RemovePods", { pods: { numbers: [2] } });
  await becomes(async () => (await cardNames(page)).length, 2);
  const { provisioning } = await server.status(1);
  await page.getByRole("searchbox").fill(provisioning.requestId.toLowerCase());
  await becomes(() => cardNames(page), ["Pod 1"]);
  await shows(card(page, 1), provisioning.passphrase);
  await page.goto(`${server.url}#/pods/99`);
  await shows(page, "no pod 99");
});

test("the page says that the server is gone, and resumes with the next one", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  await shows(connection(page), "Live");
  await server.stop();
  await shows(page.getByRole("alert"), "The server is gone");
  await shows(card(page, 2), "WaitingForEgg");

  const next = await startServer(t, ["--pods", "3", "--listen", server.listen]);
  await shows(connection(page), "Live");
  await becomes(() => cardNames(page), ["Pod 1", "Pod 2", "Pod 3"]);
  await next.call("PowerService/PowerOff", { pods: { numbers: [3] } });
  await shows(card(page, 3), "Powered off");
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("the page notices a server that froze", async (t) => {
  const { server, page } = await start(t);
  await shows(connection(page), "Live");
  server.process.kill("SIGSTOP");
  try {
    await shows(connection(page), "Offline");
  } finally {
    server.process.kill("SIGCONT");
  }
  await shows(connection(page), "Live");
});

test("the page never polls, and asks nothing of other hosts", async (t) => {
  const server = await startServer(t, ["--pods", "2"]);
  const page = await open(t, "about:blank");
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.clock.install();
  await Promise.all([page.waitForResponse(/ListEvents/), page.goto(server.url)]);
  await page.clock.runFor(5000);
  await server.call("PowerService/PowerOff", { pods: { numbers: [2] } });
  await shows(card(page, 2), "Powered off");
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(server.url)),
    [],
  );
  // The past takes one call for the states, and one for each kind of mark.
  const methods = () => requests.flatMap((url) => /vpod\.v1\.\w+\/(\w+)/.exec(url)?.[1] ?? []);
  await becomes(methods, ["Watch", "GetServer", ...Array(4).fill("ListEvents")]);
});

test("the keyboard alone selects a pod, opens it and powers it off", async (t) => {
  const { page } = await start(t, "--pods", "2");
  async function tabTo(control) {
    await control.waitFor();
    for (let presses = 0; presses < 50; presses++) {
      await page.keyboard.press("Tab");
      if (await control.evaluate((element) => element === document.activeElement)) return;
    }
    assert.fail(`Tab never reached ${control}`);
  }
  await tabTo(checkbox(page, "Select pod 2"));
  await page.keyboard.press("Space");
  await shows(page, "1 selected");
  await tabTo(card(page, 2).getByRole("link"));
  await page.keyboard.press("Enter");
  await state(page).waitFor();
  await tabTo(button(page, "Power Off"));
  await page.keyboard.press("Enter");
  await shows(state(page), "Powered off");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await shows(state(page), "WaitingForEgg");
});

test("the theme follows the system, until the user picks one", async (t) => {
  const { page } = await start(t);
  const isDark = () =>
    page.evaluate(
      () => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)) < 128,
    );
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await button(page, "Switch between light and dark").click();
  await page.reload();
  await becomes(isDark, false);
});

test("every view fits a phone's width", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  await (await quickOperator(t, server)).launchEarly();
  await page.setViewportSize({ width: 390, height: 800 });
  for (const [address, title] of [
    ["#/fleet", "Timeline"],
    ["#/pods/1", "Launcher"],
    ["#/missions/1", "Mission 1"],
  ]) {
    await page.goto(server.url + address);
    await panel(page, title).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  }
});
