// What a tester does to a pod: its faults and its clock.

import { count, toDuration } from "../core/format.js";
import { underWay } from "../ui/busy.js";
import { commandButton, send } from "../ui/commands.js";
import { enable, panel } from "../ui/controls.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { openFaultForm } from "../ui/fault-form.js";
import { icon } from "../ui/icons.js";
import { YEAR_SECONDS } from "../ui/inputs.js";
import { toast } from "../ui/overlays.js";

/** @import { Part, Pod } from "../types.js" */
/** @import { Context } from "./view.js" */
/** @typedef {Pod["faults"][number]} Fault */

/** @param {Context} context @returns {Part<Pod>} */
export function faultsPanel({ number }) {
  /** @param {Fault} fault */
  const faultRow = ({ id, description, failCall }) => {
    const fired = h("span", "tag");
    const look = { icon: "aborting", kind: "quiet", name: `Remove fault ${id}` };
    const remove = commandButton(
      "",
      () => send("FaultService/RemoveFault", [number], { id }),
      look,
    );
    return {
      element: h(
        "li",
        {},
        icon("fault"),
        h("span", "hint", `${id}`),
        h(
          "div",
          {},
          h("b", {}, description),
          failCall?.error ? h("p", "hint", `Error: ${failCall.error}`) : undefined,
        ),
        fired,
        remove,
      ),
      update: (/** @type {Fault} */ { fireCount }) =>
        setText(fired, `fired ${count(fireCount, "time")}`),
    };
  };
  const list = keyedList(
    h("ul", "faults"),
    ({ id, description }) => `${id} ${description}`,
    faultRow,
  );
  const none = h(
    "p",
    "hint",
    "None.",
    h("span", "commands", " Add one to see how the console copes."),
  );
  const add = commandButton("Add Fault", () => openFaultForm([number]), {
    icon: "add",
    kind: "quiet",
  });
  const clear = commandButton("Clear Faults", () => send("FaultService/ClearFaults", [number]), {
    icon: "clear",
    kind: "quiet",
  });
  return {
    element: panel("Faults", [add, clear], list.element, none),
    update({ faults }) {
      list.update(faults);
      list.element.hidden = faults.length === 0;
      none.hidden = faults.length > 0;
      enable(clear, faults.length > 0);
    },
  };
}

/** @param {string} label @param {string} unit @param {string} verb @param {(value: string) => unknown} submit */
function numberForm(label, unit, verb, submit) {
  const input = h("input", {
    type: "number",
    min: "0",
    step: "any",
    value: "1",
    required: "",
    "aria-label": label,
  });
  const confirm = h("button", "button", verb);
  const element = h("form", "row tight", input, h("span", "hint", unit), confirm);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    underWay(confirm, () => submit(input.value));
  });
  return { element, input };
}

/** @param {number} seconds */
function reading(seconds) {
  const pad = (/** @type {number} */ value) => String(Math.floor(value)).padStart(2, "0");
  return `${pad(seconds / 3600)}:${pad((seconds / 60) % 60)}:${pad(seconds % 60)}`;
}

/** @param {Context} context @returns {Part<Pod>} */
export function clockPanel({ fleet, number }) {
  const ask = (/** @type {string} */ method, request = {}) =>
    send(`ClockService/${method}`, [number], request);
  const pause = commandButton("Pause", () => ask("PauseClock"), {
    icon: "suspended",
    kind: "quiet",
  });
  const resume = commandButton("Resume", () => ask("ResumeClock"), {
    icon: "running",
    kind: "quiet",
  });
  const elapsed = h("strong", { class: "reading", role: "timer" });
  const pace = h("span", "tag");
  const speedForm = numberForm("Speed", "×", "Set Speed", (speed) =>
    ask("SetClockSpeed", { speed: Number(speed) }),
  );
  const advanceForm = numberForm("Seconds to advance", "s", "Advance", (seconds) =>
    Number(seconds) > YEAR_SECONDS
      ? toast("The clock can advance by a year at most.", "failed")
      : ask("AdvanceClock", { duration: toDuration(seconds) }),
  );
  let shownSpeed = 1;
  const controls = h(
    "div",
    "row",
    speedForm.element,
    advanceForm.element,
    commandButton("Skip Timers", () => ask("AdvanceClock", { untilIdle: true })),
  );
  return {
    element: panel("Clock", [pause, resume], h("div", "row", elapsed, pace), controls),
    update(pod) {
      if (!pod.clock) return;
      const { paused, speed } = pod.clock;
      const since = paused ? 0 : fleet.ageOf(pod) * Number(speed);
      setText(elapsed, reading(parseFloat(pod.clock.elapsed) + since));
      setText(pace, `${paused ? "Paused" : "Running"} at ${speed}×`);
      if (shownSpeed !== (shownSpeed = Number(speed))) speedForm.input.value = `${speed}`;
      enable(pause, !paused);
      enable(resume, paused);
    },
  };
}
