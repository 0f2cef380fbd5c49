// The page's copy of the fleet of one server or of a lab, kept up to date by one stream.

import { CallError, call, serverNow, stream } from "./connect.js";
import { timeOf } from "./format.js";
import { Marks } from "./marks.js";
import { Member } from "./member.js";
import { isLab, numberOf, pathOf, serverOf, setServers } from "./names.js";
import { UNKNOWN_POWER } from "./phases.js";
import { Pods } from "./pods.js";
import { SOURCE } from "./source.js";

/** @import { Alert, Egg, MissionPage, Pod, PodEvent, Server, WatchResponse } from "../types.js" */
/**
 * @typedef {object} News A message of `vpodctl display`.
 * @property {string[]} [names]
 * @property {number} server
 * @property {Server} [about]
 * @property {number} [startMs]
 * @property {number} [offsetMs]
 * @property {WatchResponse} [response]
 * @property {string} [problem]
 */

const RETRY_MS = 1000;
/** A call to one server has a time limit, because it delays the updates from all servers. */
const CALL_LIMIT_MS = 2000;

export class Fleet extends Pods {
  servers = SOURCE === "lab" ? [] : [new Member(0, "")];
  marks = new Marks(() => !isLab());
  /** @type {WeakMap<Pod, number>} */
  #arrivals = new WeakMap();
  #following = new AbortController();
  #lastLive = serverNow();

  /** Returns the server's time, which stands still while the server is unreachable. */
  now() {
    if (this.link === "live") this.#lastLive = serverNow();
    return this.#lastLive;
  }

  /** Seconds since this status came. @param {Pod} pod */
  ageOf(pod) {
    const arrival = this.#arrivals.get(pod);
    return arrival === undefined ? 0 : (performance.now() - arrival) / 1000;
  }

  /**
   * Lists the events of one pod.
   * @param {{pods: {numbers: number[]}}} request
   * @param {AbortSignal} signal
   */
  listEvents(request, signal) {
    return this.servers[serverOf(request.pods.numbers[0])].listEvents(request, signal);
  }

  /** @param {number} pod @param {AbortSignal} signal @returns {Promise<Egg>} */
  getEgg(pod, signal) {
    return call(pathOf(serverOf(pod), "EggService/GetEgg"), { pod: numberOf(pod) }, signal);
  }

  /** @param {object} request @returns {Promise<MissionPage>} */
  listMissions(request) {
    const path = SOURCE === "lab" ? "lab/Missions" : pathOf(0, "MissionService/ListMissions");
    return call(path, request);
  }

  stop() {
    this.#following.abort();
  }

  /**
   * Follows the source until it is stopped. It retries even after a refused token, since the server
   * may restart without one.
   */
  async follow() {
    this.stop();
    const { signal } = (this.#following = new AbortController());
    while (!signal.aborted) {
      const watch = SOURCE === "lab" ? this.#watchLab(signal) : this.#watchServer(signal);
      const error = await watch.catch((/** @type {unknown} */ error) => error);
      if (signal.aborted) return;
      const code = error instanceof CallError ? error.code : "";
      // The page fell behind a flood of events, so it starts again from a new snapshot.
      if (code === "out_of_range") continue;
      this.link = code === "unauthenticated" ? "locked" : "gone";
      this.changed();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @param {AbortSignal} signal */
  async #watchServer(signal) {
    const [member] = this.servers;
    const request = { snapshot: true, includePods: true, refreshPods: true };
    /** @type {AsyncGenerator<WatchResponse>} */
    const watch = stream(pathOf(0, "JournalService/Watch"), request, signal);
    for await (const response of watch) {
      if (response.start) member.meet(await call(pathOf(0, "ServerService/GetServer"), {}, signal));
      await this.#applyResponse(member, response, signal);
    }
  }

  /** @param {AbortSignal} signal */
  async #watchLab(signal) {
    /** @type {AsyncGenerator<News>} */
    const watch = stream("lab/Watch", {}, signal);
    for await (const { names, server, about, startMs, offsetMs, response, problem } of watch) {
      const member = this.servers[server];
      if (names) this.#setLabServers(names);
      if (about) member.meet(about, startMs, offsetMs);
      if (response) await this.#applyResponse(member, response, signal);
      if (problem) this.#markUnreachable(member, problem);
    }
  }

  /** @param {string[]} names */
  #setLabServers(names) {
    if (`${names}` !== `${this.servers.map(({ name }) => name)}`) {
      this.#removed([...this.pods.keys()]);
      setServers(names);
      this.servers = names.map((name, place) => new Member(place, name));
    }
    this.link = "live";
    for (const member of this.servers) this.#markUnreachable(member, "Connecting");
  }

