// The stretch of time that a live timeline shows, which ends now.

import { duration } from "../core/format.js";
import { segmented } from "../ui/controls.js";

/** @import { Fleet } from "../core/fleet.js" */
/** @import { Scale } from "./timeline.js" */

/** The labels of the time windows, by their length in seconds. */
const WINDOWS = { 10: "10 s", 30: "30 s", 60: "1 min", 600: "10 min", 3600: "1 h" };

/** @param {Fleet} fleet @param {() => void} redraw @returns {Scale} */
export function liveWindow(fleet, redraw) {
  let seconds = 30;
  const choice = segmented("Time shown", WINDOWS, (chosen) => {
    seconds = Number(chosen);
    redraw();
  });
  choice.update(String(seconds));
  return {
    tools: [choice.element],
    update: () => ({ from: fleet.now() - seconds * 1000, to: fleet.now() }),
    label: (share) => (share === 1 ? "now" : `${duration(seconds * (1 - share))} ago`),
    historyOf: (pod) => fleet.history.of(pod).entries,
    marksOf: (pod) => fleet.marks.of(pod),
  };
}
