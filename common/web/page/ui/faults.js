// The faults that the form offers, and the inputs that apply to each.

import { GAMES, STATES } from "../core/phases.js";
import { choice, seconds, share, text, whole } from "./inputs.js";

/** @import { Fault } from "../types.js" */
/** @import { Inputs } from "./inputs.js" */
/** @typedef {{[Effect in keyof Fault]: [label: string, inputs: Inputs]}} Effects */

const STATE_NAMES = Object.fromEntries(Object.entries(STATES).map(([id, { name }]) => [id, name]));
const TRUTH = { "": "The true one" };
const LOADING = "MISSION_STATE_LOADING_MISSION";
const MESSAGES = {
  MUNGA_MESSAGE_RUN: "Run",
  MUNGA_MESSAGE_STOP: "Stop",
  MUNGA_MESSAGE_SUSPEND: "Suspend",
  MUNGA_MESSAGE_RESUME: "Resume",
  MUNGA_MESSAGE_ABORT: "Abort",
  MUNGA_MESSAGE_EGG_FILE: "EggFile",
  MUNGA_MESSAGE_STATE_QUERY: "StateQuery",
};
const METHODS = Object.fromEntries(
  `Ping GetInstalledApps GetLaunchedApps InstallApp UninstallApp LaunchApp KillApp KillAllOfType
   KillAllApps GetVolume SetVolume Shutdown ClearStore BeginInstall GetInstallProgress`
    .split(/\s+/u)
    .map((name) => [name, name]),
);
const percent = whole("At percent", { max: 95, value: 50 });

/** @type {Effects} */
export const POD_EFFECTS = {
  hang: ["Hang in a state", { state: choice("State", STATE_NAMES, LOADING) }],
  crash: ["Crash", { state: choice("State", { ...STATE_NAMES, "": "When it starts" }, LOADING) }],
  powerCut: ["Cut the power", { duration: seconds("Duration") }],
  ignore: ["Ignore a message", { message: choice("Message", MESSAGES) }],
  dropEggAck: ["Drop the EggAck", {}],
  delayEggAck: ["Delay the EggAck", { delay: seconds("Delay", 2) }],
  misreport: [
    "Report a wrong state, game or host id",
    {
      state: choice("State", { ...TRUTH, ...STATE_NAMES }, "MISSION_STATE_RUNNING_MISSION"),
      game: choice("Game", { ...TRUTH, ...GAMES }),
      hostId: whole("Host id"),
    },
  ],
  failCall: [
    "Fail a launcher call",
    { method: choice("Method", METHODS, "LaunchApp"), error: text("Error") },
  ],
  failInstall: ["Fail an install", { percent }],
  stallInstall: ["Stall an install", { percent, duration: seconds("Duration") }],
  slowExtract: ["Extract slowly", { duration: seconds("Duration", 10) }],
  loseBeacons: ["Lose beacons", {}],
  slowBoot: ["Boot slowly", { delay: seconds("Delay", 10) }],
};

/** @type {Effects} */
export const LINK_EFFECTS = {
  latency: ["Latency", { delay: seconds("Delay", 0.2), jitter: seconds("Jitter") }],
  bandwidth: [
    "Bandwidth cap",
    { bytesPerSecond: whole("Bytes a second", { min: 1, value: 1000 }) },
  ],
  slice: [
    "Slice into small writes",
    { sizeBytes: whole("Bytes", { min: 1, value: 1 }), gap: seconds("Gap") },
  ],
  stall: ["Stall", { duration: seconds("Duration") }],
  resetConnection: ["Reset the connection", {}],
  closeAfter: ["Close after some bytes", { sizeBytes: whole("Bytes", { value: 100 }) }],
  slowClose: ["Close slowly", { delay: seconds("Delay", 5) }],
  refuse: ["Refuse connections", {}],
  corrupt: ["Corrupt bytes", { offset: whole("Offset") }],
};

/** @param {keyof Fault} effect @returns {Inputs} */
export function linkInputs(effect) {
  if (!(effect in LINK_EFFECTS)) return {};
  const link = choice("Link", {
    "": "Default",
    LINK_MUNGA: "Munga",
    LINK_LAUNCHER: "Launcher",
    LINK_PROVISIONING: "Provisioning",
  });
  const direction = choice("Direction", {
    "": "Default",
    DIRECTION_TO_POD: "To the pod",
    DIRECTION_FROM_POD: "From the pod",
    DIRECTION_BOTH: "Both ways",
  });
  return ["slice", "slowClose", "refuse"].includes(effect) ? { link } : { link, direction };
}

/** When a fault can start. @param {boolean} needsOne It does nothing by merely being there. */
export function moments(needsOne) {
  const later = {
    message: "On a message",
    call: "On a launcher call",
    state: "On entering a state",
  };
  return needsOne ? later : { now: "At once", ...later };
}

/** @param {string} moment One of `moments`. @returns {Inputs} */
export function momentInputs(moment) {
  const whileState = choice("While in", { "": "Any state", ...STATE_NAMES });
  const delay = seconds("After");
  /** @type {Record<string, Inputs>} */
  const inputs = {
    now: { whileState },
    message: { onMessage: choice("On the message", MESSAGES), whileState, delay },
    call: { onMethod: choice("On the call", METHODS), whileState, delay },
    state: { onState: choice("On entering", STATE_NAMES, LOADING), delay },
  };
  return inputs[moment];
}

/** @type {Inputs} */
export const COUNTS = {
  skip: whole("Skip the first"),
  times: whole("Times at most", { min: 1 }),
  probability: share("Probability"),
};
