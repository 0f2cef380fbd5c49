// The list of missions, one a row.

import { enumWords, timeOf, timeOfDay } from "../core/format.js";
import { missionKey, missionName, podIdOf } from "../core/missions.js";
import { podList, shortName } from "../core/names.js";
import { h, keyedList, rebuilt } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Mission, Part } from "../types.js" */
/** @typedef {{mission: Mission, isChosen: boolean}} Row */

const HEADINGS = ["Mission", "Start", "Pilots", "Map", "Outcome", "Faults", "Rules"];
const MOST_PILOTS = 8;
/** The phase whose colour and icon each outcome has. @type {Record<string, string>} */
const OUTCOME_PHASES = {
  loading: "loading",
  running: "running",
  completed: "ending",
  aborted: "stopped",
  interrupted: "off",
};

/** @param {Mission} mission */
export function outcomeBadge(mission) {
  const outcome = enumWords(mission.outcome, "MISSION_OUTCOME_");
  const phase = OUTCOME_PHASES[outcome] ?? "gap";
  return h("span", { class: "badge", "data-phase": phase }, icon(phase), outcome);
}

/** A pilot that is no known pod goes by its address. @param {Mission} mission */
export function pilotNames({ pilots, pods }) {
  if (pilots.length === 0) return pods.map((pod) => shortName(podIdOf(pod)));
  return pilots.map((pilot) => (pilot.pod ? shortName(podIdOf(pilot)) : pilot.address));
}

/** A fault that fired on several pods is named once. @param {Mission} mission */
export function faultLines({ faults }) {
  const groups = Map.groupBy(faults, ({ description }) => description);
  return [...groups].map(
    ([fault, parts]) => `${podList([...new Set(parts.map(podIdOf))])}: ${fault}`,
  );
}

/** @param {Mission["breaches"]} breaches */
function ruleNames(breaches) {
  return [...new Set(breaches.map(({ rule }) => rule))].join(", ");
}

/** @param {Mission} mission */
function cells(mission) {
  const pilots = pilotNames(mission);
  const href = `#/missions/${encodeURIComponent(missionKey(mission))}`;
  const broken = ruleNames(mission.breaches);
  const unjudged = ruleNames(mission.doubts);
  return [
    h(
      "th",
      { scope: "row" },
      h("a", { href, "aria-label": `Mission ${missionName(mission)}` }, missionName(mission)),
    ),
    h("td", {}, timeOfDay(timeOf(mission.startTime))),
    h("td", {}, pilots.length > MOST_PILOTS ? `${pilots.length} pilots` : pilots.join(", ")),
    h("td", {}, mission.egg?.map ?? ""),
    h("td", {}, outcomeBadge(mission)),
    h("td", "faulty", faultLines(mission).join("; ")),
    h(
      "td",
      {},
      broken !== "" && h("p", "trouble", icon("alert"), broken),
      unjudged !== "" && h("p", "hint", `cannot tell: ${unjudged}`),
    ),
  ];
}

/** @returns {Part<Row>} */
function row() {
  const content = rebuilt(h("tr"), cells);
  const { element } = content;
  element.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLAnchorElement)) element.querySelector("a")?.click();
  });
  return {
    element,
    update({ mission, isChosen }) {
      content.update(mission);
      element.ariaCurrent = isChosen ? "true" : null;
    },
  };
}

/** @returns {Part<Row[]>} */
export function missionTable() {
  const rows = keyedList(h("tbody"), (/** @type {Row} */ { mission }) => missionKey(mission), row);
  const head = h(
    "thead",
    {},
    h("tr", {}, ...HEADINGS.map((text) => h("th", { scope: "col" }, text))),
  );
  return { element: h("table", "missions", head, rows.element), update: rows.update };
}
