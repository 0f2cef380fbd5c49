// A window on the events that the source has kept, which can be filtered and moved.

import { enumWords } from "./format.js";

/** @import { EventPage, PodEvent, Source } from "../types.js" */

export const WINDOW = 200;

/**
 * Whether an event matches a text filter, by the same rule as the server's.
 * @param {PodEvent} event
 * @param {string} text In lower case.
 */
export function hasText(event, text) {
  return `${enumWords(event.kind, "EVENT_KIND_")} ${event.text}`.toLowerCase().includes(text);
}

/** @param {PodEvent | undefined} event */
function position(event) {
  return Number(event?.cursor.split("-")[1] ?? 0);
}

export class LogWindow {
  /** Oldest first. @type {PodEvent[]} */
  events = [];
  hasOlder = false;
  hasNewer = false;
  /** Whether the user has moved the window back from where the log ended. */
  endsInPast = false;
  /** Whether the pod's earliest events have been dropped. */
  isCut = false;
  isLoading = false;
  /** @type {unknown} */
  problem;
  /** The cursor of the last event up to the cursor that the window was moved to. */
  anchor = "";
  /** The text filter, in lower case. */
  text = "";
  /** Events that the stream delivers while the window is loading. @type {PodEvent[]} */
  #pending = [];
  #loading = new AbortController();
  #source;
  #pod;
  #changed;

  /** @param {Source} source @param {number} pod 0 for all. @param {() => void} changed */
  constructor(source, pod, changed) {
    this.#source = source;
    this.#pod = pod;
    this.#changed = changed;
  }

  /** @param {string} cursor The newest event to show, or empty for the present. */
  showNewest(cursor = "") {
    return this.#load(WINDOW, 0, cursor, true);
  }

  /** Forgets all rows, since they are of a pod that is gone. */
  clear() {
    this.#loading.abort();
    this.events = [];
    this.#pending = [];
    this.hasOlder = this.hasNewer = this.isCut = this.isLoading = false;
  }

  showOlder() {
    return this.#load(WINDOW, 0, this.events[0].cursor);
  }

  showNewer() {
    return this.#load(1, WINDOW - 1, this.events[this.events.length - 1].cursor);
  }

  /** @param {string | undefined} cursor With no cursor, it shows the start of the log. */
  showAround(cursor) {
    return cursor ? this.#load(WINDOW / 2, WINDOW / 2, cursor) : this.#load(0, WINDOW, "");
  }

  /**
   * Adds live events. Call it only while the window shows the newest events.
   * @param {PodEvent[]} events
   */
  append(events) {
    if (this.isLoading) {
      this.#pending = [...this.#pending, ...events].slice(-10 * WINDOW);
      return;
    }
    const last = position(this.events.at(-1));
    this.events.push(...events.filter((each) => position(each) > last && hasText(each, this.text)));
    this.hasOlder ||= this.events.length > WINDOW;
    this.events = this.events.slice(-WINDOW);
    this.#changed();
  }

  /**
   * @param {number} before How many events to load up to the cursor.
   * @param {number} after
   * @param {string} cursor
   * @param {boolean} [isEnd] Whether the cursor is the end of the log, as far as the user knows.
   */
  async #load(before, after, cursor, isEnd = false) {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const pods = { numbers: this.#pod ? [this.#pod] : [] };
    /** @type {(pageSize: number, request: object) => Promise<EventPage | undefined>} */
    const list = async (pageSize, request) =>
      pageSize
        ? this.#source.listEvents(
            Object.assign({ pods, pageSize, text: this.text }, request),
            signal,
          )
        : undefined;
    this.isLoading = true;
    this.#pending = [];
    try {
      const backwards = { newestFirst: true, untilCursor: cursor };
      // A pod's log begins where it was added, since an earlier pod may have had its number.
      const additions = { ...backwards, kinds: ["EVENT_KIND_FLEET"], text: "added" };
      const added = (await list(this.#pod && before ? 1 : 0, additions))?.events[0];
      const [older, newer] = await Promise.all([
        list(before, { ...backwards, afterCursor: added?.cursor }),
        list(after, { afterCursor: cursor }),
      ]);
      this.hasOlder = Boolean(older?.nextPageToken);
      this.hasNewer = after ? Boolean(newer?.nextPageToken) : cursor !== "";
      this.endsInPast = this.hasNewer && !isEnd;
      this.isCut = !added;
      this.anchor = older?.events[0]?.cursor ?? "";
      const first = added && !this.hasOlder && hasText(added, this.text) ? [added] : [];
      this.events = [...first, ...(older?.events.reverse() ?? []), ...(newer?.events ?? [])];
      this.problem = undefined;
    } catch (error) {
      if (signal.aborted) return;
      this.problem = error;
    }
    this.isLoading = false;
    if (this.#pending.length > 0) this.append(this.#pending);
    this.#changed();
  }
}
