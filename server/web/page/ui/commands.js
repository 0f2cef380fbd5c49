// Commands on pods, and the buttons that both views have for them.

import { call } from "../core/connect.js";
import { count } from "../core/format.js";
import { button, enable } from "./controls.js";
import { h } from "./dom.js";
import { messageOf, toast } from "./overlays.js";

/** @import { CommandResponse, Part, Pod } from "../types.js" */

/**
 * Throws with the first pod that failed. The others have still obeyed.
 * @param {string} method
 * @param {number[]} numbers
 * @param {object} [request]
 */
export async function command(method, numbers, request = {}) {
  /** @type {CommandResponse} */
  const { results } = await call(method, {
    pods: { numbers },
    returnPartialSuccess: true,
    ...request,
  });
  const [first, ...others] = results.filter((result) => result.error);
  if (!first) return;
  const more = others.length ? ` (${count(others.length, "other pod")} failed too)` : "";
  throw new Error(`Pod ${first.pod}: ${first.error?.message}${more}`);
}

/** Tells the user if the work fails, and the caller whether it succeeded. @param {Promise<unknown>} work */
export async function reported(work) {
  try {
    await work;
    return true;
  } catch (error) {
    toast(messageOf(error), "failed");
    return false;
  }
}

/** @param {Parameters<typeof command>} details */
export function send(...details) {
  return reported(command(...details));
}

/** @typedef {[label: string, icon: string, method: string, applies: (pod: Pod) => boolean]} Action */

/** @type {Record<string, Action[]>} */
const GROUPS = {
  Power: [
    ["Power On", "off", "PowerOn", (pod) => pod.power === "POWER_OFF"],
    ["Power Off", "", "PowerOff", (pod) => pod.power !== "POWER_OFF"],
    ["Reboot", "", "Reboot", (pod) => pod.power === "POWER_ON"],
  ],
  Game: [
    ["Start Game", "running", "StartGame", (pod) => pod.power === "POWER_ON" && !pod.gameRunning],
    // Also between the game's exit and its restart, which this calls off.
    ["Stop Game", "stopped", "StopGame", (pod) => pod.power === "POWER_ON"],
    ["Reset", "reset", "ResetGame", (pod) => pod.gameRunning],
  ],
};

/** Each button acts on those of the pods that it makes sense for. @returns {Part<Pod[]>} */
export function powerButtons() {
  /** @type {Pod[]} */
  let pods = [];
  /** @type {(() => void)[]} */
  const updates = [];
  const toButton = (/** @type {Action} */ [label, icon, method, applies]) => {
    const numbers = () => pods.filter(applies).map((pod) => pod.number);
    const element = button(label, () => send(`PowerService/${method}`, numbers()), { icon });
    updates.push(() => enable(element, pods.some(applies)));
    return element;
  };
  const groups = Object.entries(GROUPS).map(([name, actions]) =>
    h("div", { class: "joined", role: "group", "aria-label": name }, ...actions.map(toButton)),
  );
  return {
    element: h("div", "row", ...groups),
    update(chosen) {
      pods = chosen;
      for (const update of updates) update();
    },
  };
}
