// The marks on one lane of the timeline.

import { timeOfDay } from "../core/format.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Mark } from "../core/marks.js" */
/** @import { Range } from "./timeline.js" */
/**
 * @typedef {object} Pin
 * @property {Mark} mark
 * @property {number} index The index of its time in the mark.
 * @property {number} at Its position, from 0 at the left to 1 at the right.
 * @property {boolean} isFrequent It is drawn as a thin stripe, which leaves the lane in sight.
 */

const STRETCHES_IN_A_LANE = 60;
/** A mark with more times than this is frequent, unless it is a mistake of the console. */
const MAX_RARE_TIMES = 8;

export const MARK_ICONS = {
  rule: "alert",
  mistake: "alert",
  fault: "fault",
  unexpected: "question",
  gap: "gap",
};
export const MARK_HEADINGS = {
  rule: "Rule broken",
  mistake: "Mistake",
  fault: "Fault fired",
  unexpected: "Unexpected",
  gap: "Gap",
};

/**
 * Returns at most one pin of each kind, and one stripe, for each stretch of the lane. Of the marks
 * in a stretch, the rarest gets the pin.
 * @param {Mark[]} marks
 * @param {Range} range
 */
export function pinsOf(marks, { from, to }) {
  const stretchMs = (to - from) / STRETCHES_IN_A_LANE;
  const isInRange = (/** @type {number} */ time) => time >= from && time <= to;
  /** @type {Map<string, Pin>} */
  const pins = new Map();
  for (const mark of marks.toSorted((a, b) => a.times.length - b.times.length)) {
    const isMistake = mark.kind === "rule" || mark.kind === "mistake";
    const isFrequent = !isMistake && mark.times.filter(isInRange).length > MAX_RARE_TIMES;
    mark.times.forEach((time, index) => {
      // A live page's idea of now may be a moment behind the newest event.
      if (time < from || time > to + stretchMs) return;
      const key = `${isFrequent || mark.kind} ${Math.floor(time / stretchMs)}`;
      const at = Math.min(1, (time - from) / (to - from));
      if (!pins.has(key)) pins.set(key, { mark, index, at, isFrequent });
    });
  }
  return [...pins.values()];
}

/** @param {Pin} pin */
export function pinKey({ mark, index, isFrequent }) {
  return `${mark.kind} ${mark.title} ${mark.times[index]} ${isFrequent}`;
}

/** @param {Pin} first @param {(moment: {time: number, cursor?: string}) => void} show */
export function pinPart({ mark, index, isFrequent }, show) {
  const moment = { time: mark.times[index], cursor: mark.cursors.at(index) };
  const title = `${MARK_HEADINGS[mark.kind]}: ${mark.title}, at ${timeOfDay(moment.time)}`;
  const attributes = { "data-mark": mark.kind, title };
  const element = isFrequent
    ? h("span", { class: "stripe", ...attributes })
    : h(
        "button",
        { class: "pin", "aria-label": title, ...attributes },
        icon(MARK_ICONS[mark.kind]),
      );
  if (!isFrequent) element.addEventListener("click", () => show(moment));
  return {
    element,
    update: (/** @type {Pin} */ { at }) => element.style.setProperty("--at", String(at)),
  };
}
