// The moments that stand out on a live timeline. A trace has the same, from `client/trace/marks.rs`.

import { timeOf } from "./format.js";

/** @import { EventPage, Pod, PodEvent } from "../types.js" */
/**
 * @typedef {object} Mark All of one pod's events of one sort.
 * @property {"rule" | "mistake" | "fault" | "unexpected" | "gap"} kind A mistake of the console
 *   breaks no rule.
 * @property {string} title
 * @property {number[]} times
 * @property {string[]} cursors The cursor of each of those events. A trace has only the first
 *   hundred, and an empty one for a breach whose event is gone.
 */

const MAX_TIMES = 500;
const MAX_MARKS_OF_A_POD = 50;
/** Each of so many faults is looked for by itself, so that one which fires often hides no other. */
const MAX_FAULTS_LOOKED_UP = 8;

/** @param {PodEvent} event @returns {Pick<Mark, "kind" | "title"> | undefined} */
function sortOf({ breach, fault, frame, call, egg, leftOut, text }) {
  if (breach) return { kind: "rule", title: breach.rule };
  if (fault?.change === "CHANGE_FIRED") {
    return { kind: "fault", title: fault.fault?.description ?? "" };
  }
  if (leftOut) return { kind: "gap", title: leftOut.cause ? text : "events came too fast to keep" };
  if (frame?.unexpected || call?.unexpected || egg?.change === "CHANGE_DROPPED") {
    return { kind: "unexpected", title: text };
  }
  return undefined;
}

/** Keeps every second item, and the last. @template T @param {T[]} items */
function thinned(items) {
  return items.filter((_, index) => (items.length - index) % 2 === 1);
}

export class Marks {
  /** @type {Map<number, Mark[]>} */
  #pods = new Map();
  #trustsBreachEvents;

  /**
   * @param {() => boolean} trustsBreachEvents False in a lab, where a server may report a breach
   *   only because it cannot see another's pilots.
   */
  constructor(trustsBreachEvents) {
    this.#trustsBreachEvents = trustsBreachEvents;
  }

  /** @param {number} pod @returns {Mark[]} */
  of(pod) {
    return this.#pods.get(pod) ?? [];
  }

  /** @param {number} pod */
  forget(pod) {
    this.#pods.delete(pod);
  }

  /** @param {PodEvent} event */
  noteEvent(event) {
    if (event.breach && !this.#trustsBreachEvents()) return;
    const sort = sortOf(event);
    if (sort) this.add(event.pod, sort, timeOf(event.time), event.cursor);
  }

  /** An alert has the mistakes that are no event of their pod. @param {Pod} pod */
  noteAlerts({ number, alerts }) {
    for (const { kind, rule, title, time, cursor } of alerts) {
      if (kind === "KIND_BREACH") {
        this.add(number, { kind: "rule", title: rule }, timeOf(time), cursor);
      } else if (kind === "KIND_DEAD_PILOT" || kind === "KIND_FREEZE") {
        this.add(number, { kind: "mistake", title }, timeOf(time), cursor);
      }
    }
  }

  /**
   * Adds the newest marks from before the page was looking.
   * @param {Pod[]} pods The pods in a server's snapshot.
   * @param {string} cursor The snapshot's cursor.
   * @param {(request: {}) => Promise<EventPage>} listEvents
   * @param {(event: PodEvent) => boolean} isOfPresentPod False for an earlier pod of its number.
   */
  async loadPast(pods, cursor, listEvents, isOfPresentPod) {
    const fired = pods.flatMap((pod) => pod.faults).filter((fault) => fault.fireCount > 0);
    const descriptions = [...new Set(fired.map((fault) => fault.description))];
    const faultTexts = ["", ...descriptions.slice(0, MAX_FAULTS_LOOKED_UP)];
    const filters = [
      { kinds: ["EVENT_KIND_BREACH"] },
      { kinds: ["EVENT_KIND_FRAME", "EVENT_KIND_CALL"], text: "unexpected" },
      ...faultTexts.map((text) => ({ kinds: ["EVENT_KIND_FAULT"], text: `fired: ${text}` })),
    ];
    for (const filter of filters) {
      const page = await listEvents({ ...filter, newestFirst: true, untilCursor: cursor });
      for (const event of page.events.filter(isOfPresentPod)) this.noteEvent(event);
    }
  }

  /**
   * @param {number} pod
   * @param {Pick<Mark, "kind" | "title">} sort
   * @param {number} time
   * @param {string} cursor
   */
  add(pod, { kind, title }, time, cursor) {
    const marks = this.#pods.get(pod) ?? [];
    this.#pods.set(pod, marks);
    let mark = marks.find((each) => each.kind === kind && each.title === title);
    if (!mark) {
      // Only unexpected bytes come in so many sorts, so the oldest of those makes room.
      const oldest = marks.findIndex((each) => each.kind === "unexpected");
      if (marks.length === MAX_MARKS_OF_A_POD) marks.splice(Math.max(0, oldest), 1);
      mark = { kind, title, times: [], cursors: [] };
      marks.push(mark);
    }
    if (mark.times.includes(time)) return;
    mark.times.push(time);
    mark.cursors.push(cursor);
    if (mark.times.length > MAX_TIMES) {
      mark.times = thinned(mark.times);
      mark.cursors = thinned(mark.cursors);
    }
  }
}
