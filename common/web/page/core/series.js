// History in order of time. It keeps only the newest part, and has a gap wherever something is missing.

/**
 * @template T
 * @typedef {{time: number, item: T, gap?: undefined} | {time: number, item?: undefined, gap:
 *   string}} Entry A gap's text says why entries are missing. The gap lasts until the next entry.
 */

/** @template T */
export class Series {
  /** Oldest first. @type {Entry<T>[]} */
  entries = [];
  #limit;
  #overflow;

  /**
   * @param {number} limit
   * @param {string} overflow The text of the gap that replaces the oldest entries once the limit is
   *   passed.
   */
  constructor(limit, overflow) {
    this.#limit = limit;
    this.#overflow = overflow;
  }

  /** @param {number} time @param {T} item */
  add(time, item) {
    this.#push({ time, item });
  }

  /** @param {number} time @param {string} gap */
  addGap(time, gap) {
    if (this.entries.at(-1)?.gap !== gap) this.#push({ time, gap });
  }

  /** @param {Entry<T>} entry */
  #push(entry) {
    if (this.entries.push(entry) <= this.#limit) return;
    this.entries.splice(0, 2, { time: this.entries[0].time, gap: this.#overflow });
  }
}
