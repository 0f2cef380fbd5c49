// The protocol log, newest first.

import { call, stream } from "../core/connect.js";
import { count, enumWords, fromBase64, hexDump, timeOfDay } from "../core/format.js";
import { checkbox, panel, searchBox } from "../ui/controls.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { messageOf } from "../ui/overlays.js";

/** @import { EventPage, Part, Pod, PodEvent, PollsResponse } from "../types.js" */
/** @import { Context } from "./view.js" */
/** @typedef {{event: PodEvent, time: number, kind: string}} Entry */

const KEPT = 1000;
const SHOWN = 200;

/** @param {PodEvent} event @returns {Entry} */
function toEntry(event) {
  return { event, time: Date.parse(event.time), kind: enumWords(event.kind, "EVENT_KIND_") };
}

/**
 * The newest of both. The listed past and the stream overlap, and a cursor tells the repeats.
 * @param {Entry[]} entries @param {PodEvent[]} events Both oldest first.
 */
function merged(entries, events) {
  const known = new Set(entries.map(({ event }) => event.cursor));
  const fresh = events.slice(-KEPT).filter(({ cursor }) => !cursor || !known.has(cursor));
  return byTime([...entries, ...fresh.map(toEntry)]).slice(-KEPT);
}

/** @param {Entry[]} entries */
function byTime(entries) {
  return entries.sort((a, b) => a.time - b.time);
}

/** @param {PodEvent} event */
function rawText({ frame, call }) {
  if (call) return `${call.request}\n${call.reply}`;
  if (!frame) return "";
  const bytes = fromBase64(frame.data);
  const rest = frame.sizeBytes - bytes.length;
  return hexDump(bytes) + (rest > 0 ? `\nand ${count(rest, "more byte")}` : "");
}

/** @param {Entry} entry */
function row({ event, time, kind }) {
  const odd =
    event.frame?.unexpected || event.call?.unexpected || event.call?.error || event.notice?.warning;
  const raw = rawText(event);
  const element = h(
    "li",
    odd ? "odd" : {},
    h("time", {}, timeOfDay(time)),
    h("span", "kind", kind),
    h("span", "text", Boolean(odd) && icon("alert"), event.text),
    raw !== "" && h("pre", {}, raw),
  );
  return { element };
}

/** @param {Context} context @returns {Part<Pod>} */
export function logPanel({ fleet, number, redraw, signal }) {
  const pods = { numbers: [number] };
  /** @type {Entry[]} */
  let journal = [];
  /** Apart from the journal, so that they never push it out. @type {Entry[]} */
  let polls = [];
  /** What is shown while the log is paused. @type {Entry[] | undefined} */
  let frozen;
  let polling = new AbortController();
  let problem = "";
  let stale = true;

  const changed = () => {
    stale = true;
    redraw();
  };
  const present = () => byTime([...journal, ...polls]).reverse();
  const search = searchBox("Filter", changed);
  const list = keyedList(
    h("ol", { class: "log scroll", tabindex: "0", "aria-label": "Entries" }),
    (/** @type {Entry} */ entry) => entry,
    row,
  );
  const pause = checkbox("Pause", (on) => {
    frozen = on ? present() : undefined;
    changed();
  });
  const withPolls = checkbox("Polls", followPolls);
  const hex = checkbox("Hex", (on) => list.element.classList.toggle("raw", on));
  const note = h("p", "rest hint");

  async function loadPast() {
    journal = [];
    problem = "";
    try {
      /** @type {EventPage} */
      const page = await call("JournalService/ListEvents", { pods, newestFirst: true }, signal);
      journal = merged(
        page.events.reverse().map(toEntry),
        journal.map(({ event }) => event),
      );
    } catch (error) {
      problem = `Earlier entries are missing: ${messageOf(error)}`;
    }
    changed();
  }

  async function followPolls() {
    polling.abort();
    polling = new AbortController();
    polls = [];
    changed();
    if (!withPolls.input.checked || document.hidden) return;
    const until = AbortSignal.any([signal, polling.signal]);
    try {
      /** @type {AsyncGenerator<PollsResponse>} */
      const feed = stream("JournalService/WatchPolls", { pods }, until);
      for await (const { events } of feed) {
        polls = merged(polls, events);
        changed();
      }
    } catch (error) {
      if (!until.aborted) problem = `The polls stopped: ${messageOf(error)}`;
      changed();
    }
  }

  fleet.listen(
    {
      resumed: () => Promise.all([loadPast(), followPolls()]),
      events(events) {
        const own = events.filter((event) => event.pod === number);
        if (own.length === 0) return;
        journal = merged(journal, own);
        stale = true;
      },
    },
    signal,
  );
  document.addEventListener("visibilitychange", () => polling.abort(), { signal });
  loadPast();

  const tools = [search, pause.element, withPolls.element, hex.element];
  return {
    element: panel("Protocol log", tools, h("div", "content", list.element, note)),
    update() {
      if (!stale) return;
      stale = false;
      const wanted = search.value.trim().toLowerCase();
      const found = (frozen ?? present()).filter(({ event, kind }) =>
        `${kind} ${event.text}`.toLowerCase().includes(wanted),
      );
      list.update(found.slice(0, SHOWN));
      const notes = [
        problem,
        frozen && "Paused. New entries are kept for later.",
        found.length === 0 && (wanted ? "Nothing matches." : "Nothing yet."),
        found.length > SHOWN && `These are the newest ${SHOWN}. Filter to reach older ones.`,
      ];
      setText(note, notes.find(Boolean) || "");
    },
  };
}
