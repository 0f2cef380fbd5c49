// One server of the page's fleet. It puts what the server sends into the page's ids and time.

import { call } from "./connect.js";
import { timeOf } from "./format.js";
import { idOf, numberOf, pathOf } from "./names.js";

/** @import { EventPage, Pod, PodEvent, Server } from "../types.js" */

/** An event that is further than this from where its uptime puts it shows that a clock was set. */
const CLOCK_STEP_MS = 250;

/** Keeps the digits past the millisecond, which give the order. @param {string} time @param {number} ms */
function earlier(time, ms) {
  const finer = /\.\d{3}(\d+)/u.exec(time)?.[1] ?? "";
  return ms ? new Date(Date.parse(time) - ms).toISOString().replace("Z", `${finer}Z`) : time;
}

export class Member {
  /** @type {Server | undefined} */
  about;
  /** Why nothing that is shown of it is live. */
  problem = "Connecting";
  /** How far its pods are true. */
  cursor = "";
  /** When it last said anything. */
  heard = 0;
  /** The parts of a snapshot so far. @type {Pod[]} */
  snapshot = [];
  /** In a lab, when it started by this machine's clock. @type {number | undefined} */
  #startMs;
  /** How far its clock is ahead. */
  #offsetMs = 0;

  /** @param {number} place @param {string} name */
  constructor(place, name) {
    this.place = place;
    this.name = name;
  }

  /** @param {Server} about @param {number} [startMs] @param {number} [offsetMs] */
  meet(about, startMs, offsetMs = 0) {
    [this.about, this.#startMs, this.#offsetMs] = [about, startMs, Math.round(offsetMs)];
  }

  get startTime() {
    return this.#startMs ?? timeOf(this.about?.startTime ?? "");
  }

  /** @param {Pod} pod */
  takePod(pod) {
    pod.number = idOf(this.place, pod.number);
    // The clock may have been set since the state began.
    const time = earlier(pod.stateTime, this.#offsetMs);
    const isPossible = this.#startMs === undefined || timeOf(time) < Date.now() + CLOCK_STEP_MS;
    pod.stateTime = isPossible ? time : new Date().toISOString();
    return pod;
  }

  /** @param {PodEvent} event @param {boolean} [isNew] It tells what the server's clock is now. */
  takeEvent(event, isNew) {
    const start = this.#startMs ?? NaN;
    const own = Math.round(timeOf(event.time) - start - parseFloat(event.uptime) * 1000);
    const offset = Math.abs(own - this.#offsetMs) > CLOCK_STEP_MS ? own : this.#offsetMs;
    if (isNew) this.#offsetMs = offset;
    event.pod = idOf(this.place, event.pod);
    event.time = earlier(event.time, offset);
    return event;
  }

  /**
   * @param {{pods?: {numbers: number[]}} & Record<string, unknown>} request
   * @param {AbortSignal} signal
   */
  async listEvents({ pods, ...request }, signal) {
    const own = { ...request, pods: { numbers: pods?.numbers.map(numberOf) } };
    /** @type {EventPage} */
    const page = await call(pathOf(this.place, "JournalService/ListEvents"), own, signal);
    for (const event of page.events) this.takeEvent(event);
    return page;
  }
}
