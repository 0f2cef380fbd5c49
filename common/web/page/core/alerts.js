// Groups the alerts that the server gives each pod. The page adds no judgement of its own.

import { timeOf } from "./format.js";
import { serverOf } from "./names.js";

/** @import { Alert, Pod } from "../types.js" */
/**
 * @typedef {object} AlertGroup The alerts that say the same of any number of pods.
 * @property {string} key
 * @property {number[]} pods
 * @property {Alert} latest
 * @property {number} latestPod
 * @property {number} count The most times that it has happened on one pod.
 */

/** @typedef {"console" | "fault" | "other"} Cause */
/** @type {Cause[]} */
const CAUSES = ["console", "fault", "other"];

/** @param {Alert} alert @returns {Cause} */
export function causeOf({ cause }) {
  return CAUSES.find((name) => cause === `CAUSE_${name.toUpperCase()}`) ?? "other";
}

/**
 * Whether `alert` stands for its group better than `other`: the first sign of a breach does, and
 * otherwise the latest mistake.
 * @param {Alert} alert
 * @param {Alert} other
 */
function isMoreTelling(alert, other) {
  const difference = timeOf(alert.time) - timeOf(other.time);
  return alert.mission === 0 ? difference > 0 : difference < 0;
}

/** Returns the groups, with the console's mistakes first. @param {Pod[]} pods */
export function groupAlerts(pods) {
  /** @type {Map<string, AlertGroup>} */
  const groups = new Map();
  for (const { number, alerts } of pods) {
    for (const alert of alerts) {
      // A story is about one mission, and names pods by their numbers on one server.
      const key = `${alert.cause} ${alert.title} ${serverOf(number)} ${alert.mission}`;
      const group = groups.get(key) ?? {
        key,
        pods: [],
        latest: alert,
        latestPod: number,
        count: 0,
      };
      groups.set(key, group);
      group.pods.push(number);
      group.count = Math.max(group.count, alert.count);
      if (alert.count > 0 && isMoreTelling(alert, group.latest)) {
        group.latest = alert;
        group.latestPod = number;
      }
    }
  }
  const rank = (/** @type {AlertGroup} */ group) => CAUSES.indexOf(causeOf(group.latest));
  return [...groups.values()].sort((a, b) => rank(a) - rank(b));
}
