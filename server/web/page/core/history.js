// When each pod entered each phase, for the timeline.

import { call } from "./connect.js";
import { phaseAfter, phaseOf } from "./phases.js";

/** @import { EventPage, Pod, PodEvent } from "../types.js" */
/** @import { Phase } from "./phases.js" */
/** @typedef {{since: number, phase: Phase}} Span */

const SPANS_PER_POD = 200;
const PAGES_OF_PAST = 10;

export class History {
  /** Oldest first. @type {Map<number, Span[]>} */
  #spans = new Map();

  /** @param {number} pod */
  of(pod) {
    return this.#spans.get(pod) ?? [];
  }

  /** @param {PodEvent} event */
  noteEvent(event) {
    const since = Date.parse(event.time);
    const before = this.of(event.pod).findLast((span) => span.since <= since);
    const phase = phaseAfter(event, before?.phase);
    if (phase) this.#add(event.pod, { since, phase });
  }

  /** @param {Pod} pod */
  noteStatus(pod) {
    this.#add(pod.number, { since: Date.parse(pod.stateTime), phase: phaseOf(pod) });
  }

  /** @param {number} pod */
  forget(pod) {
    this.#spans.delete(pod);
  }

  /** Adds what happened before the page was looking. @param {AbortSignal} signal */
  async loadPast(signal) {
    const kinds = ["EVENT_KIND_POWER", "EVENT_KIND_GAME", "EVENT_KIND_STATE"];
    const events = [];
    for (let pages = 0, pageToken = ""; pages < PAGES_OF_PAST; pages++) {
      const request = { kinds, newestFirst: true, pageToken };
      /** @type {EventPage} */
      const page = await call("JournalService/ListEvents", request, signal);
      events.push(...page.events);
      pageToken = page.nextPageToken;
      if (!pageToken) break;
    }
    const past = new History();
    for (const event of events.reverse()) past.noteEvent(event);
    for (const [pod, spans] of this.#spans) {
      spans.unshift(...past.of(pod).filter((span) => span.since < spans[0].since));
    }
  }

  /** @param {number} pod @param {Span} span */
  #add(pod, span) {
    // A status can be ahead of the events, which then tell the same story in full.
    const spans = this.of(pod);
    spans.length = spans.findLastIndex(({ since }) => since <= span.since) + 1;
    if (spans.at(-1)?.phase !== span.phase) spans.push(span);
    if (spans.length > SPANS_PER_POD) spans.shift();
    this.#spans.set(pod, spans);
  }
}
