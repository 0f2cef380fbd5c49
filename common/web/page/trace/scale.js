// The stretch of a trace that the timeline shows, and the moment in it.

import { timeOfDay } from "../core/format.js";
import { podName } from "../core/names.js";
import { button, enable } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";

/** @import { Trace } from "../core/trace.js" */
/** @import { Scale } from "../fleet/timeline.js" */

const ZOOM = 3;
const SLIDER_STEPS = 1000;
/** A drag of fewer pixels than this counts as a click. */
const DRAG_PX = 6;

/**
 * Builds the layer over the lanes, on which a click chooses a moment and a drag zooms.
 * @param {Trace} trace
 */
function overlay(trace) {
  const [line, band] = [h("div", "moment"), h("div", { class: "band", hidden: "" })];
  const element = h("div", "overlay", band, line);
  /** @type {number | undefined} */
  let pressedAt;
  /** @param {number} x */
  const shareAt = (x) => {
    const { left, width } = element.getBoundingClientRect();
    return Math.min(1, Math.max(0, (x - left) / width));
  };
  /** @param {number} x */
  const timeAt = (x) => trace.range.from + shareAt(x) * (trace.range.to - trace.range.from);
  element.addEventListener("pointerdown", ({ clientX, pointerId }) => {
    pressedAt = clientX;
    element.setPointerCapture(pointerId);
  });
  element.addEventListener("pointermove", ({ clientX }) => {
    if (pressedAt === undefined) return;
    band.hidden = false;
    band.style.left = `${shareAt(Math.min(pressedAt, clientX)) * 100}%`;
    band.style.right = `${100 - shareAt(Math.max(pressedAt, clientX)) * 100}%`;
  });
  element.addEventListener("pointerup", ({ clientX }) => {
    if (pressedAt === undefined) return;
    const [first, last] = [timeAt(pressedAt), timeAt(clientX)];
    if (Math.abs(clientX - pressedAt) < DRAG_PX) trace.goTo({ time: last });
    else trace.showRange((first + last) / 2, Math.abs(last - first));
  });
  element.addEventListener("lostpointercapture", () => {
    pressedAt = undefined;
    band.hidden = true;
  });
  return { element, line };
}

/** @param {Trace} trace @returns {Scale} */
export function traceScale(trace) {
  const { startTime, endTime, eventCount } = trace.overview;
  const length = () => trace.range.to - trace.range.from;
  /** @param {number} factor */
  const zoom = (factor) => trace.showRange(trace.moment.time, length() * factor);
  /** @param {number} by */
  const step = (by) => trace.goTo({ count: trace.moment.count + by });
  /** @param {number} time @param {number} digits */
  const sinceStart = (time, digits) => `${((time - startTime) / 1000).toFixed(digits)} s`;

  const zoomIn = button("Zoom In", () => zoom(1 / ZOOM));
  const zoomOut = button("Zoom Out", () => zoom(ZOOM));
  const whole = button("Whole Run", () => zoom(Infinity));
  const previous = button("", () => step(-1), { icon: "previous", name: "Previous event" });
  const next = button("", () => step(1), { icon: "next", name: "Next event" });
  const slider = h("input", { type: "range", max: `${SLIDER_STEPS}`, "aria-label": "Moment" });
  slider.addEventListener("input", () =>
    trace.goTo({ time: trace.range.from + (slider.valueAsNumber / SLIDER_STEPS) * length() }),
  );
  const [when, what] = [h("b"), h("span", "hint")];
  const readout = h("p", { class: "readout", role: "status", "aria-label": "Moment" }, when, what);
  const cover = overlay(trace);
  let shown = "";

  return {
    tools: [h("div", "joined", zoomIn, zoomOut, whole)],
    overlay: cover.element,
    footer: h("div", "stepper", h("div", "joined", previous, next), slider, readout),
    update() {
      const { time, count, event } = trace.moment;
      const share = (time - trace.range.from) / length();
      cover.line.style.left = `${share * 100}%`;
      cover.line.hidden = !(share > -0.001 && share < 1.001);
      if (shown !== (shown = `${share}`)) slider.valueAsNumber = share * SLIDER_STEPS || 0;
      setText(when, `${sinceStart(time, 3)} · ${timeOfDay(time)}`);
      slider.ariaValueText = when.textContent;
      setText(
        what,
        event ? `after ${podName(event.pod)}: ${event.text}` : "before the first event",
      );
      enable(previous, count > 0);
      enable(next, count < eventCount);
      for (const each of [zoomOut, whole]) enable(each, length() < endTime - startTime - 0.01);
      return trace.range;
    },
    label(share) {
      const digits = Math.ceil(-Math.log10(length() / 1000 / 20));
      return sinceStart(trace.range.from + share * length(), Math.min(6, Math.max(0, digits)));
    },
    marksOf: (pod) => trace.marks.get(pod) ?? [],
  };
}
