// The dialog that adds a fault.

import { count, toDuration } from "../core/format.js";
import { GAMES, STATES } from "../core/phases.js";
import { command } from "./commands.js";
import { field } from "./controls.js";
import { fill, h } from "./dom.js";
import { openDialog } from "./overlays.js";

/** @import { Fault } from "../types.js" */
/** @typedef {{element: HTMLElement, read: () => unknown}} Input Left empty, it reads undefined. */
/** @typedef {Record<string, () => Input>} Inputs By the name of the API's field. */

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {(text: string) => unknown} parse
 * @returns {Input}
 */
function input(label, control, parse = String) {
  const read = () => (control.value === "" ? undefined : parse(control.value));
  return { element: field(label, control), read };
}

/** @param {Record<string, string>} choices */
function options(choices) {
  return Object.entries(choices).map(([value, label]) => h("option", { value }, label));
}

/** @type {(label: string, choices: Record<string, string>, initial?: string) => () => Input} */
const choice = (label, choices, initial) => () => {
  const select = h("select", {}, ...options(choices));
  if (initial) select.value = initial;
  return input(label, select);
};
/** @type {(label: string, value?: string, step?: string) => () => Input} */
const number =
  (label, value = "", step = "1") =>
  () =>
    input(label, h("input", { type: "number", min: "0", step, value }), Number);
/** @type {(label: string, value?: string) => () => Input} */
const seconds =
  (label, value = "") =>
  () =>
    input(`${label} (s)`, h("input", { type: "number", min: "0", step: "any", value }), toDuration);
/** @type {(label: string, value?: string) => () => Input} */
const text =
  (label, value = "") =>
  () =>
    input(label, h("input", { type: "text", value }));

const STATE_NAMES = Object.fromEntries(Object.entries(STATES).map(([id, { name }]) => [id, name]));
const TRUTH = { "": "The true one" };
const LOADING = "MISSION_STATE_LOADING_MISSION";
const state = choice("State", STATE_NAMES, LOADING);
const percent = number("At percent", "50");
const MESSAGES = {
  MUNGA_MESSAGE_RUN: "Run",
  MUNGA_MESSAGE_STOP: "Stop",
  MUNGA_MESSAGE_SUSPEND: "Suspend",
  MUNGA_MESSAGE_RESUME: "Resume",
  MUNGA_MESSAGE_ABORT: "Abort",
  MUNGA_MESSAGE_EGG_FILE: "EggFile",
  MUNGA_MESSAGE_STATE_QUERY: "StateQuery",
};
const message = choice("Message", MESSAGES);

/** @typedef {{[Effect in keyof Fault]: [label: string, inputs: Inputs]}} Effects */

/** @type {Effects} */
const POD_EFFECTS = {
  hang: ["Hang in a state", { state }],
  crash: [
    "Crash",
    {
      state: choice("State", { ...STATE_NAMES, "": "At the moment below" }, LOADING),
    },
  ],
  powerCut: ["Cut the power", { duration: seconds("Duration") }],
  ignore: ["Ignore a message", { message }],
  dropEggAck: ["Drop the EggAck", {}],
  delayEggAck: ["Delay the EggAck", { delay: seconds("Delay", "2") }],
  misreport: [
    "Report a wrong state, game or host id",
    {
      state: choice("State", { ...TRUTH, ...STATE_NAMES }, "MISSION_STATE_RUNNING_MISSION"),
      game: choice("Game", { ...TRUTH, ...GAMES }),
      hostId: number("Host id"),
    },
  ],
  failCall: ["Fail a launcher call", { method: text("Method", "LaunchApp"), error: text("Error") }],
  failInstall: ["Fail an install", { percent }],
  stallInstall: ["Stall an install", { percent, duration: seconds("Duration") }],
  slowExtract: ["Extract slowly", { duration: seconds("Duration", "10") }],
  loseBeacons: ["Lose beacons", {}],
  slowBoot: ["Boot slowly", { delay: seconds("Delay", "10") }],
};

/** @type {Effects} */
const LINK_EFFECTS = {
  latency: ["Latency", { delay: seconds("Delay", "0.2"), jitter: seconds("Jitter") }],
  bandwidth: ["Bandwidth cap", { bytesPerSecond: number("Bytes a second", "1000") }],
  slice: ["Slice into small writes", { sizeBytes: number("Bytes", "1"), gap: seconds("Gap") }],
  stall: ["Stall", { duration: seconds("Duration") }],
  resetConnection: ["Reset the connection", {}],
  closeAfter: ["Close after some bytes", { sizeBytes: number("Bytes", "100") }],
  slowClose: ["Close slowly", { delay: seconds("Delay", "5") }],
  refuse: ["Refuse connections", {}],
  corrupt: ["Corrupt bytes", { offset: number("Offset") }],
};

/** @type {Inputs} */
const LINK = {
  link: choice("Link", {
    LINK_MUNGA: "Munga",
    LINK_LAUNCHER: "Launcher",
    LINK_PROVISIONING: "Provisioning",
  }),
  direction: choice("Direction", {
    "": "Default",
    DIRECTION_TO_POD: "To the pod",
    DIRECTION_FROM_POD: "From the pod",
    DIRECTION_BOTH: "Both ways",
  }),
};

/** @type {Inputs} */
const TRIGGER = {
  whileState: choice("While in", { "": "Any state", ...STATE_NAMES }),
  onMessage: choice("On the message", { "": "None", ...MESSAGES }),
  onMethod: text("On the call"),
  onState: choice("On entering", { "": "None", ...STATE_NAMES }),
  delay: seconds("After"),
  skip: number("Skip the first"),
  times: number("Times at most"),
  probability: number("Probability", "", "any"),
};

/** @param {Inputs} inputs */
function group(inputs) {
  const made = Object.entries(inputs).map(([name, make]) => ({ name, ...make() }));
  return {
    element: h("div", "fields", ...made.map(({ element }) => element)),
    read: () => Object.fromEntries(made.map(({ name, read }) => [name, read()])),
  };
}

/** @param {string} label @param {Effects} effects */
function effectOptions(label, effects) {
  const labels = Object.entries(effects).map(([name, [words]]) => [name, words]);
  return h("optgroup", { label }, ...options(Object.fromEntries(labels)));
}

/** @param {number[]} pods */
export function openFaultForm(pods) {
  const kinds = [
    effectOptions("In the pod", POD_EFFECTS),
    effectOptions("On a link", LINK_EFFECTS),
  ];
  const kind = h("select", {}, ...kinds);
  const details = h("div", "stack");
  const trigger = group(TRIGGER);
  let [effect, link] = [group({}), group({})];
  const showDetails = () => {
    const name = /** @type {keyof Fault} */ (kind.value);
    effect = group((POD_EFFECTS[name] ?? LINK_EFFECTS[name])?.[1] ?? {});
    link = group(name in LINK_EFFECTS ? LINK : {});
    fill(details, effect.element, link.element);
  };
  kind.addEventListener("change", showDetails);
  showDetails();

  const submit = () => {
    const when = trigger.read();
    const chosen = Object.values(when).some((value) => value !== undefined);
    const fault = {
      [kind.value]: effect.read(),
      ...link.read(),
      trigger: chosen ? when : undefined,
    };
    return command("FaultService/AddFault", pods, { fault });
  };
  const target = pods.length === 1 ? `pod ${pods[0]}` : count(pods.length, "pod");
  openDialog(
    { title: `Add a fault to ${target}`, verb: "Add Fault", submit },
    field("Fault", kind),
    details,
    h("p", "hint divided", "It fires on every chance, unless you narrow it down."),
    trigger.element,
  );
}
