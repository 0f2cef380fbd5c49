// For the benchmark: prints the milliseconds until a trace's page is drawn, and its heap in MiB.

import { launchBrowser } from "./support/browser.js";

const browser = await launchBrowser(["--enable-precise-memory-info"]);
try {
  const page = await browser.newPage();
  await page.goto(process.argv[2]);
  const figures = await page.waitForFunction(
    () =>
      [".bar", ".card", ".log li"].every((part) => document.querySelector(part)) && [
        performance.now(),
        performance.memory.usedJSHeapSize / 2 ** 20,
      ],
  );
  console.log(JSON.stringify(await figures.jsonValue()));
} finally {
  await browser.close();
}
