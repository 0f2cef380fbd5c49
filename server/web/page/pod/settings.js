// Controls for a pod's settings. The server has the last word on what they show.

import { GAMES } from "../core/phases.js";
import { send } from "../ui/commands.js";
import { checkbox, segmented } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Part, Pod, Settings } from "../types.js" */
/** @import { Context } from "./view.js" */

/**
 * Shows the user's choice at once, and takes it back if the server refuses it.
 * @template {keyof Settings} Name
 * @param {Context} context
 * @param {Name} name
 * @param {(value: Settings[Name] | undefined) => void} show
 */
function binding({ number }, name, show) {
  /** @type {Settings[Name] | undefined} */
  let truth;
  return {
    async change(/** @type {unknown} */ value) {
      const settings = { [name]: value };
      if (!(await send("FleetService/UpdateSettings", [number], { settings }))) show(truth);
    },
    update(/** @type {{settings?: Settings}} */ { settings }) {
      if (settings?.[name] !== truth) show((truth = settings?.[name]));
    },
  };
}

/** @param {Context} context @returns {Part<Pod>} */
export function gameSwitch(context) {
  const { change, update } = binding(context, "game", (game) => control.update(game));
  const control = segmented("Game reported", GAMES, change);
  return { element: control.element, update };
}

/**
 * @param {Context} context
 * @param {"watchdog" | "waitForPeers" | "realLaunch" | "autoRestart" | "runPostinstall"} name
 * @param {string} label
 * @returns {Part<Pod>}
 */
export function settingBox(context, name, label) {
  const { change, update } = binding(context, name, (on) => (box.input.checked = on ?? false));
  const box = checkbox(label, change);
  const lock = h(
    "small",
    {},
    icon("lock"),
    "Needs a server started with ",
    h("code", {}, "--allow-exec"),
  );
  const runsCode = name === "realLaunch" || name === "runPostinstall";
  if (runsCode) box.element.append(lock);
  return {
    element: box.element,
    update(pod) {
      update(pod);
      box.input.disabled = runsCode && !context.fleet.server?.allowExec;
      lock.hidden = !box.input.disabled;
    },
  };
}
