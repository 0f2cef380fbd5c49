// One pod at a glance.

import { count } from "../core/format.js";
import { podList, podName } from "../core/names.js";
import { GAMES, MAIN_STEPS, phaseOf, troubles } from "../core/phases.js";
import { phaseBadge, troubleLine } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** @import { Part, Pod } from "../types.js" */

/** @type {Record<string, string>} */
const POWER_WORDS = { POWER_ON: "On", POWER_OFF: "Off", POWER_BOOTING: "Booting" };

/** @param {Pod} pod */
function summarise(pod) {
  const { requestId, passphrase, network } = pod.provisioning ?? {};
  const install = pod.launcher?.installs.findLast(({ phase }) =>
    /RECEIVING|EXTRACTING/u.test(phase),
  );
  return {
    phase: phaseOf(pod),
    game: GAMES[pod.settings?.game ?? ""],
    power: POWER_WORDS[pod.power] ?? "Unknown",
    consoles: pod.mungaConnectionCount,
    faults: pod.faults.map((fault) => fault.description),
    trouble: troubles(pod).at(0),
    /** The icon and the text of the last line. */
    footnote: [
      install && ["save", `Installing, ${install.percent}%`],
      pod.leaseHolder && ["lock", `Leased to ${pod.leaseHolder}`],
      pod.clock?.paused && ["suspended", "Clock paused"],
      requestId && ["key", `ID ${requestId}${passphrase && ` · ${passphrase}`}`],
      pod.provisioning?.provisioned && ["ending", network?.name || "Provisioned"],
    ].find(Array.isArray),
  };
}

/** @param {string} iconName @param {string} text @param {Record<string, string>} [attributes] */
function fact(iconName, text, attributes = {}) {
  return h("span", { class: "fact", ...attributes }, icon(iconName), h("span", {}, text));
}

/** @param {ReturnType<typeof summarise>} summary */
function body({ phase, game, power, consoles, faults, trouble, footnote }) {
  const progress = h("div", { class: "progress", "data-phase": phase.id });
  progress.style.setProperty("--done", String(phase.step / MAIN_STEPS));
  const faultLook = { class: "fact faulty", title: faults.join("\n") };
  return [
    h("div", "state", phaseBadge(phase), h("span", "game", game)),
    progress,
    h(
      "div",
      "row",
      fact("off", power),
      fact("console", count(consoles, "console")),
      faults.length > 0 && fact("fault", count(faults.length, "fault"), faultLook),
    ),
    trouble ? troubleLine(trouble) : footnote && fact(footnote[0], footnote[1]),
  ];
}

/**
 * @param {number} number
 * @param {() => boolean} isSelected
 * @param {(selected: boolean) => void} onSelect
 * @returns {Part<Pod>}
 */
export function podCard(number, isSelected, onSelect) {
  const box = h("input", { type: "checkbox", "aria-label": `Select ${podList([number])}` });
  box.addEventListener("change", () => onSelect(box.checked));
  const address = h("span", "address");
  const title = h("h2", {}, h("a", { href: `#/pods/${number}` }, podName(number)));
  const details = rebuilt(h("div", "details"), body);
  const header = h("header", {}, h("label", "commands", box), title, address);
  const attributes = { class: "card", "aria-label": podName(number) };
  const element = h("article", attributes, header, details.element);
  /** @type {Pod | undefined} */
  let shown;
  return {
    element,
    update(pod) {
      if (box.checked !== isSelected()) box.checked = isSelected();
      if (pod === shown) return;
      shown = pod;
      const summary = summarise(pod);
      setText(address, pod.address);
      details.update(summary);
      element.classList.toggle("troubled", summary.trouble !== undefined);
      element.classList.toggle("stale", summary.phase.id === "gap");
    },
  };
}
