// The fleet: filters, commands for a selection, the timeline and the cards.

import { isLab } from "../core/names.js";
import { count } from "../core/format.js";
import { PHASES, phaseOf } from "../core/phases.js";
import { Trace } from "../core/trace.js";
import { logsPanel } from "../trace/logs.js";
import { traceScale } from "../trace/scale.js";
import { summaryPanel } from "../trace/summary.js";
import { alertsPanel } from "../ui/alerts.js";
import { commandButton, confirmedButton, powerButtons, send } from "../ui/commands.js";
import { button, checkbox, enable, searchBox } from "../ui/controls.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { openFaultForm } from "../ui/fault-form.js";
import { icon } from "../ui/icons.js";
import { logPanel } from "../ui/log.js";
import { podCard } from "./card.js";
import { addButton, cardGroups } from "./groups.js";
import { search } from "./search.js";
import { timeline } from "./timeline.js";
import { liveWindow } from "./window.js";

/** @import { Pod, Source } from "../types.js" */
/** @typedef {{id: string, name: string, test: (pod: Pod) => boolean}} Filter */

const SEARCH_TIP = "A number, an address, a request ID, a name or a lease holder";

/** @type {Filter[]} */
const FILTERS = [
  { id: "alert", name: "Needs attention", test: (pod) => pod.alerts.length > 0 },
  ...PHASES.map((phase) => ({
    ...phase,
    test: (/** @type {Pod} */ pod) => phaseOf(pod) === phase,
  })),
];

/** @param {Source} fleet @param {() => void} redraw */
export function fleetView(fleet, redraw) {
  /** @type {Set<number>} */
  const selected = new Set();
  /** @type {Filter | undefined} */
  let filter;
  /** The pods that the filters let through. Commands act only on these. @type {Pod[]} */
  let shown = [];

  const chosen = () => shown.filter((pod) => selected.has(pod.number));
  const numbers = () => chosen().map((pod) => pod.number);
  /** @param {number[]} pods @param {boolean} on */
  const select = (pods, on) => {
    for (const pod of pods) selected[on ? "add" : "delete"](pod);
    if (element.isConnected) update();
  };

  fleet.listen({ removed: (isGone) => select([...selected].filter(isGone), false) });

  const total = h("span", "subtitle");
  const query = searchBox("Find a pod", redraw, SEARCH_TIP);
  const add = addButton(0);
  const chips = keyedList(
    h("div", { class: "chips", role: "group", "aria-label": "Filter by state" }),
    (/** @type {{filter: Filter, size: number}} */ item) => item.filter,
    (item) => filterChip(item.filter),
  );

  const all = checkbox("Select all", (on) =>
    select(on ? shown.map((pod) => pod.number) : [...selected], on),
  );
  const tally = h("span", "tally");
  const power = powerButtons();
  const extras = [
    commandButton("Add Fault", () => openFaultForm(numbers()), { icon: "fault" }),
    commandButton("Clear Faults", () => send("FaultService/ClearFaults", numbers())),
    confirmedButton("Restore", numbers),
    confirmedButton("Remove", numbers),
  ];
  const toolbar = h(
    "div",
    { class: "toolbar commands", role: "group", "aria-label": "Selected pods" },
    all.element,
    tally,
    power.element,
    h("div", "joined", ...extras),
  );

  const trace = fleet instanceof Trace ? fleet : undefined;
  const scale = fleet instanceof Trace ? traceScale(fleet) : liveWindow(fleet, redraw);
  const lanes = timeline(fleet, scale, redraw);
  // A trace has the summary of its whole run in the place of the alerts.
  const alerts = trace ? undefined : alertsPanel(fleet, false);
  const logs = trace?.overview.hasLogs ? logsPanel(trace, redraw) : undefined;
  const log = trace && logPanel({ fleet, number: 0, redraw, signal: new AbortController().signal });
  const cardFor = (/** @type {Pod} */ { number }) =>
    podCard(
      number,
      () => selected.has(number),
      (on) => select([number], on),
    );
  const cards = cardGroups(fleet, cardFor, redraw);
  const empty = h("p", "empty");

  function whyNoPods() {
    if (trace) return "There is no pod at this moment.";
    const silent = fleet.servers.filter(({ problem }) => problem);
    if (silent.length === 0) return "There are no pods. Add one to begin.";
    const causes = silent.map(({ name, problem }) => `${name}: ${problem}`).join("; ");
    return `${silent.length < fleet.servers.length ? "Not every" : "No"} server answers. ${causes}`;
  }

  /** @param {Filter} option */
  function filterChip(option) {
    const size = h("b");
    const toggle = () => {
      filter = filter === option ? undefined : option;
      redraw();
    };
    const element = button("", toggle, { kind: "chip" });
    element.dataset.phase = option.id;
    element.append(icon(option.id), option.name, " ", size);
    return {
      element,
      update(/** @type {{size: number}} */ item) {
        setText(size, item.size.toLocaleString("en"));
        element.ariaPressed = String(filter === option);
      },
    };
  }

  function update() {
    const pods = fleet.inOrder();
    shown = search(pods, query.value).filter((pod) => filter?.test(pod) ?? true);
    const part = shown.length < pods.length ? `${shown.length.toLocaleString("en")} of ` : "";
    setText(total, part + count(pods.length, "pod"));
    const sizes = FILTERS.map((option) => ({
      filter: option,
      size: pods.filter(option.test).length,
    }));
    chips.update(sizes.filter((item) => item.size > 0 || item.filter === filter));

    const targets = chosen();
    all.input.checked = targets.length > 0 && targets.length === shown.length;
    all.input.indeterminate = targets.length > 0 && targets.length < shown.length;
    const hidden = selected.size - targets.length;
    const others = hidden ? `, and ${hidden.toLocaleString("en")} hidden and left alone` : "";
    setText(tally, selected.size ? `${targets.length.toLocaleString("en")} selected${others}` : "");
    power.update(targets);
    for (const extra of extras) enable(extra, targets.length > 0);

    const absent = (shown.length === pods.length && trace?.absent()) || [];
    lanes.update([...shown, ...absent].sort((a, b) => a.number - b.number));
    cards.update(shown);
    alerts?.update(pods);
    log?.update();
    logs?.update();
    add.hidden = isLab();
    empty.hidden = shown.length > 0;
    setText(empty, pods.length ? "No pod matches." : whyNoPods());
  }

  const heading = h("div", "heading", h("h1", {}, "Fleet"), total, chips.element, query, add);
  const element = h(
    "div",
    "view",
    heading,
    trace && summaryPanel(trace),
    alerts?.element,
    lanes.element,
    log && h("div", logs ? "viewers even" : "viewers alone", log.element, logs?.element),
    toolbar,
    cards.element,
    empty,
  );
  return { element, update };
}
