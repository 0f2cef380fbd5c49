// Labelled inputs that check their own values, and groups of them that make a message of the API.

import { toDuration } from "../core/format.js";
import { field } from "./controls.js";
import { h } from "./dom.js";

/**
 * @typedef {object} Input
 * @property {string} label
 * @property {HTMLInputElement | HTMLSelectElement} control
 * @property {(text: string) => unknown} [parse]
 * @property {string} [wanted] What a valid value is.
 */
/** @typedef {Record<string, () => Input>} Inputs By the name of the API's field. */

const MAX_UINT32 = 2 ** 32 - 1;
export const YEAR_SECONDS = 365 * 24 * 3600;

/** @param {Record<string, string>} choices */
export function options(choices) {
  return Object.entries(choices).map(([value, label]) => h("option", { value }, label));
}

/** @param {string} label @param {Record<string, string>} choices @param {string} [initial] */
export function choice(label, choices, initial) {
  return () => {
    const control = h("select", {}, ...options(choices));
    if (initial) control.value = initial;
    return { label, control };
  };
}

/**
 * One that has a value to begin with cannot be left empty.
 * @param {string} label
 * @param {{min: number, max: number, step: string, value?: number}} limits
 * @param {string} wanted
 * @param {(text: string) => unknown} parse
 */
function numeric(label, { min, max, step, value }, wanted, parse) {
  return () => {
    const control = h("input", { type: "number", min: `${min}`, max: `${max}`, step });
    [control.value, control.required] = [`${value ?? ""}`, value !== undefined];
    return { label, control, parse, wanted };
  };
}

/** @param {string} label @param {{min?: number, max?: number, value?: number}} [limits] */
export function whole(label, { min = 0, max = MAX_UINT32, value } = {}) {
  const wanted = `a whole number from ${min} to ${max.toLocaleString("en")}`;
  return numeric(label, { min, max, step: "1", value }, wanted, Number);
}

/** @param {string} label @param {number} [value] */
export function seconds(label, value) {
  const limits = { min: 0.000001, max: YEAR_SECONDS, step: "any", value };
  return numeric(`${label} (s)`, limits, "a time above 0, and up to a year", toDuration);
}

/** @param {string} label */
export function share(label) {
  return numeric(label, { min: 1e-9, max: 1, step: "any" }, "above 0, and up to 1", Number);
}

/** @param {string} label */
export function text(label) {
  return () => ({ label, control: h("input", { type: "text" }) });
}

/** @param {Input} input @returns {unknown} Undefined if it is empty. */
function read({ label, control, parse = String, wanted }) {
  control.ariaInvalid = String(!control.validity.valid);
  if (control.validity.valid) return control.value === "" ? undefined : parse(control.value);
  control.focus();
  throw new Error(`${label}: must be ${wanted}.`);
}

/** @param {Inputs} inputs */
export function group(inputs) {
  const made = new Map(Object.entries(inputs).map(([name, make]) => [name, make()]));
  const fields = [...made.values()].map(({ label, control }) => field(label, control));
  return {
    element: h("div", "fields", ...fields),
    /** Throws for the first value that is not valid. */
    read: () => Object.fromEntries([...made].map(([name, input]) => [name, read(input)])),
    peek: (/** @type {string} */ name) => made.get(name)?.control.value,
    /** @param {string} name As `proto/` spells it. */
    labelOf: (name) => made.get(name.replace(/_(.)/gu, (_, next) => next.toUpperCase()))?.label,
  };
}
