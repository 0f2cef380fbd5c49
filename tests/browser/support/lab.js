// Several servers behind one `vpodctl display`.

import { servePage, startServer } from "./server.js";

/** Starts a server of two pods for each name. The second has a token, which the page never learns. */
export async function startLab(t, names = ["bay1", "bay2"]) {
  const token = "s".repeat(40);
  const bays = [await startServer(t, ["--pods=2"]), await startServer(t, ["--pods=2"], { token })];
  bays[0].file("second.token", token);
  const text = `[servers]
    ${names[0]}.address = "${bays[0].listen}"
    ${names[1]} = { address = "${bays[1].listen}", token-file = "second.token" }`;
  const file = bays[0].file("lab.toml", text);
  return { bays, file, url: await servePage(t, ["display", "--lab", file]) };
}
