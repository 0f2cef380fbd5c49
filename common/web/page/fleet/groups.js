// The cards, by server. A lone server needs no heading.

import { call } from "../core/connect.js";
import { isLab, pathOf, serverOf } from "../core/names.js";
import { commandButton, reported } from "../ui/commands.js";
import { troubleLine } from "../ui/controls.js";
import { h, keyedList, rebuilt } from "../ui/dom.js";
import { cardGrid } from "./grid.js";

/** @import { Part, Pod, Source } from "../types.js" */
/** @typedef {{place: number, name: string, problem: string, pods: Pod[]}} Group */

/** @param {number} server The server's index in the lab. */
export function addButton(server) {
  const add = () => reported(call(pathOf(server, "FleetService/AddPods"), {}));
  return commandButton("Add Pod", add, { icon: "add" });
}

/**
 * @param {Source} fleet
 * @param {(pod: Pod) => Part<Pod>} makeCard
 * @param {() => void} redraw
 * @returns {Part<Pod[]>}
 */
export function cardGroups(fleet, makeCard, redraw) {
  /** @param {Group} first @returns {Part<Group>} */
  function group({ place, name }) {
    const cards = cardGrid(makeCard, redraw);
    const note = rebuilt(h("div"), (/** @type {string} */ text) => [
      text !== "" && troubleLine(text),
    ]);
    const header = isLab() && h("header", {}, h("h2", {}, name), note.element, addButton(place));
    return {
      element: h("section", { class: "group", "aria-label": name }, header, cards.element),
      update({ problem, pods }) {
        note.update(problem);
        cards.update(pods);
      },
    };
  }
  const keyOf = (/** @type {Group} */ { place, name }) => `${place} ${name}`;
  const groups = keyedList(h("div", "stack"), keyOf, group);
  return {
    element: groups.element,
    update(pods) {
      const podsByServer = Map.groupBy(pods, ({ number }) => serverOf(number));
      groups.update(
        fleet.servers.map(({ name, problem }, place) => ({
          place,
          name,
          problem,
          pods: podsByServer.get(place) ?? [],
        })),
      );
    },
  };
}
