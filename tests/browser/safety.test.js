// Other sites, tokens, and text that looks like markup.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import {
  becomes,
  button,
  card,
  checkbox,
  connection,
  panel,
  shows,
  state,
} from "./support/browser.js";
import { connectConsole, egg } from "./support/munga.js";
import { startServer } from "./support/server.js";
import { useBrowser } from "./support/suite.js";

const { start, open } = useBrowser([
  "--host-resolver-rules=MAP other.test 127.0.0.1",
  "--no-proxy-server",
]);
const TOKEN = "a+token/for=this-test";

test("markup in an egg, a log line or a name stays text", async (t) => {
  const { server, page } = await start(t);
  const markup = "<marquee>hi</marquee>";
  await server.call("FleetService/UpdateSettings", { settings: { waitForPeers: true } });
  await server.addFault(1, { failCall: { method: "Ping", error: markup } });
  await server.call("LeaseService/AcquireLease", { holder: markup, count: 1 });
  const lines = ["[mission]", `map=${markup}`, "[pilots]", `pilot=${markup}`, `[${markup}]`];
  (await connectConsole(t, server.pods[0])).load(egg(lines));

  await becomes(() => page.locator(".egg > div").allTextContents(), lines);
  for (const part of [".summary", ".alerts", ".log", ".subtitle"])
    await shows(page.locator(part), markup);
  assert.equal(await page.locator("marquee").count(), 0);
  await page.getByRole("link", { name: "Fleet" }).click();
  await shows(card(page, 1), markup);
  assert.equal(await page.locator("marquee").count(), 0);
});

test("the content policy would stop markup that a later change let in", async (t) => {
  const server = await startServer(t);
  const page = await open(t, server.url);
  page.removeAllListeners("console");
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>hi</b>")),
    /TrustedHTML/,
  );
});

test("another site can neither read, command nor frame the server", async (t) => {
  const server = await startServer(t);
  const site = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end("<p>Another site"),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const page = await open(t, `http://127.0.0.1:${site.address().port}/`);
  page.removeAllListeners("console");

  const readable = await page.evaluate(async (url) => {
    const tries = ["cors", "no-cors"].flatMap((mode) => [
      fetch(url, { mode }),
      ...["application/json", "text/plain", "application/grpc"].map((type) =>
        fetch(`${url}vpod.v1.PowerService/PowerOff`, {
          method: "POST",
          mode,
          headers: { "content-type": type },
          body: "{}",
        }),
      ),
    ]);
    const outcomes = await Promise.allSettled(tries);
    const frame = Object.assign(document.createElement("iframe"), { src: url });
    await new Promise((resolve) => (document.body.appendChild(frame).onload = resolve));
    return outcomes.filter(({ value }) => value?.status).length;
  }, server.url);
  assert.equal(readable, 0);
  assert.equal(await page.frameLocator("iframe").locator(".brand").count(), 0);
  assert.equal((await server.status()).power, "POWER_ON");
});

test("a site's own name that leads to the server is refused", async (t) => {
  const server = await startServer(t);
  const page = await open(t, server.url.replace("127.0.0.1", "other.test"));
  await shows(page, "is not a loopback name");
});

test("a token is asked for, a wrong one is named, and the right one lasts", async (t) => {
  const server = await startServer(t, [], { token: TOKEN });
  const page = await open(t, server.url);
  await page.getByLabel("Token").fill("wrong ✗");
  await page.keyboard.press("Enter");
  await shows(page, "refused that token");
  await page.getByLabel("Token").fill(` ${TOKEN} `);
  await button(page, "Unlock").click();
  await button(page, "Power Off").click();
  await page.reload();
  await shows(state(page), "Powered off");
});

for (const [spelling, text] of Object.entries({
  plain: TOKEN,
  escaped: encodeURIComponent(TOKEN),
})) {
  test(`a token in the address, ${spelling}, is used and removed`, async (t) => {
    const server = await startServer(t, [], { token: TOKEN });
    const page = await open(t, `${server.url}#token=${text}`);
    await shows(connection(page), "Live");
    assert.equal(page.url(), server.url);
  });
}

test("over TLS with a token, the page follows, commands and saves a trace", async (t) => {
  const files = await startServer(t);
  const [key, certificate] = [files.file("key.pem", ""), files.file("certificate.pem", "")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", certificate], {
    stdio: "ignore",
  });
  const server = await startServer(t, ["--tls-cert", certificate, "--tls-key", key], {
    token: TOKEN,
  });
  const page = await open(t, server.url.replace("http", "https"), { ignoreHTTPSErrors: true });
  await page.getByLabel("Token").fill(TOKEN);
  await button(page, "Unlock").click();
  await button(page, "Power Off").click();
  await shows(panel(page, "Protocol log"), "power off");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save Trace").click(),
  ]);
  assert.match(await files.ctl("log", await download.path()), /power off/);
});

test("with a token any name works, and so does Copy without HTTPS", async (t) => {
  const server = await startServer(t, [], { token: TOKEN });
  const page = await open(t, `${server.url.replace("127.0.0.1", "other.test")}#token=${TOKEN}`);
  await button(page, "Copy the passphrase").click();
  const filter = panel(page, "Protocol log").getByLabel("Filter");
  await filter.press("Control+V");
  assert.equal(await filter.inputValue(), (await server.status()).provisioning.passphrase);
});

test("the boxes that run code are locked without --allow-exec", async (t) => {
  const names = ["Run postinstall.bat after install", "Actually launch apps (real processes)"];
  const { page: locked } = await start(t);
  for (const name of names) {
    assert.ok(
      await checkbox(locked, `${name} Needs a server started with --allow-exec`).isDisabled(),
    );
  }

  const server = await startServer(t, ["--allow-exec"], { token: TOKEN });
  const page = await open(t, `${server.url}#token=${TOKEN}`);
  for (const name of names) await checkbox(page, name).check();
  await checkbox(page, "Auto-restart after the app exits (watchdog)").uncheck();
  await becomes(async () => {
    const { settings } = await server.status();
    return [settings.runPostinstall, settings.realLaunch, settings.autoRestart];
  }, [true, true, false]);
});
