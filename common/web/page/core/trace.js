// The pods of a trace, at the moment that the user has chosen. `vpodctl trace show` serves the
// data.

import { CallError, call } from "./connect.js";
import { History, NO_HISTORY } from "./history.js";
import { setServers } from "./names.js";
import { phaseOf } from "./phases.js";
import { Pods, absentPod } from "./pods.js";

/** @import { Egg, EventPage, MissionPage, Pod, PodEvent } from "../types.js" */
/**
 * @typedef {object} MarkDetails
 * @property {number} pod
 * @property {string} story
 * @property {number[]} [otherPods] For a breach, the other pods on which the rule was broken.
 */
/** @typedef {import("./marks.js").Mark & MarkDetails} Mark */
/**
 * @typedef {object} Overview
 * @property {string} id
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
 * @property {boolean} hasLogs
 */
/** @typedef {{output: string, serverLog: {time: number | null, text: string}[]}} Logs */
/** @typedef {{time: number, count: number, event: PodEvent | null, pods: Pod[]}} Moment */
/** @typedef {{steps: number, pod?: number}} Step With a pod, only its events are steps. */
/** @typedef {{time?: number, count?: number, cursor?: string, step?: Step}} Wanted It has one. */

/** A moment that is this far outside the range is so only by rounding. */
const ROUNDING_MS = 0.01;

export class Trace extends Pods {
  /** @type {Moment} */
  moment = { time: 0, count: 0, event: null, pods: [] };
  /** Whether the moment was chosen as an event, and not as a time. */
  isAtEvent = false;
  /** Whether another moment is being fetched. */
  isSeeking = false;
  /** The moment to fetch next. @type {Wanted | undefined} */
  #wanted;

  static async open() {
    return new Trace(await call("trace/Overview", {}));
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
    return numbers.filter((number) => !this.pods.has(number)).map(absentPod);
  }

  now() {
    return this.moment.time;
  }

  ageOf() {
    return 0;
  }

  /** @param {object} request @param {AbortSignal} signal @returns {Promise<EventPage>} */
  listEvents(request, signal) {
    return this.#call("Events", request, signal);
  }

  /** @param {number} pod @param {AbortSignal} signal @returns {Promise<Egg>} */
  getEgg(pod, signal) {
    return this.#call("Egg", { pod, count: this.moment.count }, signal);
  }

  /** @param {object} request @returns {Promise<MissionPage>} */
  listMissions(request) {
    return this.#call("Missions", request);
  }

  /** @returns {Promise<Logs>} */
  getLogs() {
    return this.#call("Logs", {});
  }

  /**
   * If `vpodctl trace show` was started again, the page starts afresh with its trace.
   * @template T
   * @param {string} method
   * @param {object} request
   * @param {AbortSignal} [signal]
   * @returns {Promise<T>}
   */
  async #call(method, request, signal) {
    try {
      return await call(`trace/${method}?${this.overview.id}`, request, signal);
    } catch (error) {
      if (error instanceof CallError && error.code === "aborted") location.replace("/");
      throw error;
    }
  }

  /** Steps that come during a fetch add up, so that a held key loses none. @param {Step} step */
  step({ steps, pod }) {
    return this.goTo({ step: { steps: steps + (this.#wanted?.step?.steps ?? 0), pod } });
  }

  /**
   * Moves to a moment. Of the requests that come during a fetch, only the last is fetched next.
   * @param {Wanted} wanted
   */
  async goTo(wanted) {
    this.#wanted = wanted;
    if (this.isSeeking) return;
    this.isSeeking = true;
    try {
      while (this.#wanted) {
        const { step, ...place } = this.#wanted;
        this.#wanted = undefined;
        const request = step ? { step: { ...step, count: this.moment.count } } : place;
        this.moment = await this.#call("Moment", request);
        this.isAtEvent = place.time === undefined;
        this.pods = new Map(this.moment.pods.map((pod) => [pod.number, pod]));
        this.link = "trace";
        this.#bringIntoRange();
        this.jumped();
      }
    } catch {
      this.link = "gone";
      this.changed();
    }
    this.isSeeking = false;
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
    if (time < from - ROUNDING_MS || time > to + ROUNDING_MS) this.showRange(time, to - from);
  }
}
