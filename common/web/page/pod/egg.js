// The last egg, one field a line under its summary.

import { CallError } from "../core/connect.js";
import { byteSize, count, fromBase64 } from "../core/format.js";
import { shortName } from "../core/names.js";
import { commandButton, send } from "../ui/commands.js";
import { button, enable, panel } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { copy, download, messageOf } from "../ui/overlays.js";

/** @import { Egg, Part, Pod } from "../types.js" */
/** @import { Context } from "./view.js" */

/** An egg can be 4 MiB, which no browser lays out quickly. Copy and Save take all of it. */
const LINES_AT_ONCE = 1000;
const LONGEST_LINE = 500;
const RETRY_MS = 1000;
const NO_EGG = "No egg yet. It appears when a console loads a mission.";

/** @param {string} whole */
function eggLine(whole) {
  const line = whole.length > LONGEST_LINE ? `${whole.slice(0, LONGEST_LINE)}…` : whole;
  if (line.trimStart().startsWith("[")) return h("div", "section", line);
  const valueStart = line.indexOf("=") + 1;
  return h("div", {}, h("span", "key", line.slice(0, valueStart)), line.slice(valueStart));
}

/** @param {NonNullable<Egg["summary"]>} summary */
function summaryLine({ adventure, map, scenario, pilotCount, sizeBytes }) {
  const parts = [adventure, map, scenario, count(pilotCount, "pilot"), byteSize(sizeBytes)];
  return h(
    "p",
    "summary",
    ...parts.filter(Boolean).map((part) => h("span", {}, part.slice(0, LONGEST_LINE))),
  );
}

/** @param {Egg} egg */
function eggText({ lines }) {
  const text = h("div", {
    class: "egg scroll",
    tabindex: "0",
    role: "group",
    "aria-label": "Fields",
  });
  const more = button("Show More", showMore);
  const rest = h("p", "rest");
  let shown = 0;
  function showMore() {
    text.append(...lines.slice(shown, (shown += LINES_AT_ONCE)).map(eggLine));
    fill(
      rest,
      h("span", "hint", `${shown.toLocaleString("en")} of ${count(lines.length, "line")}`),
      more,
    );
    rest.hidden = shown >= lines.length;
  }
  showMore();
  return [text, rest];
}

/** @param {Context} context @returns {Part<Pod>} */
export function eggPanel({ fleet, number, redraw, signal }) {
  /** @type {Egg | undefined} */
  let egg;
  let stale = true;
  let loading = false;
  const fileName = `pod-${shortName(number).replace("/", "-")}.egg`;
  const tools = [
    button("Copy", () => egg && copy(egg.lines.join("\n"), "egg"), { icon: "copy", kind: "quiet" }),
    button("Save", () => egg && download([fromBase64(egg.data)], fileName), {
      icon: "save",
      kind: "quiet",
    }),
    commandButton("Clear", () => send("EggService/ClearEgg", [number]), {
      icon: "clear",
      kind: "quiet",
    }),
  ];
  const content = h("div", "content");

  /** @param {Egg | undefined} next @param {string} [instead] */
  function show(next, instead = "") {
    // An unchanged egg is not redrawn, so that it keeps its scroll position and its shown lines.
    if (next && next.data === egg?.data) return;
    egg = next;
    for (const tool of tools) enable(tool, egg !== undefined);
    const warnings = egg?.warning ? [h("p", "hint", `Warning: ${egg.warning}.`)] : [];
    if (egg?.summary) fill(content, summaryLine(egg.summary), ...warnings, ...eggText(egg));
    else fill(content, h("p", "empty", instead));
  }

  function retry() {
    stale = true;
    redraw();
  }

  async function load() {
    loading = true;
    try {
      show(await fleet.getEgg(number, signal));
    } catch (error) {
      const code = error instanceof CallError ? error.code : "";
      const absent = code === "not_found";
      show(undefined, absent ? NO_EGG : messageOf(error));
      if (!absent && code !== "data_loss" && !signal.aborted) setTimeout(retry, RETRY_MS);
    }
    loading = false;
    redraw();
  }

  fleet.listen(
    {
      jumped: () => (stale = true),
      events: (events) =>
        (stale ||= events.some((event) => event.pod === number && (event.egg ?? event.fleet))),
    },
    signal,
  );
  show(undefined);
  return {
    element: panel("Egg", tools, content),
    update(pod) {
      if (!stale || loading) return;
      stale = false;
      if (pod.egg) load();
      else show(undefined, NO_EGG);
    },
  };
}
