// The protocol log, newest first.

import { count, enumWords, fromBase64, hexDump, timeOf, timeOfDay } from "../core/format.js";
import { podName, serverOf } from "../core/names.js";
import { Fleet } from "../core/fleet.js";
import { LogWindow, WINDOW, hasText } from "../core/log.js";
import { Polls, TOO_MANY_POLLS } from "../core/polls.js";
import { Trace } from "../core/trace.js";
import { button, checkbox, panel, searchBox } from "./controls.js";
import { h, keyedList, setText } from "./dom.js";
import { icon } from "./icons.js";
import { messageOf } from "./overlays.js";

/** @import { PodEvent } from "../types.js" */
/** @import { Context } from "../pod/view.js" */
/** @typedef {import("../core/series.js").Entry<PodEvent>} Entry */

const POLLS_SHOWN = 100;

/** @param {PodEvent} event */
function rawText({ frame, call }) {
  if (call) return `${call.request}\n${call.reply}`;
  if (!frame) return "";
  const bytes = fromBase64(frame.data);
  const rest = frame.sizeBytes - bytes.length;
  return hexDump(bytes) + (rest > 0 ? `\nand ${count(rest, "more byte")}` : "");
}

/** @param {PodEvent} event */
function lookOf({ frame, call, notice, fault, leftOut, breach }) {
  if (breach) return "odd";
  if (frame?.unexpected || call?.unexpected || call?.error || notice?.warning) return "odd";
  return fault?.change === "CHANGE_FIRED" ? "fired" : leftOut ? "gap" : "";
}

/**
 * Merges events and polls by time, keeping the order within each list.
 * @param {Entry[]} events
 * @param {Entry[]} polls
 */
function merged(events, polls) {
  const all = [];
  for (let event = 0, poll = 0; event + poll < events.length + polls.length;) {
    const isPollNext = polls[poll]?.time < (events[event]?.time ?? Infinity);
    all.push(isPollNext ? polls[poll++] : events[event++]);
  }
  return all;
}

