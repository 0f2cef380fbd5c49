// Commands on pods, and the buttons that both views have for them.

import { call } from "../core/connect.js";
import { count } from "../core/format.js";
import { idOf, numberOf, pathOf, podList, podName, serverOf } from "../core/names.js";
import { underWay } from "./busy.js";
import { button, enable } from "./controls.js";
import { h } from "./dom.js";
import { messageOf, openDialog, toast } from "./overlays.js";

/** @import { CommandResponse, Part, Pod } from "../types.js" */

/** The error when some pods refused a command. The other pods have carried it out. */
export class CommandError extends Error {
  /** @param {{pod: number, error?: {message: string}}[]} results */
  constructor(results) {
    const [first, ...others] = results.filter((result) => result.error);
    const done = results.filter((result) => !result.error).map(({ pod }) => pod);
    const more = others.length ? ` (${count(others.length, "other pod")} failed too)` : "";
    const good = done.length ? `Done on ${podList(done)}. ` : "";
    super(`${good}${podName(first.pod)}: ${first.error?.message}${more}`);
    this.failed = [first, ...others].map(({ pod }) => pod);
  }
}

/**
 * @param {string} method
 * @param {number[]} numbers
 * @param {object | ((server: number) => object)} [request] Its further fields, or those for each server.
 */
export async function command(method, numbers, request = {}) {
  const groups = [...Map.groupBy(numbers, serverOf)];
  const calls = groups.map(async ([server, ids]) => {
    const fields = typeof request === "function" ? request(server) : request;
    const body = { pods: { numbers: ids.map(numberOf) }, returnPartialSuccess: true, ...fields };
    /** @type {CommandResponse} */
    const { results } = await call(pathOf(server, method), body);
    return results.map((result) => ({ ...result, pod: idOf(server, result.pod) }));
  });
  const outcomes = await Promise.allSettled(calls);
  const refusals = outcomes.filter((outcome) => outcome.status === "rejected");
  if (refusals.length > 0 && refusals.length === outcomes.length) throw refusals[0].reason;
  const results = outcomes.flatMap((outcome, index) =>
    outcome.status === "fulfilled"
      ? outcome.value
      : groups[index][1].map((pod) => ({ pod, changed: false, error: outcome.reason })),
  );
  if (results.some((result) => result.error)) throw new CommandError(results);
}

/** A button that changes something, and so is not there in a trace. @type {typeof button} */
export function commandButton(label, action, look = {}) {
  const commandLook = { ...look, kind: `command ${look.kind ?? ""}` };
  const element = button(label, () => underWay(element, action), commandLook);
  return element;
}

/** The commands that ask for confirmation, each with its method and its warning. */
const CONFIRMATIONS = {
  Restore: [
    "FleetService/Restore",
    "Missions end, and faults, settings and clocks are as at the start.",
  ],
  Remove: [
    "FleetService/RemovePods",
    "A removed pod is switched off and forgotten. Its files stay.",
  ],
  Reprovision: [
    "SiteService/Reprovision",
    "It drops its key and its registered apps, and shows a new passphrase. Extracted packages stay.",
  ],
};

/** @param {keyof CONFIRMATIONS} verb @param {() => number[]} choose @param {string} [icon] */
export function confirmedButton(verb, choose, icon) {
  const [method, text] = CONFIRMATIONS[verb];
  const ask = () => {
    const pods = choose();
    const submit = () => command(method, pods);
    openDialog({ title: `${verb} ${podList(pods)}?`, verb, pods, submit }, h("p", {}, text));
  };
  return commandButton(verb, ask, { icon });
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
    ["Power On", "off", "PowerOn", (pod) => pod.power !== "POWER_ON"],
    ["Power Off", "", "PowerOff", (pod) => pod.power !== "POWER_OFF"],
    ["Reboot", "", "Reboot", (pod) => pod.power === "POWER_ON"],
  ],
  Game: [
    ["Start Game", "running", "StartGame", (pod) => pod.power === "POWER_ON" && !pod.gameRunning],
    // Stop Game also applies after the game has exited, since it cancels the restart.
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
    const element = commandButton(label, () => send(`PowerService/${method}`, numbers()), { icon });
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
