// One pod: all that the original's window has, and its faults and clock.

import { podList, podName } from "../core/names.js";
import { phaseOf } from "../core/phases.js";
import { Trace } from "../core/trace.js";
import { timeline } from "../fleet/timeline.js";
import { traceScale } from "../trace/scale.js";
import { alertsPanel } from "../ui/alerts.js";
import { confirmedButton } from "../ui/commands.js";
import { button, enable, phaseBadge } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { logPanel } from "../ui/log.js";
import { clockPanel, faultsPanel } from "./bench.js";
import { eggPanel } from "./egg.js";
import { launcherPanel } from "./launcher.js";
import { missionPanel } from "./mission.js";

/** @import { Pod, Source } from "../types.js" */
/**
 * @typedef {object} Context What each panel is given.
 * @property {Source} fleet
 * @property {number} number The pod's number.
 * @property {() => void} redraw
 * @property {AbortSignal} signal Fires when the view closes.
 * @property {string} [cursor] The event at which the log opens, in place of the newest.
 */

/** @type {Record<string, string>} */
const ROLES = { ROLE_LIVE_CAMERA: "live camera", ROLE_MISSION_REVIEW: "mission review" };

/** @param {Pod} pod */
function describe({ address, ports, settings, leaseHolder }) {
  const parts = [
    `${address}:${ports?.munga}`,
    `host ${settings?.hostId}`,
    ROLES[settings?.role ?? ""],
    leaseHolder && `leased to ${leaseHolder}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {Context} context @param {"previous" | "next"} way */
function neighbourButton({ fleet, number }, way) {
  const find = () =>
    way === "next"
      ? fleet.inOrder().find((pod) => pod.number > number)
      : fleet.inOrder().findLast((pod) => pod.number < number);
  const go = () => (location.hash = `#/pods/${find()?.number}`);
  const element = button("", go, { icon: way, name: `Go to the ${way} pod` });
  element.id = `${way}-pod`;
  return { element, update: () => enable(element, find() !== undefined) };
}

/** @param {Context} context */
export function podView(context) {
  const { fleet, number, redraw } = context;
  const subtitle = h("span", "subtitle");
  const badge = rebuilt(
    h("div", { role: "status", "aria-label": "State" }),
    (/** @type {ReturnType<typeof phaseOf>} */ phase) => [phaseBadge(phase)],
  );
  const alerts = alertsPanel(fleet, true);
  const trace = fleet instanceof Trace ? fleet : undefined;
  const lanes = trace && timeline(trace, traceScale(trace, number), redraw);
  const neighbours = [neighbourButton(context, "previous"), neighbourButton(context, "next")];
  const heading = h(
    "div",
    "heading",
    h("h1", {}, podName(number)),
    badge.element,
    subtitle,
    confirmedButton("Restore", () => [number]),
    h("div", "joined", ...neighbours.map(({ element }) => element)),
  );

  const makers = [missionPanel, eggPanel, logPanel, faultsPanel, clockPanel, launcherPanel];
  const panels = makers.map((make) => make(context));
  const [mission, egg, log, faults, clock, launcher] = panels.map(({ element }) => element);
  const game = h(
    "div",
    "stack",
    mission,
    h("div", "viewers", egg, log),
    h("div", "bench", faults, clock),
  );
  const content = h("div", "view", alerts.element, h("div", "columns", game, launcher));
  const missing = h(
    "p",
    "empty",
    `There is no ${podList([number])}${lanes ? " at this moment" : ""}. `,
    h("a", { href: "#/fleet" }, "See the fleet"),
  );

  return {
    element: h("div", "view", heading, lanes?.element, content, missing),
    update() {
      const pod = fleet.pods.get(number);
      heading.hidden = content.hidden = !pod;
      lanes?.update(pod ? [pod] : (trace?.absent().filter((it) => it.number === number) ?? []));
      missing.hidden = Boolean(pod);
      if (!pod) return;
      content.classList.toggle("stale", phaseOf(pod).id === "gap");
      setText(subtitle, describe(pod));
      badge.update(phaseOf(pod));
      alerts.update([pod]);
      for (const part of [...panels, ...neighbours]) part.update(pod);
    },
  };
}