/** With pod number 0, it is the log of all pods. @param {Context} context */
export function logPanel({ fleet, number, redraw, signal, cursor }) {
  const trace = fleet instanceof Trace ? fleet : undefined;
  let stale = true;
  /** The cursor of the row that stands out. */
  let chosen = "";
  /** Where the list scrolls once it has its new rows. @type {"chosen" | "newest" | undefined} */
  let scrollTarget;
  /** Whether the page has yet to scroll to the log, which a link has opened at an event. */
  let mustComeIntoView = cursor !== undefined;
  /** The end of the log when it was paused. */
  let heldCursor = "";
  /** The polls that are shown while the log is paused. @type {Entry[] | undefined} */
  let heldPolls;

  const changed = () => {
    stale = true;
    redraw();
  };
  const log = new LogWindow(fleet, number, changed);
  const polls = new Polls(number, changed);
  const search = searchBox("Filter", reload);
  const pause = checkbox("Pause", (on) => (on ? hold() : resume()));
  const withPolls = checkbox("Polls", () => {
    polls.clear();
    followPolls();
  });
  const hex = checkbox("Hex", (on) => list.element.classList.toggle("raw", on));
  const older = button("Older", () => hold(() => log.showOlder()), { kind: "quiet" });
  const newer = button("Newer", () => hold(() => log.showNewer()), { kind: "quiet" });
  const note = h("span", "hint");
  const footer = h("p", "rest", note, h("span", {}, newer, older));
  const list = keyedList(
    h("ol", { class: "log scroll", tabindex: "0", "aria-label": "Entries" }),
    (/** @type {Entry} */ entry) =>
      entry.item?.cursor || entry.item || `${entry.gap} ${entry.time}`,
    ({ item, gap }) =>
      item ? row(item) : { element: h("li", "gap", h("span", "text", gap ?? "")) },
  );

  /** @param {PodEvent} event */
  function row(event) {
    const [look, raw, time] = [lookOf(event), rawText(event), timeOf(event.time)];
    const title = trace ? "Go to this moment" : "Show among its neighbours";
    const stamp = event.cursor ? h("button", { title }) : h("time");
    stamp.append(timeOfDay(time));
    if (event.cursor) stamp.addEventListener("click", () => choose(event.cursor));
    const marks = trace?.marks.get(event.pod) ?? [];
    const breaches = marks.filter(
      (mark) => mark.kind === "rule" && mark.cursors.includes(event.cursor),
    );
    const sign = look === "odd" ? "alert" : look === "fired" ? "fault" : "";
    const element = h(
      "li",
      look,
      stamp,
      h("span", "kind", number ? enumWords(event.kind, "EVENT_KIND_") : podName(event.pod)),
      h("span", "text", sign !== "" && icon(sign), event.text),
      ...breaches.map(({ story }) => h("span", "breach", icon("alert"), story.split("\n")[0])),
      raw !== "" && h("pre", {}, raw),
    );
    const update = () => (element.ariaCurrent = chosen && event.cursor === chosen ? "true" : null);
    return { element, update };
  }

  /** @param {string} cursor */
  function choose(cursor) {
    search.value = log.text = "";
    if (trace) return trace.goTo({ cursor });
    return hold(() => showAround(cursor));
  }

  /** @param {string | undefined} cursor */
  async function showAround(cursor) {
    await log.showAround(cursor);
    // The moment's own event may be another pod's, in which case the row before it is chosen.
    chosen = log.anchor;
    scrollTarget = "chosen";
    changed();
  }

  /** @param {() => unknown} [move] */
  function hold(move) {
    pause.input.checked = true;
    heldPolls ??= [...polls.series.entries];
    if (fleet instanceof Fleet) heldCursor ||= fleet.servers[serverOf(number)].cursor;
    changed();
    return move?.();
  }

  function release() {
    pause.input.checked = false;
    heldPolls = undefined;
    heldCursor = chosen = "";
    // The address would otherwise lead back to the event at which the log was opened.
    if (location.hash.includes("/log/")) history.replaceState(null, "", `#/pods/${number}`);
  }

  function resume() {
    release();
    return reload();
  }

  async function reload() {
    log.text = search.value.trim().toLowerCase();
    if (trace) return showAround(trace.moment.event?.cursor);
    await log.showNewest(heldCursor);
    scrollTarget = "newest";
    changed();
  }

  /** The pod is gone, and nothing of it may pass for a later pod's of its number. */
  function forgetPod() {
    release();
    log.clear();
    polls.stop();
    polls.clear();
    changed();
  }

  function followPolls() {
    polls.stop();
    if (fleet instanceof Fleet && withPolls.input.checked && !document.hidden) {
      polls.follow(fleet.servers[serverOf(number)], () => fleet.now());
    }
    changed();
  }

  /** Oldest first. @returns {Entry[]} */
  function entries() {
    const events = log.events.map((item) => ({ time: timeOf(item.time), item }));
    const from = log.hasOlder && events.at(0)?.time;
    const to = log.endsInPast && events.at(-1)?.time;
    const found = (withPolls.input.checked ? (heldPolls ?? polls.series.entries) : []).filter(
      ({ time, item }) =>
        time >= (from || 0) && time <= (to || Infinity) && (!item || hasText(item, log.text)),
    );
    const shown = found.slice(-POLLS_SHOWN);
    if (found.length > POLLS_SHOWN) shown.unshift({ time: shown[0].time, gap: TOO_MANY_POLLS });
    const gap = trace
      ? "The trace has nothing earlier."
      : "The server has dropped earlier entries.";
    const start = log.isCut && !log.hasOlder ? [{ time: 0, gap }] : [];
    return [...start, ...merged(events, shown)];
  }

  /** @param {boolean} isEmpty */
  function noteText(isEmpty) {
    if (log.problem) return `The log is not up to date: ${messageOf(log.problem)}`;
    if (isEmpty && log.isLoading) return "";
    if (isEmpty && !log.text) return "Nothing yet.";
    if (isEmpty && trace) return "Nothing matches. Polls are no events; vpodctl decode shows them.";
    if (isEmpty && withPolls.input.checked) return "Nothing matches.";
    if (isEmpty) return "Nothing matches. Tick Polls to see StateQuery and the other polls.";
    if (trace) return "";
    if (pause.input.checked) return "Paused. The server keeps new entries.";
    return log.hasOlder ? `These are the newest ${WINDOW}.` : "";
  }

  function scrollToChosen() {
    const chosenBox = list.element.querySelector("[aria-current]")?.getBoundingClientRect();
    const frame = list.element.getBoundingClientRect();
    if (!chosenBox || (chosenBox.top >= frame.top && chosenBox.bottom <= frame.bottom)) return;
    list.element.scrollTop += chosenBox.top - frame.top - frame.height / 2;
  }

  fleet.listen(
    {
      jumped() {
        followPolls();
        if (trace || !pause.input.checked) reload();
      },
      removed(isGone) {
        if (isGone(number)) forgetPod();
      },
      events(events) {
        const podEvents = events.filter((event) => event.pod === number);
        if (podEvents.length === 0 || pause.input.checked) return;
        if (podEvents.some((event) => event.fleet?.change === "CHANGE_ADDED")) {
          followPolls();
          reload();
        } else log.append(podEvents);
      },
    },
    signal,
  );
  document.addEventListener("visibilitychange", () => document.hidden && polls.stop(), { signal });
  signal.addEventListener("abort", () => polls.stop());
  if (cursor && !trace) choose(cursor);
  else reload();

  const tools = [search, !trace && pause.element, !trace && withPolls.element, hex.element];
  const element = panel("Protocol log", tools, h("div", "content", list.element, footer));
  return {
    element,
    update() {
      if (!stale) return;
      stale = false;
      const shown = entries().reverse();
      list.update(shown);
      setText(note, noteText(shown.every(({ item }) => !item)));
      [older.hidden, newer.hidden] = [!log.hasOlder, !log.hasNewer];
      footer.hidden = !note.textContent && older.hidden && newer.hidden;
      if (scrollTarget === "chosen") scrollToChosen();
      if (scrollTarget === "newest") list.element.scrollTop = 0;
      if (scrollTarget && mustComeIntoView) element.scrollIntoView({ block: "nearest" });
      if (scrollTarget) mustComeIntoView = false;
      scrollTarget = undefined;
    },
  };
}
