// The list of missions, which is the same for a server, a lab and a trace.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, button, group, panel, shows } from "./support/browser.js";
import { startLab } from "./support/lab.js";
import { quickOperator } from "./support/operator.js";
import { showTrace, vpodctl } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();
const link = (page, name) => page.getByRole("link", { name, exact: true });
const names = (page) => panel(page, "Missions").getByRole("rowheader").allTextContents();
const lane = (page, name) => group(panel(page, "Timeline"), name);

/** Each row's cells, without its time. */
function rows(page) {
  const cellsOf = (all) =>
    all.map((row) => [...row.cells].map((cell) => cell.textContent).toSpliced(1, 1));
  return panel(page, "Missions").locator("tbody tr").evaluateAll(cellsOf);
}

async function save(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return download.path();
}

test("a server and its trace list the same missions, newest first, with filters", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  await link(page, "Missions").click();
  await shows(page, "No pod has been sent an egg.");
  const operator = await quickOperator(t, server);
  await operator.fly();
  await server.addFault(2, {
    hang: { state: "MISSION_STATE_LOADING_MISSION" },
    trigger: { times: 1 },
  });
  await operator.launchEarly();
  await operator.load();
  await operator.see("ready");
  operator.press("abort");
  await operator.fly();
  const expected = [
    ["4", "1, 2", "canal", "completed", "", ""],
    ["3", "1, 2", "canal", "aborted", "", ""],
    ["2", "1, 2", "canal", "aborted", "pod 2: hang in LoadingMission, once", "launch-barrier"],
    ["1", "1, 2", "canal", "completed", "", ""],
  ];
  await becomes(() => rows(page), expected);
  const trace = await open(t, `${await showTrace(t, await save(page, "Save Trace"))}#/missions`);
  for (const tab of [page, trace]) {
    await becomes(() => rows(tab), expected);
    await tab.getByRole("radio", { name: "Went wrong" }).check();
    await becomes(() => names(tab), ["3", "2"]);
    await tab.getByRole("radio", { name: "Broke a rule" }).check();
    await becomes(() => names(tab), ["2"]);
    await panel(tab, "Missions").getByText("canal").click();
    await shows(panel(tab, "Mission 2"), "before pod 2 had answered WaitingForLaunch");
    await lane(tab, "Pod 1").locator(".pin[data-mark=rule]").waitFor();
    await lane(tab, "Pod 2").locator(".pin[data-mark=fault]").waitFor();
  }
  const listed = await vpodctl("missions", "--json", await save(page, "Save Mission as Trace"));
  assert.deepEqual(
    JSON.parse(listed).missions.map(({ number }) => number),
    [2],
  );
  for (const tab of [page, trace]) {
    await button(tab, "Show in Log").click();
    await shows(panel(tab, "Protocol log").locator("[aria-current]"), "received Run");
  }
});

test("after a long day the morning's mission is on the timeline, and the list has pages", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  const operator = await quickOperator(t, server);
  await operator.launchEarly();
  for (let count = 0; count < 149; count++) await operator.fly();
  await page.goto(`${server.url}#/missions/1`);
  await becomes(
    async () =>
      (await lane(page, "Pod 1").locator(".bar").allTextContents()).includes("RunningMission"),
    true,
  );
  await lane(page, "Pod 1").locator(".pin[data-mark=rule]").waitFor();
  await becomes(async () => (await names(page))[0], "150");
  await button(page, "Older").click();
  await becomes(async () => (await names(page))[0], "100");
  await button(page, "Newer").click();
  await becomes(async () => (await names(page))[0], "150");
  await page.goto(`${server.url}#/missions/999`);
  await shows(page, "There is no mission 999 here.");
});

test("a lab and its trace list a mission across servers once", async (t) => {
  const { bays, url } = await startLab(t);
  const page = await open(t, url);
  await link(page, "Missions").click();
  const operator = await quickOperator(t, ...bays);
  await operator.fly();
  const expected = [["bay1/1", "bay1/1, bay1/2, bay2/1, bay2/2", "canal", "completed", "", ""]];
  await becomes(() => rows(page), expected);
  await link(page, "Mission bay1/1").click();
  await lane(page, "bay2/2").locator(".bar").first().waitFor();
  const trace = await open(
    t,
    `${await showTrace(t, await save(page, "Save Mission as Trace"))}#/missions`,
  );
  await becomes(() => rows(trace), expected);
  await bays[1].stop();
  await shows(page, "The list lacks the missions of bay2");
});
