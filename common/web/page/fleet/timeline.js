// Each pod's phases side by side. Only the lanes in sight exist, however large the fleet.

import { capitalized, count, timeOfDay } from "../core/format.js";
import { podName } from "../core/names.js";
import { phaseOf } from "../core/phases.js";
import { markCause } from "../ui/alerts.js";
import { panel, podLabel } from "../ui/controls.js";
import { h, keyedList, rebuilt, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { showMoment } from "../ui/moment.js";
import { pinKey, pinPart, pinsOf } from "./pins.js";

/** @import { Span } from "../core/history.js" */
/** @import { Mark } from "../core/marks.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Part, Pod, Source } from "../types.js" */
/** @import { Pin } from "./pins.js" */
/** @typedef {{from: number, to: number}} Range */
/**
 * @typedef {object} Scale The stretch of time that is shown, and its controls.
 * @property {Child[]} tools
 * @property {{element: HTMLElement, listenTo: (lanes: HTMLElement) => void}} [overlay] A layer over
 *   the lanes, which follows the pointer on them.
 * @property {HTMLElement} [footer]
 * @property {() => Range} update
 * @property {(share: number) => string} label Labels a position, from 0 at the left to 1 at the
 *   right.
 * @property {(pod: number) => Span[]} historyOf
 * @property {(pod: number) => Mark[]} marksOf
 */
/**
 * @typedef {{span: Span, from: number, to: number, size: number}} Bar One bar, which stands for
 *   `size` spans.
 */
/** @typedef {{pod: Pod, index: number, bars: Bar[], pins: Pin[]}} Lane */

const LANES_IN_SIGHT = 10;
const LANE_PX = 26;
const TICKS = 5;
/** Spans shorter than this part of a lane are drawn as one, once there are too many to draw. */
const THIN = 1 / 200;
const MOST_BARS = 200;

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

/** @param {Source} fleet @param {Lane} first @returns {Part<Lane>} */
function lane(fleet, { pod: { number } }) {
  const link = h("a", { href: `#/pods/${number}` }, podLabel(number), icon("alert"));
  const keyOf = (/** @type {Bar} */ { span, size }) => (size > 1 ? `${span.time} ${size}` : span);
  const bars = keyedList(h("div"), keyOf, bar);
  const pins = keyedList(h("div"), pinKey, (pin) =>
    pinPart(pin, (moment) => showMoment(fleet, number, moment)),
  );
  const attributes = { class: "lane", role: "group", "aria-label": podName(number) };
  const element = h("div", attributes, link, h("div", "track", bars.element, pins.element));
  return {
    element,
    update(current) {
      const { alerts } = current.pod;
      element.style.top = `${current.index * LANE_PX}px`;
      markCause(element, alerts);
      link.title = [podName(number), ...alerts.map(({ title }) => capitalized(title))].join("\n");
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

/** @param {Source} fleet @param {Scale} scale @param {() => void} redraw @returns {Part<Pod[]>} */
export function timeline(fleet, scale, redraw) {
  const hint = h("span", "hint");
  const lanes = keyedList(
    h("div"),
    (/** @type {Lane} */ { pod }) => pod.number,
    (first) => lane(fleet, first),
  );
  const surface = h("div", {}, lanes.element, scale.overlay?.element);
  scale.overlay?.listenTo(surface);
  const scroller = h("div", "lanes", surface);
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
      const inOrder = crowded ? unusualFirst(pods, scale, range) : pods;
      const first = Math.max(0, firstInSight - LANES_IN_SIGHT);
      const near = inOrder.slice(first, firstInSight + 2 * LANES_IN_SIGHT);
      lanes.update(
        near.map((pod, offset) => ({
          pod,
          index: first + offset,
          bars: barsOf(scale.historyOf(pod.number), range),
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
 * @param {Range} range
 */
function unusualFirst(pods, scale, range) {
  const hasPin = (/** @type {Pod} */ { number }) =>
    pinsOf(scale.marksOf(number), range).some((pin) => !pin.isFrequent);
  const groups = Map.groupBy(pods, (pod) => {
    if (pod.alerts.length > 0) return "alerts";
    return hasPin(pod) ? "pins" : phaseOf(pod);
  });
  const troubled = [groups.get("alerts") ?? [], groups.get("pins") ?? []];
  groups.delete("alerts");
  groups.delete("pins");
  return [...troubled, ...[...groups.values()].sort((a, b) => a.length - b.length)].flat();
}
