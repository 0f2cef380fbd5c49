// The console's health on a pod's links: when it last polled, and its connections.

import { count, duration } from "../core/format.js";
import { h } from "./dom.js";

/** @import { LinkHealth, Pod } from "../types.js" */

/** @type {Record<string, string>} */
const LINK_NAMES = { LINK_MUNGA: "Munga", LINK_LAUNCHER: "Launcher" };
/** More connections than this are shown as a number. */
const MOST_DOTS = 4;

/** It is coarse, so that a steady console's cards keep still. @param {string} time */
function shortAge(time) {
  const seconds = parseFloat(time);
  if (seconds < 1) return "<1s";
  if (seconds < 120) return `${Math.floor(seconds)}s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)}min` : `${Math.floor(seconds / 3600)}h`;
}

/** @param {string} time */
function interval(time) {
  const seconds = parseFloat(time);
  return seconds < 0.95 ? `${Number((seconds * 1000).toPrecision(1))} ms` : duration(seconds);
}

/** @param {LinkHealth} health */
export function healthSentence({ link, sinceLastPoll, usualInterval, ...health }) {
  const polls = sinceLastPoll ? `last poll ${shortAge(sinceLastPoll)} ago` : "not polled";
  const usual = usualInterval ? `, usually every ${interval(usualInterval)}` : "";
  const connections = count(health.connectionCount, "connection");
  return `${LINK_NAMES[link]}: ${polls}${usual}; ${connections}, ${health.maxConnectionCount} at most`;
}

/** What a card shows of each link. @param {Pod} pod */
export function linkSummaries({ health, alerts }) {
  return health.map((link) => {
    const name = LINK_NAMES[link.link];
    const isAboutLink = (/** @type {string} */ title) =>
      title.toLowerCase().includes(`${name.toLowerCase()} link`);
    return {
      name,
      age: link.sinceLastPoll ? shortAge(link.sinceLastPoll) : "",
      connections: link.connectionCount,
      sentence: healthSentence(link),
      hasAlert: alerts.some(
        ({ kind, title }) => /SILENCE|CONNECTIONS/u.test(kind) && isAboutLink(title),
      ),
    };
  });
}

/** @param {ReturnType<typeof linkSummaries>[number]} link */
export function linkFact({ name, age, connections, sentence, hasAlert }) {
  const dots = Array.from({ length: Math.max(1, connections) }, () => h("i"));
  const shown = connections > MOST_DOTS ? [`×${connections}`] : dots;
  const look = `fact health${hasAlert ? " unwell" : ""}`;
  return h(
    "span",
    { class: look, title: sentence, role: "img", "aria-label": sentence },
    h("span", connections > 0 ? "connections open" : "connections", ...shown),
    h("span", {}, `${name} ${age}`),
  );
}
