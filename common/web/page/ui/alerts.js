// Shows the server's alerts: what the console did wrong, and what the faults have done.

import { causeOf, groupAlerts } from "../core/alerts.js";
import { Fleet } from "../core/fleet.js";
import { capitalized, count, timeOf, timeOfDay } from "../core/format.js";
import { podList } from "../core/names.js";
import { SOURCE } from "../core/source.js";
import { commandButton, send } from "./commands.js";
import { button, panel } from "./controls.js";
import { h, keyedList, setText } from "./dom.js";
import { icon } from "./icons.js";
import { showMoment } from "./moment.js";

/** @import { AlertGroup } from "../core/alerts.js" */
/** @import { Alert, Part, Pod, Source } from "../types.js" */

const MOST_ROWS = 8;
const ICONS = { console: "alert", fault: "fault", other: "question" };
const TAGS = { console: "Console mistake", fault: "Added fault", other: "Pod" };

/** Gives an element the colour of a pod's first alert. @param {HTMLElement} element @param {Alert[]} alerts */
export function markCause(element, alerts) {
  if (alerts.length > 0) element.dataset.cause = causeOf(alerts[0]);
  else delete element.dataset.cause;
}

/** Some of a pod's alerts in one line. @param {{title: string, cause: keyof ICONS}[]} alerts */
export function alertLine(alerts) {
  const [{ cause }] = alerts;
  const titles = alerts.map(({ title }) => capitalized(title));
  const more = titles.length > 1 && h("b", {}, `+${titles.length - 1}`);
  const attributes = { class: "trouble", "data-cause": cause, title: titles.join("\n") };
  return h("p", attributes, icon(ICONS[cause]), h("span", {}, titles[0]), more);
}

/** @param {Source} fleet @param {AlertGroup} first @param {boolean} isOfOnePod */
function alertRow(fleet, first, isOfOnePod) {
  let group = first;
  const cause = causeOf(first.latest);
  const where = h("span", "hint");
  const details = h("p", "story");
  const mission = h("a", "button quiet");
  const toLog = button("Show in Log", () => {
    const { time, cursor } = group.latest;
    showMoment(fleet, group.latestPod, { time: timeOf(time), cursor });
  });
  const title = h("b", {}, capitalized(first.latest.title));
  const element = h(
    "li",
    { "data-cause": cause },
    h("span", "cause", icon(ICONS[cause]), TAGS[cause]),
    h("div", {}, title, " ", where, details),
    h("div", "actions", mission, toLog),
  );
  return {
    element,
    update(/** @type {AlertGroup} */ current) {
      group = current;
      const { latest, pods } = group;
      const facts = [
        group.count > 1 && count(group.count, "time"),
        !isOfOnePod && podList(pods),
        latest.time && `${group.count > 1 ? "last " : ""}at ${timeOfDay(timeOf(latest.time))}`,
      ];
      setText(where, facts.filter(Boolean).join(" · "));
      setText(details, isOfOnePod ? latest.details : latest.details.split("\n")[0]);
      toLog.hidden = !latest.cursor;
      // A lab names a mission by the number of one of its servers, which need not be this pod's.
      mission.hidden = latest.mission === 0 || SOURCE === "lab" || fleet.servers.length > 1;
      mission.href = `#/missions/${latest.mission}`;
      setText(mission, `Mission ${latest.mission}`);
    },
  };
}

/**
 * The fleet's panel leaves what is about a pod alone, such as a taken port, to that pod's card.
 * @param {Source} fleet
 * @param {boolean} isOfOnePod
 * @returns {Part<Pod[]>}
 */
export function alertsPanel(fleet, isOfOnePod) {
  /** The pods that have alerts about the past. @type {number[]} */
  let dismissible = [];
  /** How far each server's events were applied when the panel was drawn. @type {string[]} */
  let shownCursors = [];
  const dismiss = commandButton("Dismiss", () =>
    send("FleetService/DismissAlerts", dismissible, (/** @type {number} */ server) => ({
      untilCursor: shownCursors[server],
    })),
  );
  const rows = keyedList(
    h("ul", "alert-rows"),
    (/** @type {AlertGroup} */ { key }) => key,
    (group) => alertRow(fleet, group, isOfOnePod),
  );
  const more = h("p", "hint");
  const element = panel("Needs attention", [dismiss], rows.element, more);
  element.classList.add("alerts");
  return {
    element,
    update(pods) {
      const groups = groupAlerts(pods).filter(
        ({ latest }) => isOfOnePod || causeOf(latest) !== "other",
      );
      const shown = isOfOnePod ? groups : groups.slice(0, MOST_ROWS);
      rows.update(shown);
      more.hidden = shown.length === groups.length;
      setText(more, `The pods' pages have ${count(groups.length - shown.length, "more alert")}.`);
      dismissible = [...new Set(groups.filter((it) => it.count > 0).flatMap((it) => it.pods))];
      shownCursors = fleet instanceof Fleet ? fleet.servers.map(({ cursor }) => cursor) : [];
      dismiss.hidden = dismissible.length === 0;
      element.hidden = groups.length === 0;
      markCause(
        element,
        groups.map(({ latest }) => latest),
      );
    },
  };
}
