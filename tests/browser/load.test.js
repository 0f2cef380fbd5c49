// Large input. Responsive means that the page still obeys, and that what it holds is bounded.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { becomes, button, card, checkbox, panel, shows, state } from "./support/browser.js";
import { connectConsole, egg, missionEgg } from "./support/munga.js";
import { useBrowser } from "./support/suite.js";

const { start } = useBrowser();
const EGG_LIMIT = 4 * 2 ** 20;
const elementsIn = (part) => part.evaluate((element) => element.querySelectorAll("*").length);

const LARGE_EGGS = {
  "many lines": () => egg(Array(EGG_LIMIT / 16).fill("key=some value.")),
  "one line": () => egg("[mission]", "map=".padEnd(EGG_LIMIT - 11, "x")),
};

for (const [shape, make] of Object.entries(LARGE_EGGS)) {
  test(`a 4 MiB egg of ${shape} is shown in part and saved whole`, async (t) => {
    const { server, page } = await start(t);
    const viewer = panel(page, "Egg");
    const bytes = make();
    (await connectConsole(t, server.pods[0])).load(bytes);
    await shows(viewer, "4.0 MiB");
    assert.ok((await viewer.textContent()).length < 50_000);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      button(viewer, "Save").click(),
    ]);
    assert.ok(readFileSync(await download.path()).equals(bytes));
  });
}

test("the page obeys during a flood of events and polls", async (t) => {
  const { server, page } = await start(t, "--speed", "1000");
  const log = panel(page, "Protocol log");
  await checkbox(log, "Polls").check();
  const operator = await connectConsole(t, server.pods[0]);
  const flood = setInterval(() => {
    operator.send("run", 50);
    operator.send("query", 200);
    operator.load(missionEgg(server.pods));
    server.call("PowerService/ResetGame").catch(() => clearInterval(flood));
  }, 25);
  t.after(() => clearInterval(flood));

  await shows(log, "These are the newest 200");
  await page.getByRole("radio", { name: "BattleTech" }).check();
  await becomes(async () => (await server.status()).settings.game, "GAME_BATTLETECH");
  assert.ok((await elementsIn(log)) < 2000);
  await button(page, "Power Off").click();
  await shows(state(page), "Powered off");
});

test("among 1,000 pods the hung one is in sight, and all obey one click", async (t) => {
  const { server, page } = await start(t, "--pods", "1000");
  await shows(page, "1,000 pods");
  await server.addFault(777, { hang: { state: "MISSION_STATE_LOADING_MISSION" } });
  (await connectConsole(t, server.pods[776])).load(missionEgg([server.pods[776]]));
  const timeline = panel(page, "Timeline");
  await becomes(() => timeline.getByRole("link").first().textContent(), "Pod 777");
  assert.ok((await elementsIn(timeline)) < 1000);
  assert.ok((await page.getByRole("article").count()) < 100);
  await page.keyboard.press("End");
  await shows(card(page, 1000), server.pods[999].address);

  await checkbox(page, "Select all").check();
  await button(page, "Power Off").click();
  await button(page, "Powered off 1,000").waitFor();
  await page.getByRole("searchbox").fill("777");
  await shows(card(page, 777), "Powered off");
});
