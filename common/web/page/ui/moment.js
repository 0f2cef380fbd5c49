// Takes the user to the log of a moment.

import { Trace } from "../core/trace.js";

/** @import { Source } from "../types.js" */

/** A time that has been through JSON may fall this far short of its event. */
const ROUNDING_MS = 0.001;

/**
 * @param {Source} fleet
 * @param {number} pod
 * @param {{time: number, cursor?: string}} moment Only a trace can do without the cursor.
 */
export function showMoment(fleet, pod, { time, cursor }) {
  if (!(fleet instanceof Trace)) {
    const hash = `#/pods/${pod}/log/${cursor}`;
    // The user may have moved the log since it was opened there.
    if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
    location.hash = hash;
    return;
  }
  fleet.goTo(cursor ? { cursor } : { time: time + ROUNDING_MS });
  // Every other view of a trace has the log.
  if (location.hash.startsWith("#/missions")) location.hash = `#/pods/${pod}`;
}
