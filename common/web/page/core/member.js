// One server of the page's fleet. It converts the server's pod numbers and times to the page's.

import { call } from "./connect.js";
import { timeOf } from "./format.js";
import { idOf, numberOf, pathOf } from "./names.js";

/** @import { EventPage, Pod, PodEvent, Server } from "../types.js" */

/** If an event's time and uptime disagree by more than this, the server's clock was changed. */
const CLOCK_STEP_MS = 250;

/**
 * Moves a timestamp back by `ms`. It keeps the digits past the millisecond, which order the events.
 * @param {string} time
 * @param {number} ms
 */
function earlier(time, ms) {
  const finer = /\.\d{3}(\d+)/u.exec(time)?.[1] ?? "";
  return ms ? new Date(Date.parse(time) - ms).toISOString().replace("Z", `${finer}Z`) : time;
}

export class Member {
  /** @type {Server | undefined} */
  about;
  /** Why the server's pods are out of date, or empty while they are live. */
  problem = "Connecting";
  /** The cursor up to which the server's events have been applied. */
  cursor = "";
  /** When the server last sent a message. */
  heard = 0;
  /** The parts of a snapshot so far. @type {Pod[]} */
  snapshot = [];
  /** In a lab, when the server started, by this machine's clock. @type {number | undefined} */
  #startMs;
  /** How far the server's clock is ahead of this machine's. */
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
    for (const alert of pod.alerts) alert.time &&= earlier(alert.time, this.#offsetMs);
    return pod;
  }

  /**
   * @param {PodEvent} event
   * @param {boolean} [isNew] Whether the event is live, so that it shows the server's present clock
   *   offset.
   */
  takeEvent(event, isNew) {
    const start = this.#startMs ?? NaN;
    const measured = Math.round(timeOf(event.time) - start - parseFloat(event.uptime) * 1000);
    const offset = Math.abs(measured - this.#offsetMs) > CLOCK_STEP_MS ? measured : this.#offsetMs;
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
    const serverRequest = { ...request, pods: { numbers: pods?.numbers.map(numberOf) } };
    /** @type {EventPage} */
    const page = await call(pathOf(this.place, "JournalService/ListEvents"), serverRequest, signal);
    for (const event of page.events) this.takeEvent(event);
    return page;
  }
}
