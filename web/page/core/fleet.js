// The page's copy of a server's fleet, kept true by one stream.

import { CallError, call, serverNow, stream } from "./connect.js";
import { History } from "./history.js";
import { isBeforeLaunch } from "./phases.js";
import { Pods } from "./pods.js";

/** @import { Egg, EventPage, Pod, PodEvent, Server, WatchResponse } from "../types.js" */

const RETRY_MS = 1000;

export class Fleet extends Pods {
  /** @type {WeakMap<Pod, number>} */
  #arrivals = new WeakMap();
  #following = new AbortController();
  /** How far the pods are true. */
  #cursor = "";
  #lastLive = serverNow();

  /** It stands still while the server is gone. */
  now() {
    if (this.link === "live") this.#lastLive = serverNow();
    return this.#lastLive;
  }

  /** Seconds since this status came. @param {Pod} pod */
  ageOf(pod) {
    return (performance.now() - (this.#arrivals.get(pod) ?? 0)) / 1000;
  }

  /** @param {object} request @param {AbortSignal} signal @returns {Promise<EventPage>} */
  listEvents(request, signal) {
    return call("JournalService/ListEvents", request, signal);
  }

  /** @param {number} pod @param {AbortSignal} signal @returns {Promise<Egg>} */
  getEgg(pod, signal) {
    return call("EggService/GetEgg", { pod }, signal);
  }

  stop() {
    this.#following.abort();
  }

  /** Follows the server until it is stopped. One that wants a token may restart without. */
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
      this.changed();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @param {AbortSignal} signal */
  async #watch(signal) {
    /** @type {AsyncGenerator<WatchResponse>} */
    const watch = stream("JournalService/Watch", { snapshot: true, includePods: true }, signal);
    const pods = [];
    for await (const { snapshot, batch, cursor } of watch) {
      if (batch) this.#advance(batch.events, batch.pods);
      if (snapshot) pods.push(...snapshot.pods);
      if (snapshot?.last) await this.#begin(pods, cursor, signal);
      if (batch || snapshot?.last) this.#cursor = cursor;
    }
  }

  /** @param {Pod[]} pods @param {string} cursor @param {AbortSignal} signal */
  async #begin(pods, cursor, signal) {
    /** @type {Server} */
    const server = await call("ServerService/GetServer", {}, signal);
    if (this.#cursor) this.#removed(await this.#removedUnseen(signal));
    this.server = server;
    this.link = "live";
    const present = new Set(pods.map((pod) => pod.number));
    for (const number of this.pods.keys()) if (!present.has(number)) this.pods.delete(number);
    this.history = new History();
    for (const pod of pods) this.#keep(pod);
    this.jumped();
    // If this fails the timeline has a gap, and the stream reports what is wrong.
    const changed = () => this.changed();
    const list = (/** @type {object} */ request) => this.listEvents(request, signal);
    const snapshot = { startTime: server.startTime, cursor };
    this.history.loadPast([...present], snapshot, list).then(changed, changed);
  }

  /** Where that cannot be told, as after a restart, all pods count. @param {AbortSignal} signal */
  async #removedUnseen(signal) {
    const request = { afterCursor: this.#cursor, kinds: ["EVENT_KIND_FLEET"], text: "removed" };
    const page = await this.listEvents(request, signal).catch(() => undefined);
    signal.throwIfAborted();
    return page && !page.nextPageToken ? page.events.map(({ pod }) => pod) : [...this.pods.keys()];
  }

  /** @param {number[]} numbers */
  #removed(numbers) {
    const gone = new Set(numbers);
    if (gone.size === 0) return;
    for (const number of gone) this.pods.delete(number);
    for (const listener of this.listeners) listener.removed?.((pod) => gone.has(pod));
  }

  /** @param {PodEvent[]} events @param {Pod[]} pods */
  #advance(events, pods) {
    for (const event of events) this.history.noteEvent(event);
    const removals = events.filter((event) => event.fleet?.change === "CHANGE_REMOVED");
    this.#removed(removals.map(({ pod }) => pod));
    for (const pod of pods) this.#keep(pod);
    for (const listener of this.listeners) listener.events?.(events);
    this.changed();
  }

  /** @param {Pod} pod */
  #keep(pod) {
    const before = this.pods.get(pod.number);
    pod.wasHung = isBeforeLaunch(pod) && (before?.hung || before?.wasHung);
    this.pods.set(pod.number, pod);
    this.#arrivals.set(pod, performance.now());
    this.history.noteStatus(pod);
  }
}
