// The console's side of a trace: what its command printed, and what its adapter logged.

import { timeOfDay } from "../core/format.js";
import { panel, segmented } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { messageOf } from "../ui/overlays.js";

/** @import { Logs, Trace } from "../core/trace.js" */

const TITLE = "The console's side";
const TABS = { output: "Command output", log: "Adapter and server log" };

/** @param {Logs["serverLog"][number]} line */
function logRow({ time, text }) {
  return h("li", {}, h("time", {}, time === null ? "" : timeOfDay(time)), h("span", "text", text));
}

/** @param {Trace} trace @param {() => void} redraw */
export function logsPanel(trace, redraw) {
  const scrollable = (/** @type {string} */ kind, /** @type {string} */ name) => ({
    class: `scroll ${kind}`,
    tabindex: "0",
    role: "group",
    "aria-label": name,
  });
  const output = h("pre", scrollable("output", TABS.output));
  const log = h("ol", scrollable("log server-log", TABS.log));
  /** The log's lines, newest first as in the protocol log. @type {Logs["serverLog"]} */
  let lines = [];
  let shownTime = NaN;
  let mustScrollOutput = false;

  /** @param {string} tab */
  function showTab(tab) {
    tabs.update(tab);
    output.hidden = tab !== "output";
    log.hidden = tab !== "log";
    shownTime = NaN;
    redraw();
  }
  const tabs = segmented("Text shown", TABS, showTab);

  /** @param {Logs} logs */
  function show(logs) {
    output.textContent = logs.output || "The trace has no output of a command.";
    mustScrollOutput = true;
    lines = logs.serverLog.toReversed();
    fill(log, lines.length === 0 && logRow({ time: null, text: "Nothing was logged." }));
    for (const line of lines) log.append(logRow(line));
    showTab(logs.output ? "output" : "log");
  }
  trace.getLogs().then(show, (error) => show({ output: messageOf(error), serverLog: [] }));

  /** Marks the last line up to the trace's moment. */
  function markMoment() {
    const index = lines.findIndex(({ time }) => time !== null && time <= shownTime);
    log.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const row = log.children[index];
    row?.setAttribute("aria-current", "true");
    const frame = log.getBoundingClientRect();
    const top = (row ?? log.lastElementChild)?.getBoundingClientRect().top ?? 0;
    log.scrollTop += top - frame.top - frame.height / 2;
  }

  return {
    element: panel(TITLE, [tabs.element], h("div", "content", output, log)),
    update() {
      // A failure is told at the end of the output.
      if (mustScrollOutput) output.scrollTop = output.scrollHeight;
      mustScrollOutput = false;
      if (log.hidden || shownTime === trace.moment.time) return;
      shownTime = trace.moment.time;
      markMoment();
    },
  };
}
