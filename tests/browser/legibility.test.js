// What is on the page can be seen and read.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, card, group, panel, shows } from "./support/browser.js";
import { startLab } from "./support/lab.js";
import { Operator } from "./support/operator.js";
import { showTrace } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser();

test("latency on every pod is a stripe, and leaves the pin of the fault that mattered", async (t) => {
  const { server, page } = await start(t, "--pods", "3", "--speed", "20");
  await server.ctl("fault", "add", "--all", "latency", "--delay", "1ms");
  await server.addFault(2, { hang: { state: "MISSION_STATE_LOADING_MISSION" } });
  const operator = await Operator.start(t, server);
  await operator.load();
  await becomes(async () => (await server.status(1)).faults[0].fireCount > 30, true);
  const file = server.file("t.zip", "");
  await server.ctl("trace", "save", file);
  const trace = await open(t, await showTrace(t, file));
  for (const tab of [page, await open(t, server.url), trace]) {
    await group(panel(tab, "Timeline"), "Pod 3")
      .locator(".stripe")
      .first()
      .waitFor({ state: "attached" });
    const titles = () =>
      tab.locator(".pin").evaluateAll((all) => all.map((it) => it.title.split(",")[0]));
    await becomes(titles, ["Fault fired: hang in LoadingMission"]);
  }
  await shows(panel(trace, "What happened"), /\d+ times, on pods 1, 2, 3/u);
  await trace.locator(".pin").click();
  await shows(trace.getByRole("status", { name: "Moment" }), "fired: hang");
  // Playwright refuses to hover over what something else covers.
  await group(panel(trace, "Timeline"), "Pod 1")
    .getByTitle(/^WaitingForLaunch from/u)
    .hover();
});

test("enlarged text stays inside the cards, and the search box has room for its hint", async (t) => {
  const { server, page } = await start(t, "--pods", "2");
  const operator = await Operator.start(t, server);
  await server.addFault(1, { dropEggAck: {} });
  operator.press("run");
  await shows(card(page, 1), "Console sent Run");
  const hintFits = (input) => {
    input.value = input.placeholder;
    const fits = input.scrollWidth <= input.clientWidth;
    input.value = "";
    return fits;
  };
  assert.ok(await page.getByRole("searchbox").evaluate(hintFits));
  const spill = await card(page, 1).evaluate((element) => {
    for (const part of element.querySelectorAll("*")) part.style.fontSize = "24px";
    return [element.scrollWidth - element.clientWidth, element.scrollHeight - element.clientHeight];
  });
  assert.deepEqual(spill, [0, 0]);
});

test("a stale card's text is not faded", async (t) => {
  const { bays, url } = await startLab(t);
  const page = await open(t, url, { colorScheme: "dark" });
  const stale = page.getByRole("article", { name: "bay2/1" });
  await stale.waitFor();
  await bays[1].stop();
  await shows(stale, "No answer");
  const opacities = await stale.evaluate((element) =>
    [element, ...element.querySelectorAll("*")].map((it) => getComputedStyle(it).opacity),
  );
  assert.deepEqual(new Set(opacities), new Set(["1"]));
});

test("a fault's row has its error text, and an egg that failed to load is fetched again", async (t) => {
  const { server, page } = await start(t);
  await server.addFault(1, { failCall: { method: "Ping", error: "Out of memory" } });
  await shows(panel(page, "Faults"), "Error: Out of memory");
  await page.route(/GetEgg/, (route) => route.abort(), { times: 1 });
  await server.ctl("console", "load");
  await shows(panel(page, "Egg"), "1 pilot");
});
