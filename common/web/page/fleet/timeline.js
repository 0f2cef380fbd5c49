// Each pod's phases side by side. Only the lanes in sight exist, however large the fleet.

import { count, timeOfDay } from "../core/format.js";
import { podName } from "../core/names.js";
import { phaseOf, troubles } from "../core/phases.js";
import { panel } from "../ui/controls.js";
import { h, keyedList, rebuilt, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Span } from "../core/history.js" */
/** @import { Mark } from "../core/trace.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Part, Pod, Source } from "../types.js" */
/** @typedef {{from: number, to: number}} Range */
/**
 * @typedef {object} Scale The stretch of time that is shown, and its controls.
 * @property {Child[]} tools
 * @property {HTMLElement} [overlay] An element that lies over the lanes.
 * @property {HTMLElement} [footer]
 * @property {() => Range} update
 * @property {(share: number) => string} label Labels a position, from 0 at the left to 1 at the
 *   right.
 * @property {(pod: number) => Mark[]} marksOf
 */
/**
 * @typedef {{span: Span, from: number, to: number, size: number}} Bar One bar, which stands for
 *   `size` spans.
 */
/** @typedef {{mark: Mark, at: number}} Pin */
/** @typedef {{pod: Pod, index: number, bars: Bar[], pins: Pin[]}} Lane */

const LANES_IN_SIGHT = 10;
const LANE_PX = 26;
const TICKS = 5;
/** Spans shorter than this part of a lane are drawn as one, once there are too many to draw. */
const THIN = 1 / 200;
const MOST_BARS = 200;
const PINS_IN_A_LANE = 60;
export const MARK_ICONS = { rule: "alert", fault: "fault", unexpected: "aborting", gap: "gap" };

/** @param {Bar} first */
function bar({ span: { item, gap, time }, size }) {
  const spanPhase = gap ? { id: "gap", name: gap } : item;
  const phase = size > 1 || !spanPhase ? { id: "many", name: count(size, "change") } : spanPhase;
  const title = `${phase.name} from ${timeOfDay(time)}`;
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

/** @param {Pin} pin */
function pinElement({ mark: { kind, title }, at }) {
  const element = h("span", { class: "pin", "data-mark": kind, title }, icon(MARK_ICONS[kind]));
  element.style.setProperty("--at", String(at));
  return element;
}

/** @param {Lane} first @returns {Part<Lane>} */
function lane({ pod: { number } }) {
  const link = h("a", { href: `#/pods/${number}` }, podName(number), icon("alert"));
  const keyOf = (/** @type {Bar} */ { span, size }) => (size > 1 ? `${span.time} ${size}` : span);
  const bars = keyedList(h("div"), keyOf, bar);
  const pins = keyedList(
    h("div"),
    (/** @type {Pin} */ { mark, at }) => `${mark.kind} ${mark.title} ${at}`,
    (pin) => ({ element: pinElement(pin) }),
  );
  const attributes = { class: "lane", role: "group", "aria-label": podName(number) };
  const element = h("div", attributes, link, h("div", "track", bars.element, pins.element));
  return {
    element,
    update(current) {
      element.style.top = `${current.index * LANE_PX}px`;
      element.classList.toggle("troubled", troubles(current.pod).length > 0);
      link.title = troubles(current.pod).join("\n");
      bars.update(current.bars);
      pins.update(current.pins);
    },
  };
}

/** @param {Span[]} spans @param {Range} range */
function barsOf(spans, range) {
  const positionOf = (/** @type {number} */ time) =>
    Math.min(1, Math.max(0, (time - range.from) / (range.to - range.from)));
  /** @type {Bar[]} */
  const bars = [];
  spans.forEach((span, index) => {
    const [from, to] = [positionOf(span.time), positionOf(spans[index + 1]?.time ?? Infinity)];
    // A live pod's present phase may have begun a moment after the page's idea of now.
    const isPresent = index === spans.length - 1 && span.time < range.to + 1000;
    if (span.item !== null && (to > from || isPresent)) bars.push({ span, from, to, size: 1 });
  });
  if (bars.length <= MOST_BARS) return bars;
  /** @type {Bar[]} */
  const joined = [];
  const isThin = (/** @type {Bar} */ { span, from, to }) => !span.gap && to - from < THIN;
  for (const next of bars) {
    const last = joined.at(-1);
    if (last && isThin(next) && (last.size > 1 || isThin(last))) {
      [last.to, last.size] = [next.to, last.size + 1];
    } else joined.push(next);
  }
  return joined;
}

/**
 * Returns at most one pin of each kind for each stretch of the lane, so that pins do not pile up.
 * @param {Mark[]} marks
 * @param {Range} range
 */
function pinsOf(marks, { from, to }) {
  /** @type {Map<string, Pin>} */
  const pins = new Map();
  for (const mark of marks) {
    for (const time of mark.times) {
      const at = (time - from) / (to - from);
      const key = `${mark.kind} ${Math.floor(at * PINS_IN_A_LANE)}`;
      if (at >= 0 && at <= 1 && !pins.has(key)) pins.set(key, { mark, at });
    }
  }
  return [...pins.values()];
}

/** @param {Source} fleet @param {Scale} scale @param {() => void} redraw @returns {Part<Pod[]>} */
export function timeline(fleet, scale, redraw) {
  const hint = h("span", "hint");
  const lanes = keyedList(h("div"), (/** @type {Lane} */ { pod }) => pod.number, lane);
  const scroller = h("div", "lanes", h("div", {}, lanes.element, scale.overlay));
  scroller.style.maxHeight = `${LANES_IN_SIGHT * LANE_PX}px`;
  scroller.addEventListener("scroll", redraw);
  const axis = rebuilt(h("div", "axis"), (/** @type {string[]} */ labels) =>
    labels.map((label) => h("span", {}, label)),
  );
  const element = panel("Timeline", [hint, ...scale.tools], scroller, axis.element, scale.footer);

  return {
    element,
    update(pods) {
      const range = scale.update();
      const firstInSight = Math.floor(scroller.scrollTop / LANE_PX);
      const crowded = pods.length > LANES_IN_SIGHT;
      const inOrder = crowded ? unusualFirst(pods, scale) : pods;
      const first = Math.max(0, firstInSight - LANES_IN_SIGHT);
      const near = inOrder.slice(first, firstInSight + 2 * LANES_IN_SIGHT);
      lanes.update(
        near.map((pod, offset) => ({
          pod,
          index: first + offset,
          bars: barsOf(fleet.history.of(pod.number).entries, range),
          pins: pinsOf(scale.marksOf(pod.number), range),
        })),
      );
      lanes.element.style.height = `${pods.length * LANE_PX}px`;
      axis.update(Array.from({ length: TICKS + 1 }, (_, tick) => scale.label(tick / TICKS)));
      setText(hint, crowded ? "Pods in trouble or in a rare state come first" : "");
      element.hidden = pods.length === 0 && !scale.footer;
    },
  };
}

/**
 * Puts pods in trouble or in a rare state first, so that they are visible in a large fleet.
 * @param {Pod[]} pods
 * @param {Scale} scale
 */
function unusualFirst(pods, scale) {
  const groups = Map.groupBy(pods, (pod) =>
    scale.marksOf(pod.number).length + troubles(pod).length > 0 ? "troubled" : phaseOf(pod),
  );
  const troubled = groups.get("troubled") ?? [];
  groups.delete("troubled");
  return troubled.concat(...[...groups.values()].sort((a, b) => a.length - b.length));
}
