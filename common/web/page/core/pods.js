// What the views know of their pods, whether those are live or in a trace.

import { History } from "./history.js";

/** @import { Pod, PodEvent } from "../types.js" */
/** @typedef {"connecting" | "live" | "gone" | "locked" | "trace"} Link */
/**
 * @typedef {object} Listener
 * @property {() => void} [changed] Something to show is new.
 * @property {(events: PodEvent[]) => void} [events]
 * @property {() => void} [jumped] The pods are those of another moment, and events were skipped.
 * @property {(isGone: (pod: number) => boolean) => void} [removed] Pods were removed, and other
 *   pods may reuse their numbers.
 */

/** A stand-in for a pod that is not there at this moment, but has a lane. @param {number} number */
export function absentPod(number) {
  /** @type {Partial<Pod>} */
  const pod = { number, alerts: [] };
  return /** @type {Pod} */ (pod);
}

export class Pods {
  /** Each status is replaced whole, never changed. @type {Map<number, Pod>} */
  pods = new Map();
  history = new History();
  /** @type {Link} */
  link = "connecting";
  /** @type {Set<Listener>} */
  listeners = new Set();

  /** @param {Listener} listener @param {AbortSignal} [until] */
  listen(listener, until) {
    this.listeners.add(listener);
    until?.addEventListener("abort", () => this.listeners.delete(listener));
  }

  inOrder() {
    return [...this.pods.values()].sort((a, b) => a.number - b.number);
  }

  changed() {
    for (const listener of this.listeners) listener.changed?.();
  }

  jumped() {
    for (const listener of this.listeners) listener.jumped?.();
    this.changed();
  }
}
