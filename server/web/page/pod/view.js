// One pod: all that the original's window has, and its faults and clock.

import { phaseOf, troubles } from "../core/phases.js";
import { send } from "../ui/commands.js";
import { button, enable, phaseBadge, troubleLine } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { clockPanel, faultsPanel } from "./bench.js";
import { eggPanel } from "./egg.js";
import { launcherPanel } from "./launcher.js";
import { logPanel } from "./log.js";
import { missionPanel } from "./mission.js";

/** @import { Fleet } from "../core/fleet.js" */
/** @import { Pod } from "../types.js" */
/**
 * @typedef {object} Context What each panel is given.
 * @property {Fleet} fleet
 * @property {number} number The pod's.
 * @property {() => void} redraw
 * @property {AbortSignal} signal Fires when the view closes.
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
  return { element, update: () => enable(element, find() !== undefined) };
}

/**
 * @param {Fleet} fleet
 * @param {number} number
 * @param {() => void} redraw
 * @param {AbortSignal} signal
 */
export function podView(fleet, number, redraw, signal) {
  const context = { fleet, number, redraw, signal };
  const subtitle = h("span", "subtitle");
  const badge = rebuilt(
    h("div", { role: "status", "aria-label": "State" }),
    (/** @type {ReturnType<typeof phaseOf>} */ phase) => [phaseBadge(phase)],
  );
  const alerts = rebuilt(h("div", "alerts"), (/** @type {string[]} */ all) => all.map(troubleLine));
  const neighbours = [neighbourButton(context, "previous"), neighbourButton(context, "next")];
  const heading = h(
    "div",
    "heading",
    h("h1", {}, `Pod ${number}`),
    badge.element,
    subtitle,
    button("Restore", () => send("FleetService/Restore", [number])),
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
  const content = h("div", "view", heading, alerts.element, h("div", "columns", game, launcher));
  const missing = h(
    "p",
    "empty",
    `This server has no pod ${number}. `,
    h("a", { href: "#/fleet" }, "See the fleet"),
  );

  return {
    element: h("div", {}, content, missing),
    update() {
      const pod = fleet.pods.get(number);
      content.hidden = !pod;
      missing.hidden = Boolean(pod);
      if (!pod) return;
      setText(subtitle, describe(pod));
      badge.update(phaseOf(pod));
      alerts.update(troubles(pod));
      for (const part of [...panels, ...neighbours]) part.update(pod);
    },
  };
}
