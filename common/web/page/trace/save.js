// The live page's buttons that save a trace.

import { post, stream } from "../core/connect.js";
import { capitalized, fromBase64 } from "../core/format.js";
import { pathOf, serverCalled } from "../core/names.js";
import { SOURCE } from "../core/source.js";
import { commandButton, reported } from "../ui/commands.js";
import { download, toast } from "../ui/overlays.js";

/** @import { Mission } from "../types.js" */
/** @typedef {{parts: BlobPart[], warnings: string[]}} Saved The file, and what it lacks. */

/** @param {number} server @param {number} mission @returns {Promise<Saved>} */
async function fetchFromLab(server, mission) {
  const request = JSON.stringify({ server, mission });
  const response = await post("lab/SaveTrace", "application/json", request);
  const lines = new TextDecoder().decode(fromBase64(response.headers.get("vpod-warnings") ?? ""));
  return { parts: [await response.blob()], warnings: lines.split("\n").filter(Boolean) };
}

/** @param {number} mission */
async function fetchFromServer(mission) {
  const path = pathOf(0, "TraceService/SaveTrace");
  /** @type {AsyncGenerator<{data: string, warnings: string[]}>} */
  const chunks = stream(path, { mission }, new AbortController().signal);
  /** @type {Saved} */
  const saved = { parts: [], warnings: [] };
  for await (const { data, warnings } of chunks) {
    saved.parts.push(fromBase64(data));
    saved.warnings.push(...warnings);
  }
  return saved;
}

/** Saves one mission, or else all that the servers have. @param {Mission} [mission] */
async function save(mission) {
  const number = mission?.number ?? 0;
  const { parts, warnings } = await (SOURCE === "lab"
    ? fetchFromLab(serverCalled(mission?.server ?? ""), number)
    : fetchFromServer(number));
  const stamp = new Date().toISOString().replace(/[-:]|\..*/gu, "");
  download(parts, `${mission ? `mission-${number}` : "trace"}-${stamp}.zip`);
  if (warnings.length > 0) {
    toast(`Saved, but not whole. ${warnings.map(capitalized).join(". ")}.`, "failed");
  }
}

export function saveTraceButton() {
  return commandButton("Save Trace", () => reported(save()), { icon: "save", kind: "quiet" });
}

/** @param {Mission} mission */
export function saveMissionButton(mission) {
  return commandButton("Save Mission as Trace", () => reported(save(mission)), { icon: "save" });
}
