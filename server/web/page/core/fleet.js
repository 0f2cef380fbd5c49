// The page's copy of the fleet, kept true by one stream.

import { CallError, call, stream } from "./connect.js";
import { History } from "./history.js";

/** @import { Pod, PodEvent, Server, WatchResponse } from "../types.js" */
/** @typedef {"connecting" | "live" | "gone" | "locked"} Link */
/**
 * @typedef {object} Listener
 * @property {() => void} [changed] Something to show is new.
 * @property {(events: PodEvent[]) => void} [events]
 * @property {() => void} [resumed] The stream began afresh, so events may have been missed.
 */

const RETRY_MS = 1000;

export class Fleet {
  /** Each status is replaced whole, never changed. @type {Map<number, Pod>} */
  pods = new Map();
  history = new History();
  /** @type {Server | undefined} */
  server;
  /** @type {Link} */
  link = "connecting";
  /** @type {Set<Listener>} */
  #listeners = new Set();
  /** @type {WeakMap<Pod, number>} */
  #arrivals = new WeakMap();
  #following = new AbortController();

  /** @param {Listener} listener @param {AbortSignal} [until] */
  listen(listener, until) {
    this.#listeners.add(listener);
    until?.addEventListener("abort", () => this.#listeners.delete(listener));
  }

  inOrder() {
    return [...this.pods.values()].sort((a, b) => a.number - b.number);
  }

  /** Seconds since this status came. @param {Pod} pod */
  ageOf(pod) {
    return (performance.now() - (this.#arrivals.get(pod) ?? 0)) / 1000;
  }

  stop() {
    this.#following.abort();
  }

  /** Follows the server until it is stopped or needs a token. */
  async follow() {
    this.stop();
    const { signal } = (this.#following = new AbortController());
    while (!signal.aborted) {
      const error = await this.#watch(signal).catch((/** @type {unknown} */ error) => error);
      if (signal.aborted) return;
      const code = error instanceof CallError ? error.code : "";
      // The page fell behind a flood. The server is well, and a new snapshot catches up.
      if (code === "out_of_range") continue;
      this.link = code === "unauthenticated" ? "locked" : "gone";
      this.#changed();
      if (this.link === "locked") return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @param {AbortSignal} signal */
  async #watch(signal) {
    /** @type {AsyncGenerator<WatchResponse>} */
    const watch = stream("JournalService/Watch", { snapshot: true, includePods: true }, signal);
    const pods = [];
    for await (const { snapshot, batch } of watch) {
      if (batch) this.#advance(batch.events, batch.pods);
      if (snapshot) pods.push(...snapshot.pods);
      if (snapshot?.last) {
        this.server = await call("ServerService/GetServer", {}, signal);
        this.#begin(pods, signal);
      }
    }
  }

  /** @param {Pod[]} pods @param {AbortSignal} signal */
  #begin(pods, signal) {
    this.link = "live";
    this.pods.clear();
    this.history = new History();
    for (const pod of pods) this.#keep(pod);
    for (const listener of this.#listeners) listener.resumed?.();
    this.#changed();
    // If this fails the timeline begins later, and the stream reports what is wrong.
    const changed = () => this.#changed();
    this.history.loadPast(signal).then(changed, changed);
  }

  /** @param {PodEvent[]} events @param {Pod[]} pods */
  #advance(events, pods) {
    for (const event of events) {
      this.history.noteEvent(event);
      if (event.fleet?.change === "CHANGE_REMOVED") {
        this.pods.delete(event.pod);
        this.history.forget(event.pod);
      }
    }
    for (const pod of pods) this.#keep(pod);
    for (const listener of this.#listeners) listener.events?.(events);
    this.#changed();
  }

  /** @param {Pod} pod */
  #keep(pod) {
    this.pods.set(pod.number, pod);
    this.#arrivals.set(pod, performance.now());
    this.history.noteStatus(pod);
  }

  #changed() {
    for (const listener of this.#listeners) listener.changed?.();
  }
}
