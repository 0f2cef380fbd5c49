// The inputs that apply to each fault.

import { STATES } from "../core/phases.js";
import { MESSAGES, METHODS } from "./fault-schema.js";
import { choice, seconds, share, text, whole } from "./inputs.js";

/** @import { Effect, Field } from "./fault-schema.js" */
/** @import { Inputs } from "./inputs.js" */

const STATE_NAMES = Object.fromEntries(Object.entries(STATES).map(([id, { name }]) => [id, name]));
const LOADING = "MISSION_STATE_LOADING_MISSION";
const RUN = "MUNGA_MESSAGE_RUN";

/** A choice, and a number that is required, begin as in the fault's example. @param {Field} field */
function fieldInput({ label, kind, choices, isRequired, unsetLabel, maximum, example }) {
  const value = isRequired ? Number(example) : undefined;
  switch (kind) {
    case "duration":
      return seconds(label, value);
    case "number":
      return whole(label, { max: maximum ?? undefined, value });
    case "text":
      return text(label);
    case "choice": {
      const offered = isRequired ? choices : { "": unsetLabel, ...choices };
      return choice(label, offered, example ?? undefined);
    }
  }
}

/** @param {Effect} effect @returns {Inputs} */
export function effectInputs({ fields }) {
  return Object.fromEntries(fields.map((field) => [field.name, fieldInput(field)]));
}

/** @param {Effect} effect @returns {Inputs} */
export function linkInputs(effect) {
  if (!effect.isLinkFault) return {};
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
  return effect.hasDirection ? { link, direction } : { link };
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
    message: { onMessage: choice("On the message", MESSAGES, RUN), whileState, delay },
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
