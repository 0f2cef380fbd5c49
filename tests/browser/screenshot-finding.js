// Remakes the tutorial's picture of a finding. Its argument is the trace of the tutorial's step 5.

import { launchBrowser, openPage } from "./support/browser.js";
import { showTrace } from "./support/server.js";

const cleanups = [];
const run = { after: (cleanup) => cleanups.unshift(cleanup) };
try {
  const browser = await launchBrowser();
  run.after(() => browser.close());
  const page = await openPage(run, browser, await showTrace(run, process.argv[2]), {
    viewport: { width: 1280, height: 1000 },
  });
  await page.getByText("does not go back to polling").first().waitFor();
  await page.screenshot({
    path: new URL("../../docs/images/finding.png", import.meta.url).pathname,
  });
} finally {
  for (const cleanup of cleanups) await cleanup();
}
