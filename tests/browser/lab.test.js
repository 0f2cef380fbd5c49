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
import { servePage, showTrace, startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { open } = useBrowser();
const card = (page, name) => page.getByRole("article", { name, exact: true });

/** The second server has a token, which the page never learns. */
async function startLab(t) {
  const token = "s".repeat(40);
  const bays = [await startServer(t, ["--pods=2"]), await startServer(t, ["--pods=2"], { token })];
  bays[0].file("bay2.token", token);
  const lab = `[servers]
    bay1.address = "${bays[0].listen}"
    bay2 = { address = "${bays[1].listen}", token-file = "bay2.token" }`;
  const url = await servePage(t, ["display", "--lab", bays[0].file("lab.toml", lab)]);
  return { bays, url };
}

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
  for (const path of [call, "lab/Watch", "lab/SaveTrace"]) {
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
