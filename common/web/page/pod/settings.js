// Controls for a pod's settings. They show the server's values, except while a change is pending.

import { serverOf } from "../core/names.js";
import { GAMES } from "../core/phases.js";
import { SOURCE } from "../core/source.js";
import { send } from "../ui/commands.js";
import { checkbox, segmented } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Part, Pod, Settings } from "../types.js" */
/** @import { Context } from "./view.js" */

/** How long after a command's reply its status may take to come by the stream. */
const STREAM_LAG_MS = 2000;

/**
 * Shows the user's choice until the server confirms or refuses it, and else the server's value.
 * @template {keyof Settings} Name
 * @param {Context} context
 * @param {Name} name
 * @param {(value: Settings[Name] | undefined) => void} show
 */
function binding({ number, redraw }, name, show) {
  /** @type {Record<string, unknown> | undefined} */
  let pending;
  return {
    async change(/** @type {unknown} */ value) {
      const settings = (pending = { [name]: value });
      const accepted = await send("FleetService/UpdateSettings", [number], { settings });
      const forget = () => {
        if (pending === settings) pending = undefined;
        redraw();
      };
      setTimeout(forget, accepted ? STREAM_LAG_MS : 0);
    },
    update(/** @type {{settings?: Settings}} */ { settings }) {
      if (pending?.[name] === settings?.[name]) pending = undefined;
      if (!pending) show(settings?.[name]);
    },
  };
}

/** @param {Context} context @returns {Part<Pod>} */
export function gameSwitch(context) {
  const { change, update } = binding(context, "game", (game) => control.update(game));
  const control = segmented("Game reported", GAMES, change);
  for (const input of control.element.querySelectorAll("input"))
    input.disabled = SOURCE === "trace";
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
      lock.hidden =
        !runsCode || context.fleet.servers[serverOf(pod.number)].about?.allowExec !== false;
      box.input.disabled = SOURCE === "trace" || !lock.hidden;
    },
  };
}
