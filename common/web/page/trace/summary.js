// What went wrong in a trace's run, and what the trace lacks.

import { count, duration, enumWords, timeOfDay } from "../core/format.js";
import { isLab, podList } from "../core/names.js";
import { MARK_HEADINGS, MARK_ICONS } from "../fleet/pins.js";
import { button, panel, troubleLine } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Mark, Overview, Trace } from "../core/trace.js" */

const MOST_ROWS = 12;

/** @param {Trace} trace @param {Mark[]} marks Marks with the same kind and title, on any pods. */
function markRow(trace, marks) {
  const [{ kind, title, story, cursors, times }] = marks;
  const [cursor] = cursors;
  const total = marks.reduce((sum, mark) => sum + mark.times.length, 0);
  const often =
    total > new Set(marks.map(({ pod }) => pod)).size ? ` ${count(total, "time")},` : "";
  const at = `${((times[0] - trace.overview.startTime) / 1000).toFixed(3)} s`;
  const name = `Go to ${at}, the first time of: ${title}`;
  // In a trace of format 1, a listed breach's story has times but does not say where they start.
  const lacksOrigin = story.includes("\n") && !story.includes("in mission");
  const moment = cursor === "" ? { time: times[0] } : { cursor };
  const pods = new Set(marks.flatMap(({ pod, otherPods = [] }) => [pod, ...otherPods]));
  return h(
    "li",
    { "data-mark": kind },
    button(at, () => trace.goTo(moment), { name }),
    h(
      "div",
      {},
      h("b", {}, icon(MARK_ICONS[kind]), `${MARK_HEADINGS[kind]}: ${title}`),
      h("span", "hint", `${often} on ${podList([...pods])}`),
      story !== "" && h("pre", {}, story),
      lacksOrigin && h("p", "hint", "These times count from the mission's first egg."),
      kind === "rule" &&
        cursor === "" &&
        h("p", "hint", "The trace lacks the event of this breach."),
    ),
  );
}

/** @param {Overview["gaps"]} gaps Gaps that all have the same kind. */
function gapLine(gaps) {
  const pods = [...new Set(gaps.map(({ pod }) => pod).filter(Boolean))];
  const whose = [pods.length && podList(pods), gaps.some(({ pod }) => pod === 0) && "broadcasts"];
  const until = timeOfDay(gaps.reduce((last, gap) => Math.max(last, gap.endTime), 0));
  const what = `${enumWords(gaps[0].kind, "KIND_")} of ${whose.filter(Boolean).join(" and ")}`;
  const share = gaps.some(({ startTime }) => startTime !== null) ? "some of the" : "the";
  return h("p", "hint", `The server had dropped ${share} ${what} from up to ${until}.`);
}

/** @param {Trace} trace */
export function summaryPanel(trace) {
  const { failure, marks, gaps, seed, eventCount, startTime, endTime } = trace.overview;
  const sorts = [...Map.groupBy(marks, ({ kind, title }) => `${kind} ${title}`).values()];
  // Many unexpected frames must not hide a fault or a rule.
  const isMinor = (/** @type {Mark[]} */ [{ kind }]) =>
    Number(kind === "unexpected" || kind === "gap");
  const kept = new Set(sorts.toSorted((a, b) => isMinor(a) - isMinor(b)).slice(0, MOST_ROWS));
  const facts = [
    new Date(startTime).toLocaleDateString("en", { dateStyle: "medium" }),
    duration((endTime - startTime) / 1000),
    count(eventCount, "event"),
    ...(isLab() ? [] : [`seed ${seed}`]),
  ];
  const rows = sorts.filter((sort) => kept.has(sort)).map((sort) => markRow(trace, sort));
  const more = sorts.length - rows.length;
  const dropped = trace.overview.droppedBrokenMissions;
  return panel(
    "What happened",
    [h("span", "hint", facts.join(" · "))],
    failure !== "" && h("pre", "failure", failure),
    rows.length > 0 && h("ul", "marks", ...rows),
    rows.length === 0 &&
      failure === "" &&
      h("p", "hint", "The trace shows no fault that fired, and no broken rule."),
    more > 0 && h("p", "hint", `${count(more, "more sort")} of event are marked on the timeline.`),
    dropped > 0 &&
      troubleLine(`The server had dropped ${count(dropped, "mission")} with a broken rule.`),
    ...trace.servers.map(
      ({ name, problem }) =>
        problem !== "" && troubleLine(`The trace has nothing of ${name}: ${problem}`),
    ),
    ...[...Map.groupBy(gaps, (gap) => gap.kind).values()].map(gapLine),
  );
}
