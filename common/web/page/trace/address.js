// Keeps a trace's moment and zoom in the page's address, so that a reload or a link shows the same.

/** @import { Trace } from "../core/trace.js" */

/** Browsers limit how often a page may change its address. */
const WRITE_DELAY_MS = 100;

/** Goes to what the address says, or else to the trace's end. @param {Trace} trace */
export async function followAddress(trace) {
  const { startTime, endTime } = trace.overview;
  const query = new URLSearchParams(location.search);
  const numberOf = (/** @type {string} */ name) => {
    const value = parseFloat(query.get(name) ?? "");
    return Number.isFinite(value) && value >= 0 ? value : undefined;
  };
  const timeOf = (/** @type {string} */ name, /** @type {number} */ otherwise) => {
    const seconds = numberOf(name);
    return seconds === undefined ? otherwise : startTime + seconds * 1000;
  };
  const event = numberOf("event");
  const count = Math.min(Math.floor(event ?? 0), trace.overview.eventCount);
  await trace.goTo(event === undefined ? { time: timeOf("at", endTime) } : { count });
  const from = timeOf("from", startTime);
  const to = timeOf("to", endTime);
  trace.showRange((from + to) / 2, to - from);

  let timer = 0;
  const write = () => {
    timer = 0;
    history.replaceState(null, "", `/${queryOf(trace)}${location.hash}`);
  };
  const writeSoon = () => (timer ||= window.setTimeout(write, WRITE_DELAY_MS));
  trace.listen({ changed: writeSoon });
  addEventListener("hashchange", writeSoon);
}

/** @param {Trace} trace */
function queryOf({ overview: { startTime, endTime }, moment, range, isAtEvent }) {
  const seconds = (/** @type {number} */ time) => ((time - startTime) / 1000).toFixed(6);
  const query = new URLSearchParams();
  if (isAtEvent) query.set("event", `${moment.count}`);
  else if (moment.time < endTime) query.set("at", seconds(moment.time));
  if (range.to - range.from < endTime - startTime - 0.01) {
    query.set("from", seconds(range.from));
    query.set("to", seconds(range.to));
  }
  return query.size > 0 ? `?${query}` : "";
}
