// The buttons, boxes and panels that the views are made of.

import { podName } from "../core/names.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { Phase } from "../core/phases.js" */

let lastId = 0;

export function uniqueId() {
  return `id-${++lastId}`;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {{icon?: string, kind?: string, name?: string}} [look] `name` is for screen readers.
 */
export function button(label, action, look = {}) {
  const attributes = { type: "button", class: `button ${look.kind ?? ""}` };
  const element = h("button", attributes, look.icon && icon(look.icon), label);
  if (look.name) element.ariaLabel = element.title = look.name;
  element.addEventListener("click", () => element.ariaDisabled !== "true" && action());
  return element;
}

/** Unlike `disabled`, this lets a button keep the keyboard's focus. @param {Element} control @param {boolean} enabled */
export function enable(control, enabled) {
  control.ariaDisabled = String(!enabled);
}

/** @param {string} label @param {(checked: boolean) => unknown} onChange */
export function checkbox(label, onChange) {
  const input = h("input", { type: "checkbox" });
  input.addEventListener("change", () => onChange(input.checked));
  return { input, element: h("label", "check", input, h("span", {}, label)) };
}

/**
 * Radio buttons that look like a switch.
 * @param {string} label
 * @param {Record<string, string>} choices
 * @param {(value: string) => unknown} onChange
 */
export function segmented(label, choices, onChange) {
  const name = uniqueId();
  const inputs = Object.keys(choices).map((value) => h("input", { type: "radio", name, value }));
  const labels = inputs.map((input) => h("label", {}, input, choices[input.value]));
  const attributes = { class: "segmented", role: "radiogroup", "aria-label": label };
  for (const input of inputs) input.addEventListener("change", () => onChange(input.value));
  return {
    element: h("div", attributes, ...labels),
    /** @param {string | undefined} value */
    update(value) {
      for (const input of inputs) input.checked = input.value === value;
    },
  };
}

/** @param {string} label @param {() => unknown} onInput @param {string} [tip] */
export function searchBox(label, onInput, tip = label) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, title: tip });
  input.addEventListener("input", onInput);
  return input;
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  control.id = uniqueId();
  return h("div", "field", h("label", { for: control.id }, label), control);
}

/** @param {string} title @param {Child[]} tools @param {...Child} content */
export function panel(title, tools, ...content) {
  const header = h("header", {}, h("h2", {}, title), h("div", "tools", ...tools));
  return h("section", { class: "panel", "aria-label": title }, header, ...content);
}

/** @param {Phase} phase */
export function phaseBadge(phase) {
  return h("span", { class: "badge", "data-phase": phase.id }, icon(phase.id), phase.name);
}

/**
 * A pod's name, which loses its start if it has no room, so that the pod's number stays in sight.
 * @param {number} id
 */
export function podLabel(id) {
  return h("span", "pod-name", h("bdi", {}, podName(id)));
}

/** @param {string} text */
export function troubleLine(text) {
  return h("p", { class: "trouble", title: text }, icon("alert"), h("span", {}, text));
}

/** Pairs of name and value, without the empty ones. @param {Record<string, string>} pairs */
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl",
    "facts",
    ...known.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}
