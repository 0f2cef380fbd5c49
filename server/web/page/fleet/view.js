// The fleet: filters, commands for a selection, the timeline and the cards.

import { call } from "../core/connect.js";
import { count } from "../core/format.js";
import { PHASES, phaseOf, troubles } from "../core/phases.js";
import { powerButtons, reported, send } from "../ui/commands.js";
import { button, checkbox, enable, searchBox } from "../ui/controls.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { openFaultForm } from "../ui/fault-form.js";
import { icon } from "../ui/icons.js";
import { podCard } from "./card.js";
import { cardGrid } from "./grid.js";
import { timeline } from "./timeline.js";

/** @import { Fleet } from "../core/fleet.js" */
/** @import { Pod } from "../types.js" */
/** @typedef {{id: string, name: string, test: (pod: Pod) => boolean}} Filter */

/** @type {Filter[]} */
const FILTERS = [
  { id: "alert", name: "Needs attention", test: (pod) => troubles(pod).length > 0 },
  ...PHASES.map((phase) => ({
    ...phase,
    test: (/** @type {Pod} */ pod) => phaseOf(pod) === phase,
  })),
];

/** @param {Pod} pod @param {string} wanted In lower case. */
function isFound(pod, wanted) {
  if (/^\d{1,3}$/u.test(wanted)) return pod.number === Number(wanted);
  const { requestId, network } = pod.provisioning ?? {};
  const names = [`pod ${pod.number}`, pod.address, requestId, network?.name, pod.leaseHolder];
  return names.some((name) => name?.toLowerCase().includes(wanted));
}

/** @param {Fleet} fleet @param {() => void} redraw */
export function fleetView(fleet, redraw) {
  /** @type {Set<number>} */
  const selected = new Set();
  /** @type {Filter | undefined} */
  let filter;
  /** The pods that the filters let through. Commands reach no others. @type {Pod[]} */
  let shown = [];

  const chosen = () => shown.filter((pod) => selected.has(pod.number));
  const numbers = () => chosen().map((pod) => pod.number);
  /** @param {number[]} pods @param {boolean} on */
  const select = (pods, on) => {
    for (const pod of pods) selected[on ? "add" : "delete"](pod);
    update();
  };

  const total = h("span", "subtitle");
  const search = searchBox("Number, address or request ID", redraw);
  const add = button("Add Pod", () => reported(call("FleetService/AddPods", {})), { icon: "add" });
  const chips = keyedList(
    h("div", { class: "chips", role: "group", "aria-label": "Filter by state" }),
    (/** @type {{filter: Filter, size: number}} */ item) => item.filter,
    (item) => filterChip(item.filter),
  );

  const all = checkbox("Select all", (on) =>
    select(
      shown.map((pod) => pod.number),
      on,
    ),
  );
  const tally = h("span", "tally");
  const power = powerButtons();
  const extras = [
    button("Add Fault", () => openFaultForm(numbers()), { icon: "fault" }),
    button("Clear Faults", () => send("FaultService/ClearFaults", numbers())),
    button("Restore", () => send("FleetService/Restore", numbers())),
  ];
  const toolbar = h(
    "div",
    { class: "toolbar", role: "group", "aria-label": "Selected pods" },
    all.element,
    tally,
    power.element,
    h("div", "joined", ...extras),
  );

  const lanes = timeline(fleet, redraw);
  const cardFor = (/** @type {Pod} */ { number }) =>
    podCard(
      number,
      () => selected.has(number),
      (on) => select([number], on),
    );
  const cards = cardGrid(cardFor, redraw);
  const empty = h("p", "empty");

  /** @param {Filter} own */
  function filterChip(own) {
    const size = h("b");
    const toggle = () => {
      filter = filter === own ? undefined : own;
      redraw();
    };
    const element = button("", toggle, { kind: "chip" });
    element.dataset.phase = own.id;
    element.append(icon(own.id), own.name, " ", size);
    return {
      element,
      update(/** @type {{size: number}} */ item) {
        setText(size, item.size.toLocaleString("en"));
        element.ariaPressed = String(filter === own);
      },
    };
  }

  function update() {
    const pods = fleet.inOrder();
    const wanted = search.value.trim().toLowerCase();
    shown = pods.filter((pod) => (filter?.test(pod) ?? true) && (!wanted || isFound(pod, wanted)));
    const part = shown.length < pods.length ? `${shown.length.toLocaleString("en")} of ` : "";
    setText(total, part + count(pods.length, "pod"));
    const sizes = FILTERS.map((own) => ({ filter: own, size: pods.filter(own.test).length }));
    chips.update(sizes.filter((item) => item.size > 0 || item.filter === filter));

    const targets = chosen();
    all.input.checked = targets.length > 0 && targets.length === shown.length;
    all.input.indeterminate = targets.length > 0 && targets.length < shown.length;
    setText(tally, targets.length ? `${targets.length.toLocaleString("en")} selected` : "");
    power.update(targets);
    for (const extra of extras) enable(extra, targets.length > 0);

    lanes.update(shown);
    cards.update(shown);
    empty.hidden = shown.length > 0;
    setText(empty, pods.length ? "No pod matches." : "This server has no pods. Add one to begin.");
  }

  const heading = h("div", "heading", h("h1", {}, "Fleet"), total, chips.element, search, add);
  const parts = [heading, lanes.element, toolbar, cards.element, empty];
  return { element: h("div", "view", ...parts), update };
}
