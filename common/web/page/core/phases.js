// What a pod is doing, in one word: its power, its game and its mission state taken together.

/** @import { PodEvent } from "../types.js" */
/** @typedef {{id: string, name: string, step: number}} Phase `id` names its icon and colour. */

/** @type {(id: string, name: string, step?: number) => Phase} */
const phase = (id, name, step = 0) => ({ id, name, step });

export const OFF = phase("off", "Powered off");
const BOOTING = phase("booting", "Booting");
const UNKNOWN = phase("gap", "No answer");
/** The power value that the page gives to the pods of a server that does not answer. */
export const UNKNOWN_POWER = "POWER_UNSPECIFIED";
const STOPPED = phase("stopped", "Game stopped");

/** @type {Record<string, Phase>} */
export const STATES = {
  MISSION_STATE_WAITING_FOR_EGG: phase("idle", "WaitingForEgg", 1),
  MISSION_STATE_LOADING_MISSION: phase("loading", "LoadingMission", 2),
  MISSION_STATE_WAITING_FOR_LAUNCH: phase("ready", "WaitingForLaunch", 3),
  MISSION_STATE_LAUNCHING_MISSION: phase("launching", "LaunchingMission", 4),
  MISSION_STATE_RUNNING_MISSION: phase("running", "RunningMission", 5),
  MISSION_STATE_SUSPENDING_MISSION: phase("suspended", "SuspendingMission", 5),
  MISSION_STATE_RESUMING_MISSION: phase("resuming", "ResumingMission", 5),
  MISSION_STATE_ENDING_MISSION: phase("ending", "EndingMission", 5),
  MISSION_STATE_ABORTING_MISSION: phase("aborting", "AbortingMission", 5),
};

/** How many states lead from WaitingForEgg to RunningMission. The others are shown as branches. */
export const MAIN_STEPS = 5;

export const PHASES = [...Object.values(STATES), STOPPED, BOOTING, OFF, UNKNOWN];

/** @type {Record<string, string>} */
export const GAMES = { GAME_RED_PLANET: "Red Planet", GAME_BATTLETECH: "BattleTech" };

/** @type {Record<string, Phase>} */
const PHASE_BY_POWER = { POWER_OFF: OFF, POWER_BOOTING: BOOTING, [UNKNOWN_POWER]: UNKNOWN };

/** @param {{power: string, state: string}} pod */
export function phaseOf(pod) {
  return PHASE_BY_POWER[pod.power] ?? STATES[pod.state] ?? STOPPED;
}

/**
 * Returns the phase that an event puts its pod in, or undefined if it changes none.
 * @param {PodEvent} event
 * @param {Phase | undefined} before
 * @returns {Phase | undefined}
 */
export function phaseAfter(event, before) {
  if (event.fleet?.change === "CHANGE_ADDED") return OFF;
  if (event.state) return STATES[event.state.state];
  if (event.power) return PHASE_BY_POWER[event.power.power] ?? STOPPED;
  if (event.game?.running === false && before?.step !== 0) return STOPPED;
  return undefined;
}
