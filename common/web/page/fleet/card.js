// One pod at a glance.

import { causeOf } from "../core/alerts.js";
import { count } from "../core/format.js";
import { podList, podName } from "../core/names.js";
import { GAMES, MAIN_STEPS, phaseOf } from "../core/phases.js";
import { alertLine, markCause } from "../ui/alerts.js";
import { phaseBadge, podLabel } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { linkFact, linkSummaries } from "../ui/health.js";
import { icon } from "../ui/icons.js";

/** @import { Part, Pod } from "../types.js" */

/** @param {Pod} pod */
function summarise(pod) {
  const { requestId, passphrase, network } = pod.provisioning ?? {};
  const install = pod.launcher?.installs.findLast(({ phase }) =>
    /RECEIVING|EXTRACTING/u.test(phase),
  );
  const isLauncherUsed = pod.health.some(({ link }) => link === "LINK_LAUNCHER");
  return {
    phase: phaseOf(pod),
    game: GAMES[pod.settings?.game ?? ""],
    links: linkSummaries(pod),
    consoles: pod.mungaConnectionCount,
    faults: pod.faults.map((fault) => fault.description),
    firedCount: pod.faults.filter((fault) => fault.fireCount > 0).length,
    alerts: pod.alerts.map((alert) => ({ title: alert.title, cause: causeOf(alert) })),
    /** The icon and the text of the last line. */
    footnote: [
      install && ["save", `Installing, ${install.percent}%`],
      pod.leaseHolder && ["lock", `Leased to ${pod.leaseHolder}`],
      pod.clock?.paused && ["suspended", "Clock paused"],
      requestId && ["key", `ID ${requestId}${passphrase && ` · ${passphrase}`}`],
      pod.provisioning?.provisioned && network?.name && ["ending", network.name],
      pod.provisioning?.provisioned && !isLauncherUsed && ["ending", "Provisioned"],
    ].find(Array.isArray),
  };
}

/** @param {string} iconName @param {string} text @param {Record<string, string>} [attributes] */
function fact(iconName, text, attributes = {}) {
  return h("span", { class: "fact", ...attributes }, icon(iconName), h("span", {}, text));
}

/** @param {string[]} faults Their descriptions. @param {number} firedCount */
function faultFact(faults, firedCount) {
  const share = firedCount === faults.length ? "" : `, ${firedCount}`;
  const text = count(faults.length, "fault") + (firedCount > 0 ? `${share} fired` : "");
  return fact("fault", text, { class: "fact faulty", title: faults.join("\n") });
}

/** @param {ReturnType<typeof summarise>} summary */
function body({ phase, game, links, consoles, faults, firedCount, alerts, footnote }) {
  const progress = h("div", { class: "progress", "data-phase": phase.id });
  progress.style.setProperty("--done", String(phase.step / MAIN_STEPS));
  // A trace's past moments have no health.
  const health =
    links.length > 0 ? links.map(linkFact) : [fact("console", count(consoles, "console"))];
  const notes = [
    faults.length > 0 && faultFact(faults, firedCount),
    footnote && fact(footnote[0], footnote[1]),
  ];
  return [
    h("div", "state", phaseBadge(phase), h("span", "game", game)),
    progress,
    h("div", "row", ...health),
    // What a fault did must not hide behind the console's mistakes, since it often explains them.
    ...[...Map.groupBy(alerts, ({ cause }) => cause === "console").values()].map(alertLine),
    notes.some(Boolean) && h("div", "row", ...notes),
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
  const link = h("a", { href: `#/pods/${number}` }, podLabel(number));
  const title = h("h2", {}, link);
  const details = rebuilt(h("div", "details"), body);
  const header = h("header", {}, h("label", "commands", box), title, address);
  const attributes = { class: "card", "aria-label": podName(number) };
  const element = h("article", attributes, header, details.element);
  // What has a tip lies above the link, which otherwise covers the whole card.
  details.element.addEventListener("click", () => link.click());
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
      markCause(element, pod.alerts);
      element.classList.toggle("stale", summary.phase.id === "gap");
    },
  };
}