  /** @param {Member} member */
  #podsOf({ place }) {
    return [...this.pods.values()].filter(({ number }) => serverOf(number) === place);
  }

  /**
   * Marks a server as unreachable. Its pods stay on the page, with an unknown state.
   * @param {Member} member
   * @param {string} problem
   */
  #markUnreachable(member, problem) {
    member.problem = problem;
    const stateTime = new Date(member.heard).toISOString();
    const title = `out of date, since ${member.name} does not answer`;
    const outOfDate = { cause: "CAUSE_OTHER", title, details: problem, count: 0, mission: 0 };
    const alerts = [/** @type {Alert} */ (outOfDate)];
    for (const pod of this.#podsOf(member)) {
      const stale = { ...pod, stateTime, alerts, health: [] };
      this.pods.set(pod.number, Object.assign(stale, { power: UNKNOWN_POWER }));
      this.history.noteStatus(stale);
    }
    this.changed();
  }

  /** @param {Member} member @param {WatchResponse} response @param {AbortSignal} signal */
  async #applyResponse(member, { start, snapshot, batch, cursor }, signal) {
    member.heard = Date.now();
    if (start) member.snapshot = [];
    if (snapshot) member.snapshot.push(...snapshot.pods.map((pod) => member.takePod(pod)));
    if (snapshot?.last) await this.#applySnapshot(member, cursor, signal);
    if (batch) {
      const events = batch.events.map((event) => member.takeEvent(event, true));
      this.#applyBatch(
        events,
        batch.pods.map((pod) => member.takePod(pod)),
      );
    }
    if (batch || snapshot?.last) member.cursor = cursor;
  }

  /** @param {Member} member @param {string} cursor @param {AbortSignal} signal */
  async #applySnapshot(member, cursor, signal) {
    if (member.cursor) this.#removed(await this.#removedUnseen(member, signal));
    [member.problem, this.link] = ["", "live"];
    const present = member.snapshot.map((pod) => pod.number);
    for (const pod of present) this.history.forget(pod);
    for (const pod of member.snapshot.splice(0)) this.#storeStatus(pod);
    this.jumped();
    // If this fails the timeline has a gap, and the stream reports what is wrong.
    const changed = () => this.changed();
    const list = (/** @type {{}} */ request) => member.listEvents(request, signal);
    const snapshot = { startTime: member.startTime, cursor };
    const isOfPresentPod = (/** @type {PodEvent} */ { pod, time }) =>
      timeOf(time) >= this.history.of(pod).entries[0]?.time;
    this.history
      .loadPast(present, snapshot, list)
      .finally(changed)
      .then(() => this.marks.loadPast(this.#podsOf(member), cursor, list, isOfPresentPod))
      .then(changed, changed);
  }

  /**
   * Returns the server's pods that were removed while the page was not watching. If that is
   * unknown, as after a restart, it returns all of them.
   * @param {Member} member
   * @param {AbortSignal} signal
   */
  async #removedUnseen(member, signal) {
    const request = { afterCursor: member.cursor, kinds: ["EVENT_KIND_FLEET"], text: "removed" };
    const until = AbortSignal.any([signal, AbortSignal.timeout(CALL_LIMIT_MS)]);
    const page = await member.listEvents(request, until).catch(() => undefined);
    signal.throwIfAborted();
    if (page && !page.nextPageToken) return page.events.map(({ pod }) => pod);
    return this.#podsOf(member).map(({ number }) => number);
  }

  /** @param {number[]} numbers */
  #removed(numbers) {
    const gone = new Set(numbers);
    if (gone.size === 0) return;
    for (const number of gone) {
      this.pods.delete(number);
      this.marks.forget(number);
    }
    for (const listener of this.listeners) listener.removed?.((pod) => gone.has(pod));
  }

  /** @param {PodEvent[]} events @param {Pod[]} pods */
  #applyBatch(events, pods) {
    for (const event of events) {
      this.history.noteEvent(event);
      this.marks.noteEvent(event);
    }
    const removals = events.filter((event) => event.fleet?.change === "CHANGE_REMOVED");
    this.#removed(removals.map(({ pod }) => pod));
    for (const pod of pods) this.#storeStatus(pod);
    for (const listener of this.listeners) listener.events?.(events);
    this.changed();
  }

  /** @param {Pod} pod */
  #storeStatus(pod) {
    this.pods.set(pod.number, pod);
    this.#arrivals.set(pod, performance.now());
    this.history.noteStatus(pod);
    this.marks.noteAlerts(pod);
  }
}
