// The live page's button that saves a trace.

import { post, stream } from "../core/connect.js";
import { fromBase64 } from "../core/format.js";
import { pathOf } from "../core/names.js";
import { SOURCE } from "../core/source.js";
import { commandButton, reported } from "../ui/commands.js";
import { download } from "../ui/overlays.js";

async function fetchTrace() {
  if (SOURCE === "lab")
    return [await (await post("lab/SaveTrace", "application/json", "{}")).blob()];
  /** @type {AsyncGenerator<{data: string}>} */
  const chunks = stream(pathOf(0, "TraceService/SaveTrace"), {}, new AbortController().signal);
  const parts = [];
  for await (const { data } of chunks) parts.push(fromBase64(data));
  return parts;
}

async function save() {
  download(await fetchTrace(), `trace-${new Date().toISOString().replace(/[-:]|\..*/gu, "")}.zip`);
}

export function saveTraceButton() {
  return commandButton("Save Trace", () => reported(save()), { icon: "save", kind: "quiet" });
}
