// The launcher column, with vpodctl as the console.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, button, card, clipboard, group, panel, shows } from "./support/browser.js";
import { useBrowser } from "./support/suite.js";
import { zipOf } from "./support/zip.js";

const { start } = useBrowser();
const secret = (page, name) => group(page, name).locator("strong").textContent();

test("what the page shows provisions the pod, and Reprovision undoes it", async (t) => {
  const { server, page } = await start(t);
  const launcher = panel(page, "Launcher");
  const [requestId, passphrase] = [
    await secret(page, "Request ID"),
    await secret(page, "Passphrase"),
  ];
  await button(page, "Copy the request ID").click();
  await becomes(() => clipboard(page), requestId);
  await button(page, "Copy the passphrase").click();
  await becomes(() => clipboard(page), passphrase);

  const typed = [
    "--request-id",
    requestId,
    "--passphrase",
    passphrase,
    "--name",
    "Cockpit 1",
    "--ip",
    "10.1.2.3",
  ];
  await server.ctl("console", "configure", "--address", server.pods[0].address, ...typed);
  for (const text of [/^Provisioned$/, "Cockpit 1", "10.1.2.3", "255.255.255.0"])
    await shows(launcher, text);
  assert.equal(await group(page, "Passphrase").count(), 0);

  await button(launcher, "Reprovision").click();
  await button(page.getByRole("dialog"), "Cancel").click();
  assert.ok((await server.status()).provisioning.provisioned);
  await button(launcher, "Reprovision").click();
  await button(page.getByRole("dialog"), "Reprovision").click();
  assert.notEqual(await secret(page, "Passphrase"), passphrase);
});

test("an install, its app, its process and the volume are seen live", async (t) => {
  const { server, page } = await start(t);
  await server.ctl("console", "configure");
  await server.addFault(1, { stallInstall: { percent: 30 } });
  const zip = server.file("rp.zip", zipOf("RedPlanet/rp.exe", Buffer.alloc(4_000_000)));
  const install = server.ctl(
    "console",
    "install",
    zip,
    "--exe",
    "RedPlanet/rp.exe",
    "--name",
    "Red Planet",
  );
  await shows(group(page, "Installs"), "30%");
  await shows(group(page, "Installs"), "Receiving");
  await button(page, "Clear Faults").click();
  await install;
  await shows(group(page, "Installs"), "Complete");
  await shows(group(page, "Installed apps"), "C:\\Games\\RedPlanet\\rp.exe");

  await server.ctl("console", "launch");
  await shows(group(page, "Running apps"), "simulated PID");
  await server.ctl("console", "volume", "0.35");
  await shows(group(page, "Volume"), "35%");
  await server.ctl("console", "uninstall", "Red Planet");
  await shows(group(page, "Installed apps"), "None");
  await shows(group(page, "Running apps"), "None");
});

test("markup in a package, an app or a pod's name stays text", async (t) => {
  const { server, page } = await start(t);
  const markup = "<marquee>hi";
  await server.ctl("console", "configure", "--name", markup);
  const good = server.file("good.zip", zipOf("App/app.exe", "program"));
  await server.ctl(
    "console",
    "install",
    good,
    "--exe",
    "App/app.exe",
    "--name",
    markup,
    "--arguments",
    markup,
  );
  await server.ctl("console", "launch");
  await assert.rejects(
    server.ctl("console", "install", server.file("bad.zip", zipOf(`../${markup}`, ""))),
  );

  for (const name of ["Installs", "Installed apps", "Running apps"])
    await shows(group(page, name), markup);
  for (const part of [".facts", ".log"]) await shows(page.locator(part), markup);
  assert.equal(await page.locator("marquee").count(), 0);
  await page.getByRole("link", { name: "Fleet" }).click();
  await shows(card(page, 1), markup);
});

test("a pod without site management says so", async (t) => {
  const { page } = await start(t, "-nomanage");
  await shows(panel(page, "Launcher"), "-nomanage");
});
