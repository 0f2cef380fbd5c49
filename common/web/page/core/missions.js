// One page of the source's missions, and the mission that the user has chosen.

import { timeOf } from "./format.js";
import { idOf, isLab, serverCalled } from "./names.js";

/** @import { Mission, MissionPage, Source } from "../types.js" */

const PAGE_SIZE = 50;
/** A mission changes with each step of each pod, so the list is fetched no more often than this. */
const REST_MS = 250;
const RETRY_MS = 2000;

/** The name that identifies a mission to its source, as a page token too. @param {Mission} mission */
export function missionKey({ server, number }) {
  return server ? `${server}/${number}` : `${number}`;
}

/** @param {Mission} mission */
export function missionName(mission) {
  return isLab() ? missionKey(mission) : `${mission.number}`;
}

/** Returns the page's id of a pod that a mission names. @param {{server: string, pod: number}} part */
export function podIdOf({ server, pod }) {
  return idOf(serverCalled(server), pod);
}

/** The pods that got an egg, and those that an egg names. @param {Mission} mission */
export function podsOf({ pods, pilots }) {
  const parts = [...pods, ...pilots.filter(({ pod }) => pod !== 0)];
  return [...new Set(parts.map(podIdOf))].sort((a, b) => a - b);
}

/**
 * The mission's time, with a margin on each side.
 * @param {Mission} mission
 * @param {number} now The end of a mission that is not over.
 */
export function rangeOf({ startTime, endTime }, now) {
  const start = timeOf(startTime);
  const end = endTime ? timeOf(endTime) : now;
  const margin = Math.max(1, (end - start) / 10);
  return { from: start - margin, to: endTime ? end + margin : now };
}

export class MissionList {
  /** @type {MissionPage | undefined} */
  page;
  /** The chosen mission's key, which is empty if there is none. */
  chosenKey = "";
  /** This is null if the source does not have that mission. @type {Mission | null | undefined} */
  chosen;
  /** @type {unknown} */
  problem;
  /** @type {{onlyBroken?: boolean, onlyUnsuccessful?: boolean}} */
  #filter = {};
  /** The token of each page that the user has gone through. The last is the one that is shown. */
  #tokens = [""];
  #isStale = true;
  #isLoading = false;
  #restEnd = 0;
  #source;
  #changed;

  /** @param {Source} source @param {() => void} changed */
  constructor(source, changed) {
    this.#source = source;
    this.#changed = changed;
  }

  get hasNewer() {
    return this.#tokens.length > 1;
  }

  markStale() {
    this.#isStale = true;
  }

  /** @param {{onlyBroken?: boolean, onlyUnsuccessful?: boolean}} filter */
  setFilter(filter) {
    this.#filter = filter;
    this.#show([""]);
  }

  showOlder() {
    const token = this.page?.nextPageToken;
    if (token && token !== this.#tokens.at(-1)) this.#show([...this.#tokens, token]);
  }

  showNewer() {
    if (this.hasNewer) this.#show(this.#tokens.slice(0, -1));
  }

  /** @param {string} key */
  choose(key) {
    this.chosenKey = key;
    this.chosen = this.page?.missions.find((mission) => missionKey(mission) === key);
    this.#show(this.#tokens);
  }

  /** @param {string[]} tokens */
  #show(tokens) {
    this.#tokens = tokens;
    this.#isStale = true;
    this.#restEnd = 0;
    this.#changed();
  }

  /** Fetches the missions if they may have changed. Call it while they are on screen. */
  async refresh() {
    if (!this.#isStale || this.#isLoading || performance.now() < this.#restEnd) return;
    this.#isStale = false;
    this.#isLoading = true;
    this.#restEnd = performance.now() + REST_MS;
    try {
      const key = this.chosenKey;
      const page = await this.#list(this.#tokens.at(-1) ?? "", PAGE_SIZE, this.#filter);
      const chosen = key ? await this.#find(key, page) : undefined;
      // The mission at which an older page began may have been dropped.
      if (page.missions.length === 0 && this.hasNewer) this.#show([""]);
      else this.page = page;
      if (key === this.chosenKey) this.chosen = chosen;
      this.problem = undefined;
    } catch (error) {
      this.problem = error;
      this.#isStale = true;
      this.#restEnd = performance.now() + RETRY_MS;
    }
    this.#isLoading = false;
    this.#changed();
  }

  /** @param {string} key @param {MissionPage} page */
  async #find(key, page) {
    const isIt = (/** @type {Mission} */ mission) => missionKey(mission) === key;
    return page.missions.find(isIt) ?? (await this.#list(key, 1, {})).missions.find(isIt) ?? null;
  }

  /** @param {string} pageToken @param {number} pageSize @param {object} filter */
  #list(pageToken, pageSize, filter) {
    return this.#source.listMissions({ ...filter, newestFirst: true, pageSize, pageToken });
  }
}
