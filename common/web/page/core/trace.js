// The pods of a trace, at the moment that the user has chosen. `vpodctl trace show` serves the
// data.

import { call } from "./connect.js";
import { History, NO_HISTORY } from "./history.js";
import { setServers } from "./names.js";
import { phaseOf } from "./phases.js";
import { Pods } from "./pods.js";

/** @import { Egg, EventPage, Pod, PodEvent } from "../types.js" */
/**
 * @typedef {object} Mark All of one pod's events of one sort.
 * @property {"rule" | "fault" | "unexpected" | "gap"} kind
 * @property {number} pod
 * @property {string} title
 * @property {string} story
 * @property {string} cursor The cursor of the first of these events. It is empty for a breach
 *   whose event is gone.
 * @property {number[]} times
 * @property {number[]} [otherPods] For a breach, the other pods on which the rule was broken.
 */
/**
 * @typedef {object} Overview
 * @property {string} name
 * @property {{name: string, problem: string}[]} servers
 * @property {string} serverVersion
 * @property {number} seed
 * @property {string} failure
 * @property {number} startTime
 * @property {number} endTime
 * @property {number} eventCount
 * @property {Record<string, [time: number, power: string, state: string][]>} spans
 * @property {Mark[]} marks
 * @property {{kind: string, pod: number, startTime: number | null, endTime: number}[]} gaps A gap
 *   with no start time begins at the trace's start.
 * @property {number} droppedBrokenMissions
 */
/** @typedef {{time: number, count: number, event: PodEvent | null, pods: Pod[]}} Moment */
/** @typedef {{time: number} | {count: number} | {cursor: string}} Wanted */

/** @type {Partial<Pod>} */
const NO_POD = { missingPeers: [], warnings: [] };

export class Trace extends Pods {
  /** @type {Moment} */
  moment = { time: 0, count: 0, event: null, pods: [] };
  /** @type {Wanted | undefined} */
  #wanted;
  #isFetching = false;

  static async open() {
    const trace = new Trace(await call("trace/Overview", {}));
    await trace.goTo({ time: trace.overview.endTime });
    return trace;
  }

  /** @param {Overview} overview */
  constructor(overview) {
    super();
    this.overview = overview;
    /** @type {{name: string, problem: string, about?: undefined}[]} */
    this.servers = overview.servers.length ? overview.servers : [{ name: "", problem: "" }];
    setServers(this.servers.map(({ name }) => name));
    /** The part of the run that the timeline shows. */
    this.range = { from: overview.startTime, to: overview.endTime };
    this.marks = Map.groupBy(overview.marks, (mark) => mark.pod);
    this.history = new History(Infinity);
    const eventGaps = overview.gaps.filter(({ kind }) => kind === "KIND_EVENTS");
    const gapsByPod = Map.groupBy(eventGaps, ({ pod }) => pod);
    for (const [pod, spans] of Object.entries(overview.spans)) {
      const series = this.history.of(Number(pod));
      const gaps = gapsByPod.get(Number(pod)) ?? [];
      const gapStarts = gaps.map(({ startTime }) => startTime ?? overview.startTime);
      for (const [time, power, state] of spans) {
        // Each gap lasts until the span that follows it.
        while (gapStarts.length > 0 && gapStarts[0] <= time) {
          series.addGap(gapStarts[0], NO_HISTORY);
          gapStarts.shift();
        }
        series.add(time, power ? phaseOf({ power, state }) : null);
      }
    }
  }

  /** Stand-ins for the pods that are not there at this moment, which still have lanes. */
  absent() {
    const numbers = Object.keys(this.overview.spans).map(Number);
    return numbers
      .filter((number) => !this.pods.has(number))
      .map((number) => /** @type {Pod} */ ({ ...NO_POD, number }));
  }

  now() {
    return this.moment.time;
  }

  ageOf() {
    return 0;
  }

  /** @param {object} request @param {AbortSignal} signal @returns {Promise<EventPage>} */
  listEvents(request, signal) {
    return call("trace/Events", request, signal);
  }

  /** @param {number} pod @param {AbortSignal} signal @returns {Promise<Egg>} */
  getEgg(pod, signal) {
    return call("trace/Egg", { pod, count: this.moment.count }, signal);
  }

  /**
   * Moves to a moment. Of the requests that come during a fetch, only the last is fetched next.
   * @param {Wanted} wanted
   */
  async goTo(wanted) {
    this.#wanted = wanted;
    if (this.#isFetching) return;
    this.#isFetching = true;
    try {
      for (let asked; asked !== this.#wanted;) {
        asked = this.#wanted;
        this.moment = await call("trace/Moment", asked);
        this.pods = new Map(this.moment.pods.map((pod) => [pod.number, pod]));
        this.link = "trace";
        this.#bringIntoRange();
        this.jumped();
      }
    } catch {
      this.link = "gone";
      this.changed();
    }
    this.#isFetching = false;
  }

  /**
   * Shows a range of this length around `middle`, moved so that it lies within the run.
   * @param {number} middle
   * @param {number} length
   */
  showRange(middle, length) {
    const { startTime, endTime } = this.overview;
    const fitting = Math.min(Math.max(length, 1), endTime - startTime);
    const from = Math.max(startTime, Math.min(middle - fitting / 2, endTime - fitting));
    this.range = { from, to: from + fitting };
    this.changed();
  }

  #bringIntoRange() {
    const [{ from, to }, { time }] = [this.range, this.moment];
    if (time < from || time > to) this.showRange(time, to - from);
  }
}
