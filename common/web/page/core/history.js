// When each pod entered each phase, for the timeline.

import { timeOf } from "./format.js";
import { phaseAfter, phaseOf } from "./phases.js";
import { Series } from "./series.js";

/** @import { EventPage, Pod, PodEvent } from "../types.js" */
/** @import { Phase } from "./phases.js" */
/** @typedef {import("./series.js").Entry<Phase | null>} Span With null, the pod does not exist. */

const SPANS_PER_POD = 500;
const PAGES_OF_PAST = 10;
export const PHASE_KINDS = ["FLEET", "POWER", "GAME", "STATE"].map((kind) => `EVENT_KIND_${kind}`);
export const NO_HISTORY = "History is lost";

export class History {
  /** @type {Map<number, Series<Phase | null>>} */
  #pods = new Map();
  #limit;

  constructor(limit = SPANS_PER_POD) {
    this.#limit = limit;
  }

  /** @param {number} pod */
  of(pod) {
    const series = this.#pods.get(pod) ?? new Series(this.#limit, NO_HISTORY);
    this.#pods.set(pod, series);
    return series;
  }

  /** @param {number} pod */
  forget(pod) {
    this.#pods.delete(pod);
  }

  /** @param {PodEvent} event */
  noteEvent(event) {
    // A pod's number may be reused, so adding or removing a pod clears that number's history.
    if (event.fleet && event.fleet.change !== "CHANGE_RESTORED") this.#pods.delete(event.pod);
    if (event.fleet?.change === "CHANGE_REMOVED") return;
    const time = timeOf(event.time);
    const before = this.of(event.pod).entries.findLast((span) => span.time <= time);
    const phase = phaseAfter(event, before?.item ?? undefined);
    if (phase) this.#add(event.pod, time, phase);
  }

  /** @param {Pod} pod */
  noteStatus(pod) {
    this.#add(pod.number, timeOf(pod.stateTime), phaseOf(pod));
  }

  /**
   * Adds what happened before the page was looking.
   * @param {number[]} pods The pods in the snapshot.
   * @param {{startTime: number, cursor: string}} snapshot When the server started, and the
   *   snapshot's cursor.
   * @param {(request: {}) => Promise<EventPage>} listEvents
   */
  async loadPast(pods, { startTime, cursor }, listEvents) {
    const seriesByPod = new Map(pods.map((pod) => [pod, this.of(pod)]));
    const past = new History();
    // The gap stays unless the pod's first event is found.
    for (const pod of pods) past.of(pod).addGap(startTime, NO_HISTORY);
    const events = [];
    try {
      for (let pages = 0, pageToken = ""; pages < PAGES_OF_PAST; pages++) {
        const request = { kinds: PHASE_KINDS, newestFirst: true, untilCursor: cursor, pageToken };
        const page = await listEvents(request);
        events.push(...page.events);
        pageToken = page.nextPageToken;
        if (!pageToken) break;
      }
    } finally {
      for (const event of events.reverse()) past.noteEvent(event);
      for (const [pod, { entries }] of seriesByPod) {
        entries.unshift(...past.of(pod).entries.filter((span) => span.time < entries[0].time));
      }
    }
  }

  /** @param {number} pod @param {number} time @param {Phase} phase */
  #add(pod, time, phase) {
    // A status can arrive before its events. Later spans are dropped, since the events add them
    // again.
    const series = this.of(pod);
    series.entries.length = series.entries.findLastIndex((span) => span.time <= time) + 1;
    if (series.entries.at(-1)?.item !== phase) series.add(time, phase);
  }
}
