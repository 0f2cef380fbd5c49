// The protocol log shows the rows that the user expects, and none of a pod that is gone.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, checkbox, panel, shows } from "./support/browser.js";
import { connectConsole } from "./support/munga.js";
import { startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start } = useBrowser();
const logOf = (page) => panel(page, "Protocol log");
const texts = (page) => logOf(page).locator(".text").allTextContents();

const REPLACEMENTS = {
  "a new pod": async (_, server) => {
    await server.ctl("remove", "--pod=1");
    await server.ctl("add");
  },
  "a new server": async (t, server) => {
    await server.stop();
    await startServer(t, ["--listen", server.listen]);
  },
};

for (const [name, replace] of Object.entries(REPLACEMENTS)) {
  test(`with Pause and Polls ticked, ${name} has no row of the old one`, async (t) => {
    const { server, page } = await start(t);
    await Promise.all([page.waitForResponse(/WatchPolls/), checkbox(logOf(page), "Polls").check()]);
    (await connectConsole(t, server.pods[0])).send(["suspend", "query"]);
    await shows(logOf(page), "StateQuery");
    await shows(logOf(page), "Suspend");
    await checkbox(logOf(page), "Pause").check();
    await replace(t, server);
    await becomes(
      async () => (await texts(page)).filter((text) => /^added|Suspend|State[QR]/u.test(text)),
      ["added"],
    );
  });
}

test("a filter keeps to the paused rows, and the log goes back to its newest ones", async (t) => {
  const { server, page } = await start(t);
  const log = logOf(page);
  const list = log.getByRole("list");
  const scrollDown = () => list.evaluate((element) => (element.scrollTop = 600));
  const scrollTop = () => list.evaluate((element) => element.scrollTop);
  const operator = await connectConsole(t, server.pods[0]);
  operator.send("suspend", 80);
  await becomes(async () => (await texts(page)).filter((text) => /Suspend/u.test(text)).length, 80);
  await scrollDown();
  await checkbox(log, "Pause").check();
  operator.send("run");
  await shows(panel(page, "Needs attention"), "Console sent Run");
  await log.getByLabel("Filter").fill("unexpected");
  await becomes(async () => (await texts(page)).length, 80);
  await becomes(scrollTop, 0);

  await scrollDown();
  await checkbox(log, "Pause").uncheck();
  await becomes(async () => (await texts(page)).length, 81);
  await becomes(scrollTop, 0);
  await log.getByLabel("Filter").fill("StateQuery");
  await shows(log, "Tick Polls to see StateQuery");
  assert.deepEqual(await texts(page), []);
});
