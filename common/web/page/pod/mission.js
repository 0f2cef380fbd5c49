// Power, the game, and the mission's states with the present one lit.

import { count, duration } from "../core/format.js";
import { MAIN_STEPS, STATES, phaseOf } from "../core/phases.js";
import { powerButtons } from "../ui/commands.js";
import { panel } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { healthSentence } from "../ui/health.js";
import { icon } from "../ui/icons.js";
import { gameSwitch, settingBox } from "./settings.js";

/** @import { Part, Pod } from "../types.js" */
/** @import { Context } from "./view.js" */

/** @param {Context} context @returns {Part<Pod>} */
export function missionPanel(context) {
  const steps = Object.values(STATES).map((phase) => {
    const element = h(
      "li",
      { "data-phase": phase.id },
      h("span", "dot", icon(phase.id)),
      phase.name,
    );
    return { phase, element };
  });
  const items = steps.map(({ element }) => element);
  const power = powerButtons();
  const game = gameSwitch(context);
  const boxes = [
    settingBox(context, "watchdog", "Restart game after mission ends (watchdog)"),
    settingBox(context, "waitForPeers", "Wait for every pilot in the egg"),
  ];
  const note = h("span", "hint");
  const health = rebuilt(
    h("ul", { class: "divided hint", "aria-label": "The console's health" }),
    (/** @type {string[]} */ sentences) => sentences.map((sentence) => h("li", {}, sentence)),
  );
  const element = panel(
    "Mission",
    [note],
    h("div", "row spread", power.element, game.element),
    h("ol", "steps", ...items.slice(0, MAIN_STEPS)),
    h("ul", "branches", ...items.slice(MAIN_STEPS)),
    health.element,
    h("div", "row divided", ...boxes.map((box) => box.element)),
  );
  return {
    element,
    update(pod) {
      const present = phaseOf(pod);
      steps.forEach(({ phase, element }, index) => {
        element.ariaCurrent = phase === present ? "step" : null;
        element.classList.toggle("passed", phase !== present && index < present.step);
      });
      const seconds = Math.floor((context.fleet.now() - Date.parse(pod.stateTime)) / 1000);
      setText(
        note,
        `${count(pod.mungaConnectionCount, "console")} connected · ${present.name} for ${duration(seconds)}`,
      );
      health.update(pod.health.map(healthSentence));
      health.element.hidden = pod.health.length === 0;
      power.update([pod]);
      for (const part of [game, ...boxes]) part.update(pod);
    },
  };
}
