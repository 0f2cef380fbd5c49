// The stretch of a live timeline that one mission covers.

import { timeOf } from "../core/format.js";
import { History, NO_HISTORY, PHASE_KINDS } from "../core/history.js";
import { Marks } from "../core/marks.js";
import { missionKey, podIdOf, podsOf, rangeOf } from "../core/missions.js";
import { serverOf } from "../core/names.js";

/** @import { Fleet } from "../core/fleet.js" */
/** @import { Scale } from "../fleet/timeline.js" */
/** @import { Mission } from "../types.js" */

const EVENTS_BEFORE_THE_EGG = 30;
const EVENTS_AFTER_THE_EGG = 200;

/** The page keeps only each pod's latest states, so an older mission's come from the server. */
class PastMission {
  history = new History();
  marks = new Marks(() => false);
  /** The pods whose history is here. @type {Set<number>} */
  pods = new Set();

  /**
   * @param {Fleet} fleet
   * @param {number} pod
   * @param {string} cursor That of an egg of the mission, on the pod's server.
   * @param {{from: number, to: number}} range
   */
  async load(fleet, pod, cursor, { from, to }) {
    const { signal } = new AbortController();
    const list = async (/** @type {object} */ request) =>
      (await fleet.listEvents({ pods: { numbers: [pod] }, ...request }, signal)).events;
    const before = { untilCursor: cursor, newestFirst: true, pageSize: EVENTS_BEFORE_THE_EGG };
    const after = { afterCursor: cursor, pageSize: EVENTS_AFTER_THE_EGG };
    try {
      const [earlier, later, faults] = await Promise.all([
        list({ kinds: PHASE_KINDS, ...before }),
        list({ kinds: PHASE_KINDS, ...after }),
        list({ kinds: ["EVENT_KIND_FAULT"], ...after }),
      ]);
      const events = [...earlier.reverse(), ...later].filter(({ time }) => timeOf(time) <= to);
      for (const event of events)
        if (event.fleet?.change !== "CHANGE_REMOVED") this.history.noteEvent(event);
      for (const event of faults) this.marks.noteEvent(event);
    } catch {
      this.history.of(pod).addGap(from, NO_HISTORY);
    }
    this.pods.add(pod);
  }
}

/** @param {Fleet} fleet @param {() => void} redraw @returns {Scale & {show: (mission: Mission) => void, forget: () => void}} */
export function missionSpan(fleet, redraw) {
  /** @type {Mission | undefined} */
  let mission;
  let past = new PastMission();
  const range = () => (mission ? rangeOf(mission, fleet.now()) : { from: 0, to: 1 });
  const idOfMission = (/** @type {Mission} */ it) =>
    `${missionKey(it)} ${Math.round(timeOf(it.startTime) / 1000)}`;

  /** @param {number} pod */
  function isInLiveHistory(pod) {
    const start = timeOf(mission?.startTime ?? "");
    return Boolean(fleet.history.of(pod).entries.findLast(({ time }) => time <= start)?.item);
  }

  /** @param {Mission} chosen */
  function loadPast(chosen) {
    past = new PastMission();
    for (const pod of podsOf(chosen)) {
      const neighbour = chosen.pods.find((each) => serverOf(podIdOf(each)) === serverOf(pod));
      if (!isInLiveHistory(pod) && neighbour)
        past.load(fleet, pod, neighbour.eggCursor, range()).then(redraw);
    }
    // The page may not have seen these breaches. An early Run comes at the launch, and the rest at the eggs.
    for (const breach of chosen.breaches) {
      const isLaunch = breach.rule === "launch-barrier" && chosen.launchTime;
      const time = timeOf(isLaunch ? chosen.launchTime : chosen.startTime);
      const pod = podIdOf(breach);
      const isMarked = fleet.marks
        .of(pod)
        .some(
          ({ title, times }) =>
            title === breach.rule && times.some((it) => it >= range().from && it <= range().to),
        );
      if (!isMarked) past.marks.add(pod, { kind: "rule", title: breach.rule }, time, breach.cursor);
    }
  }

  return {
    tools: [],
    forget: () => (mission = undefined),
    show(chosen) {
      const isOther = !mission || idOfMission(mission) !== idOfMission(chosen);
      mission = chosen;
      if (isOther) loadPast(chosen);
    },
    update: range,
    label(share) {
      const { from, to } = range();
      const seconds = (from + share * (to - from) - timeOf(mission?.startTime ?? "")) / 1000;
      return `${seconds.toFixed(to - from < 5000 ? 3 : 1)} s`;
    },
    historyOf: (pod) =>
      (past.pods.has(pod) && !isInLiveHistory(pod) ? past : fleet).history.of(pod).entries,
    marksOf: (pod) => [...fleet.marks.of(pod), ...past.marks.of(pod)],
  };
}
