// The missions of a server, a lab or a trace, and the chosen one on a timeline.

import { count, timeOf } from "../core/format.js";
import { MissionList, missionKey, podsOf, rangeOf } from "../core/missions.js";
import { absentPod } from "../core/pods.js";
import { Trace } from "../core/trace.js";
import { timeline } from "../fleet/timeline.js";
import { traceScale } from "../trace/scale.js";
import { button, segmented, troubleLine } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { messageOf } from "../ui/overlays.js";
import { missionDetails } from "./details.js";
import { missionSpan } from "./span.js";
import { missionTable } from "./table.js";

/** @import { Mission, Source } from "../types.js" */

const FILTER_NAMES = { all: "All", wrong: "Went wrong", broken: "Broke a rule" };
/** @type {Record<string, {onlyBroken?: boolean, onlyUnsuccessful?: boolean}>} */
const FILTERS = { all: {}, wrong: { onlyUnsuccessful: true }, broken: { onlyBroken: true } };

/** @param {Trace} trace */
function traceSpan(trace) {
  let isShown = false;
  // After a reload, the address has the moment and the zoom that the user had.
  let keepsPlace = location.hash.startsWith("#/missions/") && location.search !== "";
  return {
    ...traceScale(trace),
    forget: () => (isShown = false),
    /** It moves once for each choice, and then leaves the zoom to the user. @param {Mission} mission */
    show(mission) {
      const mustMove = !isShown && !keepsPlace;
      isShown = true;
      keepsPlace = false;
      if (!mustMove) return;
      const { from, to } = rangeOf(mission, trace.overview.endTime);
      trace.showRange((from + to) / 2, to - from);
      trace.goTo({ time: timeOf(mission.startTime) });
    },
  };
}

/** @param {Source} fleet @param {() => void} redraw */
export function missionsView(fleet, redraw) {
  const list = new MissionList(fleet, redraw);
  let filterName = "all";
  const filter = segmented("Missions shown", FILTER_NAMES, (name) => {
    filterName = name;
    list.setFilter(FILTERS[name]);
  });
  filter.update(filterName);
  const span = fleet instanceof Trace ? traceSpan(fleet) : missionSpan(fleet, redraw);
  const lanes = timeline(fleet, span, redraw);
  const details = rebuilt(h("div"), (/** @type {Mission} */ mission) => [
    missionDetails(fleet, mission),
  ]);
  const chosen = h("div", "stack", details.element, lanes.element);
  const table = missionTable();
  const empty = h("p", "empty");
  const newer = button("Newer", () => list.showNewer(), { kind: "quiet" });
  const older = button("Older", () => list.showOlder(), { kind: "quiet" });
  const losses = rebuilt(h("div", "stack tight"), (/** @type {string[]} */ lines) =>
    lines.map(troubleLine),
  );
  const listPanel = h(
    "section",
    { class: "panel", "aria-label": "Missions" },
    table.element,
    empty,
    h("p", "pages", newer, older),
  );

  if (!(fleet instanceof Trace)) {
    fleet.listen({
      jumped: () => list.markStale(),
      events: (events) => events.length > 0 && list.markStale(),
    });
  }

  /** What the list may lack. */
  function lossLines() {
    const lines = fleet.servers
      .filter(({ problem }) => problem)
      .map(({ name, problem }) => `The list lacks the missions of ${name}: ${problem}`);
    if (list.problem) lines.push(`The list is not up to date: ${messageOf(list.problem)}`);
    if (list.chosen === null) lines.push(`There is no mission ${list.chosenKey} here.`);
    const dropped = list.page?.dropped;
    if (dropped) {
      const missions = count(Number(dropped.count), "older mission");
      lines.push(`The server has dropped ${missions}, ${dropped.brokenCount} with a broken rule.`);
    }
    return lines;
  }

  function update() {
    list.refresh();
    const missions = list.page?.missions ?? [];
    table.update(
      missions.map((mission) => ({ mission, isChosen: missionKey(mission) === list.chosenKey })),
    );
    table.element.hidden = missions.length === 0;
    empty.hidden = missions.length > 0 || !list.page;
    const none = filterName === "all" ? "No pod has been sent an egg." : "No mission matches.";
    setText(empty, none);
    newer.hidden = !list.hasNewer;
    older.hidden = !list.page?.nextPageToken;
    losses.update(lossLines());
    chosen.hidden = !list.chosen;
    if (!list.chosen) return;
    span.show(list.chosen);
    details.update(list.chosen);
    // The pods' alerts are about the present, so these lanes have none.
    lanes.update(podsOf(list.chosen).map(absentPod));
  }

  const heading = h("div", "heading spread", h("h1", {}, "Missions"), filter.element);
  return {
    element: h("div", "view", heading, losses.element, chosen, listPanel),
    update,
    /** @param {string} key */
    choose(key) {
      span.forget();
      list.choose(key);
    },
  };
}
