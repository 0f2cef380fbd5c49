// `vpodctl display`: several servers on one page.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  becomes,
  button,
  cardNames,
  checkbox,
  connection,
  group,
  panel,
  shows,
  state,
} from "./support/browser.js";
import { startLab } from "./support/lab.js";
import { servePage, showTrace, startPage } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { open } = useBrowser();
const card = (page, name) => page.getByRole("article", { name, exact: true });

test("cards are grouped by server, on one timeline, and commands reach their own", async (t) => {
  const { bays, url } = await startLab(t);
  const page = await open(t, url);
  await becomes(() => cardNames(panel(page, "bay2")), ["bay2/1", "bay2/2"]);
  await shows(connection(page), "Live");
  await group(panel(page, "Timeline"), "bay1/1").waitFor();
  await group(panel(page, "Timeline"), "bay2/1").waitFor();

  await checkbox(page, "Select pod bay1/2").check();
  await checkbox(page, "Select pod bay2/1").check();
  await button(page, "Power Off").click();
  const powers = (bay) => Promise.all([1, 2].map(async (pod) => (await bay.status(pod)).power));
  await becomes(
    () => Promise.all(bays.map(powers)),
    [
      ["POWER_ON", "POWER_OFF"],
      ["POWER_OFF", "POWER_ON"],
    ],
  );
  await button(panel(page, "bay2"), "Add Pod").click();
  await card(page, "bay2/3").waitFor();

  await bays[1].ctl("console", "mission", "--pod=2", "--drive-clock");
  await card(page, "bay2/2").getByRole("link").click();
  await shows(state(page), "WaitingForEgg");
  await shows(panel(page, "Protocol log"), "received Run");
});

test("a silent or dead server is marked, shows nothing as live, and hides no other", async (t) => {
  const { bays, url } = await startLab(t);
  const page = await open(t, url);
  await shows(card(page, "bay2/1"), "WaitingForEgg");

  bays[1].process.kill("SIGSTOP");
  try {
    await shows(card(page, "bay2/1"), "No answer");
    await shows(connection(page), "Incomplete");
    await shows(panel(page, "bay2"), "no answer from");
    assert.equal(await panel(page, "bay2").getByText("WaitingForEgg").count(), 0);
    await bays[0].ctl("stop-game", "--pod=1");
    await shows(card(page, "bay1/1"), "Game stopped");
  } finally {
    bays[1].process.kill("SIGCONT");
  }
  await shows(card(page, "bay2/1"), "WaitingForEgg");
  await shows(connection(page), "Live");

  await bays[1].stop();
  await shows(card(page, "bay2/1"), "No answer");
  await shows(page, "1 of 2 servers answer");
});

test("the page and its calls need the token of the link", async (t) => {
  const { url } = await startLab(t);
  const { origin, hash } = new URL(url);
  const status = async (path, headers) => {
    const request = { method: "POST", body: "{}" };
    const all = { "content-type": "application/json", ...headers };
    return (await fetch(`${origin}/${path}`, { ...request, headers: all })).status;
  };
  const call = "servers/1/vpod.v1.FleetService/ListPods";
  for (const path of [call, "lab/Watch", "lab/Missions", "lab/SaveTrace"]) {
    assert.equal(await status(path, {}), 401);
    assert.equal(await status(path, { authorization: `Bearer ${"s".repeat(40)}` }), 401);
  }
  const authorization = `Bearer ${hash.replace("#token=", "")}`;
  assert.equal(await status(call, { authorization }), 200);
  assert.equal(await status(call, { authorization, origin: "http://example.com" }), 403);
  const page = await open(t, origin);
  await shows(page, "the link that vpodctl display printed");
  assert.notEqual(await connection(page).textContent(), "Incomplete");
});

test("Save Trace gives one file, which opens with both servers", async (t) => {
  const { bays, url } = await startLab(t);
  await bays[1].ctl("console", "mission", "--pod=2", "--drive-clock");
  const live = await open(t, url);
  await card(live, "bay2/2").waitFor();
  const [download] = await Promise.all([
    live.waitForEvent("download"),
    button(live, "Save Trace").click(),
  ]);
  const page = await open(t, await showTrace(t, await download.path()));
  await becomes(() => cardNames(page), ["bay1/1", "bay1/2", "bay2/1", "bay2/2"]);
  await card(page, "bay2/2").getByRole("link").click();
  await shows(panel(page, "Protocol log"), "received Run");
  await shows(panel(page, "Egg"), "1 pilot");
});

test("Save Trace warns of a server that is down", async (t) => {
  const { bays, url } = await startLab(t);
  const page = await open(t, url);
  await card(page, "bay2/2").waitFor();
  await bays[1].stop();
  await Promise.all([page.waitForEvent("download"), button(page, "Save Trace").click()]);
  await shows(page.getByRole("alert"), "Saved, but not whole. The trace has nothing of bay2");
});

test("lanes and cards keep the end of a long name, and an egg is saved under it", async (t) => {
  const names = ["upstairs-cockpit-bay-north", "upstairs-cockpit-bay-south"];
  const { bays, url } = await startLab(t, names);
  const page = await open(t, url);
  const name = `${names[1]}/2`;
  const showsEnd = (label) => {
    const text = label.querySelector("bdi").firstChild;
    const end = new Range();
    end.setStart(text, text.length - "south/2".length);
    end.setEnd(text, text.length);
    const [inner, outer] = [end, label].map((it) => it.getBoundingClientRect());
    return inner.left >= outer.left && inner.right <= outer.right + 0.5;
  };
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 900 });
    for (const part of [card(page, name), group(panel(page, "Timeline"), name)]) {
      assert.ok(await part.locator(".pod-name").evaluate(showsEnd), `at ${width} px`);
    }
  }
  await bays[1].ctl("console", "load", "--pod=2");
  await card(page, name).getByRole("link").click();
  await shows(panel(page, "Egg"), "1 pilot");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save").click(),
  ]);
  assert.equal(download.suggestedFilename(), `pod-${names[1]}-2.egg`);
});

test("with no server up, or no vpodctl display, the page gives that cause", async (t) => {
  const { bays, file } = await startLab(t);
  const display = await startPage(t, ["display", "--lab", file]);
  const page = await open(t, display.url);
  await shows(page, "2 of 2 servers answer");
  await display.stop();
  await shows(page.getByRole("alert"), "vpodctl display has ended");
  assert.equal(await page.getByText("servers answer").count(), 0);

  const lone = await servePage(t, ["display", "--server", bays[0].listen]);
  await bays[0].stop();
  await shows(await open(t, lone), `No server answers. ${bays[0].listen}: `);
});
