// One pod's status polls, which only a live stream has.

import { stream } from "./connect.js";
import { count, timeOf } from "./format.js";
import { numberOf, pathOf } from "./names.js";
import { Series } from "./series.js";

/** @import { PodEvent, PollsResponse } from "../types.js" */
/** @import { Member } from "./member.js" */

const MAX_POLLS_KEPT = 1000;
export const TOO_MANY_POLLS = "Earlier polls are left out.";

export class Polls {
  /** @type {Series<PodEvent>} */
  series = new Series(MAX_POLLS_KEPT, TOO_MANY_POLLS);
  #following = new AbortController();
  #changed;
  #pod;

  /** @param {number} pod @param {() => void} changed */
  constructor(pod, changed) {
    this.#pod = pod;
    this.#changed = changed;
  }

  stop() {
    this.#following.abort();
  }

  clear() {
    this.series = new Series(MAX_POLLS_KEPT, TOO_MANY_POLLS);
  }

  /** @param {Member} server The pod's server. @param {() => number} now */
  async follow(server, now) {
    this.stop();
    const { signal } = (this.#following = new AbortController());
    const { series } = this;
    const addGap = (/** @type {string} */ gap) =>
      series.addGap(series.entries.at(-1)?.time ?? now(), gap);
    if (series.entries.length > 0) addGap("Polls are missing here: the page was not listening.");
    const pods = { numbers: [numberOf(this.#pod)] };
    try {
      /** @type {AsyncGenerator<PollsResponse>} */
      const feed = stream(pathOf(server.place, "JournalService/WatchPolls"), { pods }, signal);
      for await (const { events, droppedCount } of feed) {
        const dropped = Number(droppedCount);
        if (dropped) addGap(`Up to ${count(dropped, "poll event")} came too fast to show.`);
        for (const event of events) series.add(timeOf(server.takeEvent(event).time), event);
        this.#changed();
      }
    } catch {
      if (!signal.aborted) addGap("The polls stopped.");
      this.#changed();
    }
  }
}
