// The live page's button that saves a trace.

import { stream } from "../core/connect.js";
import { fromBase64 } from "../core/format.js";
import { commandButton, reported } from "../ui/commands.js";
import { download } from "../ui/overlays.js";

async function save() {
  /** @type {AsyncGenerator<{data: string}>} */
  const chunks = stream("TraceService/SaveTrace", {}, new AbortController().signal);
  const parts = [];
  for await (const { data } of chunks) parts.push(fromBase64(data));
  download(parts, `trace-${new Date().toISOString().replace(/[-:]|\..*/gu, "")}.zip`);
}

export function saveTraceButton() {
  return commandButton("Save Trace", () => reported(save()), { icon: "save", kind: "quiet" });
}
