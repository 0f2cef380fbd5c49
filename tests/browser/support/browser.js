// Chromium, and the page in it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./server.js";

export function onPath(name) {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, name));
  return paths.find(existsSync) ?? assert.fail(`${name} is not on PATH`);
}

/** `args` are further flags of Chromium. */
export function launchBrowser(args = []) {
  const executablePath = onPath("chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args] });
}

/** Opens a tab that fails the test `t` on an uncaught error or a breach of the content policy. */
export async function openPage(t, browser, url, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  });
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on(
    "console",
    (line) => /Security Policy|Trusted/.test(line.text()) && errors.push(line.text()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  return page;
}

const byRole = (role) => (within, name) => within.getByRole(role, { name, exact: true });

export const button = byRole("button");
export const checkbox = byRole("checkbox");
export const group = byRole("group");
export const panel = byRole("region");
export const card = (page, pod) => byRole("article")(page, `Pod ${pod}`);
export const cardNames = (page) => page.getByRole("article").getByRole("heading").allTextContents();
export const state = (page) => byRole("status")(page, "State");
export const connection = (page) => byRole("status")(page, "Connection");
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

/** Waits until the text is to be seen in a part of the page. */
export function shows(part, text) {
  return part.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Waits until a reading is as expected. */
export function becomes(read, expected) {
  return eventually(async () => assert.deepEqual(await read(), expected));
}

/** A headless tab is never hidden, so the page is only told that it is. */
export async function hideAndShow(page, meanwhile) {
  const tell = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  await page.evaluate(tell, true);
  await meanwhile?.();
  await page.evaluate(tell, false);
}
