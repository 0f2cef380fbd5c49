// The mission that the user has chosen: its egg, its faults, and the story of each breach.

import { duration, timeOf, timeOfDay } from "../core/format.js";
import { missionName, podIdOf } from "../core/missions.js";
import { Trace } from "../core/trace.js";
import { saveMissionButton } from "../trace/save.js";
import { button, facts, panel } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { showMoment } from "../ui/moment.js";
import { faultLines, outcomeBadge, pilotNames } from "./table.js";

/** @import { Mission, Source } from "../types.js" */

/** @param {Source} fleet @param {Mission} mission @param {Mission["breaches"][number]} breach */
function breachRow(fleet, mission, breach) {
  const { cursor } = breach;
  const isKept =
    !(fleet instanceof Trace) || fleet.overview.marks.some((mark) => mark.cursors.includes(cursor));
  const moment = { time: timeOf(mission.startTime), cursor };
  return h(
    "li",
    { "data-cause": "console" },
    h("span", "cause", icon("alert"), "Console mistake"),
    h("p", "story", breach.story),
    h(
      "div",
      "actions",
      isKept && button("Show in Log", () => showMoment(fleet, podIdOf(breach), moment)),
    ),
  );
}

/** @param {Source} fleet @param {Mission} mission */
export function missionDetails(fleet, mission) {
  const { egg, startTime, endTime, breaches, doubts } = mission;
  const start = timeOf(startTime);
  const length = endTime ? `, for ${duration((timeOf(endTime) - start) / 1000)}` : "";
  return panel(
    `Mission ${missionName(mission)}`,
    [outcomeBadge(mission), saveMissionButton(mission)],
    facts({
      Start: timeOfDay(start) + length,
      Egg: [egg?.adventure, egg?.map, egg?.scenario].filter(Boolean).join(" · "),
      Pilots: pilotNames(mission).join(", "),
      Faults: faultLines(mission).join("; "),
    }),
    breaches.length > 0 &&
      h("ul", "alert-rows", ...breaches.map((it) => breachRow(fleet, mission, it))),
    ...doubts.map(({ story }) => h("p", "hint", story)),
  );
}
