// One browser for a file of tests, and a server and a tab for each test.

import { after, before } from "node:test";
import { launchBrowser, openPage } from "./browser.js";
import { startServer } from "./server.js";

export function useBrowser(args) {
  let browser;
  before(async () => (browser = await launchBrowser(args)));
  after(() => browser.close());
  const open = (t, url, options) => openPage(t, browser, url, options);
  return {
    open,
    /** Starts a server with these flags, and opens its page. */
    async start(t, ...flags) {
      const server = await startServer(t, flags);
      return { server, page: await open(t, server.url) };
    },
  };
}
