// Each pod's phases side by side. Only the lanes in sight exist, however large the fleet.

import { serverNow } from "../core/connect.js";
import { duration, timeOfDay } from "../core/format.js";
import { troubles } from "../core/phases.js";
import { panel, segmented } from "../ui/controls.js";
import { h, keyedList, rebuilt, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Fleet } from "../core/fleet.js" */
/** @import { Span } from "../core/history.js" */
/** @import { Part, Pod } from "../types.js" */
/** @typedef {{span: Span, from: number, to: number}} Bar From 0 at the left to 1 at present. */
/** @typedef {{pod: Pod, index: number, bars: Bar[]}} Lane */

const LANES_IN_SIGHT = 10;
const LANE_PX = 26;
const TICKS = 5;
/** By their length in seconds. */
const WINDOWS = { 10: "10 s", 30: "30 s", 60: "1 min", 600: "10 min", 3600: "1 h" };

/** @param {Bar} first */
function bar({ span: { phase, since } }) {
  const title = `${phase.name} from ${timeOfDay(since)}`;
  const label = h("span", {}, icon(phase.id), h("span", {}, phase.name));
  const element = h("div", { class: "bar", "data-phase": phase.id, title }, label);
  return {
    element,
    update(/** @type {Bar} */ { from, to }) {
      element.style.left = `${from * 100}%`;
      element.style.width = `${(to - from) * 100}%`;
    },
  };
}

/** @param {Lane} first @returns {Part<Lane>} */
function lane({ pod: { number } }) {
  const link = h("a", { href: `#/pods/${number}` }, `Pod ${number}`, icon("alert"));
  const track = keyedList(h("div", "track"), (/** @type {Bar} */ { span }) => span, bar);
  const attributes = { class: "lane", role: "group", "aria-label": `Pod ${number}` };
  const element = h("div", attributes, link, track.element);
  return {
    element,
    update({ pod, index, bars }) {
      element.style.top = `${index * LANE_PX}px`;
      element.classList.toggle("troubled", troubles(pod).length > 0);
      link.title = troubles(pod).join("\n");
      track.update(bars);
    },
  };
}

/** @param {Span[]} spans @param {number} now @param {number} windowMs @returns {Bar[]} */
function barsOf(spans, now, windowMs) {
  const place = (/** @type {number} */ time) =>
    Math.min(1, Math.max(0, 1 - (now - time) / windowMs));
  return spans
    .map((span, index) => ({
      span,
      from: place(span.since),
      to: place(spans[index + 1]?.since ?? now),
    }))
    .filter(({ from, to }) => to > from || to === 1);
}

/** @param {number} seconds */
function axisLabels(seconds) {
  const ago = (/** @type {number} */ tick) => `${duration((seconds * (TICKS - tick)) / TICKS)} ago`;
  return [
    ...Array.from({ length: TICKS }, (_, tick) => h("span", {}, ago(tick))),
    h("span", {}, "now"),
  ];
}

/** @param {Fleet} fleet @param {() => void} redraw @returns {Part<Pod[]>} */
export function timeline(fleet, redraw) {
  let seconds = "30";
  let now = serverNow();
  const windows = segmented("Time shown", WINDOWS, (chosen) => {
    seconds = chosen;
    redraw();
  });
  windows.update(seconds);
  const hint = h("span", "hint");
  const lanes = keyedList(h("div"), (/** @type {Lane} */ { pod }) => pod.number, lane);
  const scroller = h("div", "lanes", lanes.element);
  scroller.style.maxHeight = `${LANES_IN_SIGHT * LANE_PX}px`;
  scroller.addEventListener("scroll", redraw);
  const axis = rebuilt(h("div", "axis"), axisLabels);
  const element = panel("Timeline", [hint, windows.element], scroller, axis.element);

  return {
    element,
    update(pods) {
      if (fleet.link === "live") now = serverNow();
      const firstInSight = Math.floor(scroller.scrollTop / LANE_PX);
      const crowded = pods.length > LANES_IN_SIGHT;
      const inOrder = crowded ? oddOnesFirst(pods, fleet) : pods;
      const first = Math.max(0, firstInSight - LANES_IN_SIGHT);
      const near = inOrder.slice(first, firstInSight + 2 * LANES_IN_SIGHT);
      const barsFor = (/** @type {Pod} */ pod) =>
        barsOf(fleet.history.of(pod.number), now, Number(seconds) * 1000);
      lanes.update(near.map((pod, offset) => ({ pod, index: first + offset, bars: barsFor(pod) })));
      lanes.element.style.height = `${pods.length * LANE_PX}px`;
      axis.update(Number(seconds));
      setText(hint, crowded ? "Pods in trouble or in a rare state come first" : "");
      element.hidden = pods.length === 0;
    },
  };
}

/** So that a straggler is in sight among a thousand. @param {Pod[]} pods @param {Fleet} fleet */
function oddOnesFirst(pods, fleet) {
  const groups = Map.groupBy(pods, (pod) =>
    troubles(pod).length > 0 ? "troubled" : fleet.history.of(pod.number).at(-1)?.phase,
  );
  const troubled = groups.get("troubled") ?? [];
  groups.delete("troubled");
  return troubled.concat(...[...groups.values()].sort((a, b) => a.length - b.length));
}
