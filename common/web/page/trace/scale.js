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
 * Builds the layer that shows the moment over the lanes. On the lanes, a click chooses a moment and
 * a drag zooms. The layer itself takes no pointer, so that the tips and pins under it can be reached.
 * @param {Trace} trace
 */
function overlay(trace) {
  const line = h("div", "moment");
  const band = h("div", { class: "band", hidden: "" });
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

  /** @param {HTMLElement} lanes */
  function listenTo(lanes) {
    lanes.addEventListener("pointerdown", ({ clientX, pointerId, target }) => {
      if (target instanceof Element && target.closest("a, button")) return;
      pressedAt = clientX;
      lanes.setPointerCapture(pointerId);
    });
    lanes.addEventListener("pointermove", ({ clientX }) => {
      if (pressedAt === undefined) return;
      band.hidden = false;
      band.style.left = `${shareAt(Math.min(pressedAt, clientX)) * 100}%`;
      band.style.right = `${100 - shareAt(Math.max(pressedAt, clientX)) * 100}%`;
    });
    lanes.addEventListener("pointerup", ({ clientX }) => {
      if (pressedAt === undefined) return;
      const first = timeAt(pressedAt);
      const last = timeAt(clientX);
      if (Math.abs(clientX - pressedAt) < DRAG_PX) trace.goTo({ time: last });
      else trace.showRange((first + last) / 2, Math.abs(last - first));
    });
    lanes.addEventListener("lostpointercapture", () => {
      pressedAt = undefined;
      band.hidden = true;
    });
  }
  return { element, line, listenTo };
}

/**
 * @param {Trace} trace
 * @param {number} [pod] The pod whose events the buttons step through. By default, all pods'.
 * @returns {Scale}
 */
export function traceScale(trace, pod) {
  const { startTime, endTime, eventCount } = trace.overview;
  const length = () => trace.range.to - trace.range.from;
  /** @param {number} factor */
  const zoom = (factor) => {
    const { from, to } = trace.range;
    const { time } = trace.moment;
    const isMomentShown = time >= from - 0.01 && time <= to + 0.01;
    trace.showRange(isMomentShown ? time : (from + to) / 2, length() * factor);
  };
  /** @param {number} steps */
  const step = (steps) => trace.step({ steps, pod });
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

  return {
    tools: [h("div", "joined", zoomIn, zoomOut, whole)],
    overlay: cover,
    footer: h("div", "stepper", h("div", "joined", previous, next), slider, readout),
    update() {
      const { time, count, event } = trace.moment;
      const share = (time - trace.range.from) / length();
      cover.line.style.left = `${share * 100}%`;
      cover.line.hidden = !(share > -0.001 && share < 1.001);
      // While a key is held, the slider is ahead of the moment and must not be put back.
      if (!trace.isSeeking) slider.valueAsNumber = share * SLIDER_STEPS || 0;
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
    historyOf: (number) => trace.history.of(number).entries,
    marksOf: (number) => trace.marks.get(number) ?? [],
  };
}
