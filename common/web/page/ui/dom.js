// Builds elements. Strings only ever become text nodes, so nothing from a peer can be markup.

/** @import { Part } from "../types.js" */
/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} [attributes] Or just the class.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * Sets a node's text only if it differs, so that the user's selection is kept.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * A part that is built anew only when its value differs.
 * @template T
 * @param {HTMLElement} element
 * @param {(value: T) => Child[]} build
 * @returns {Part<T>}
 */
export function rebuilt(element, build) {
  /** @type {string | null} */
  let shown = null;
  return {
    element,
    update(value) {
      const next = JSON.stringify(value);
      if (next !== shown) fill(element, ...build(value));
      shown = next;
    },
  };
}

/**
 * A list that keeps the elements of the items that stay, and with them focus and selection.
 * @template T
 * @param {HTMLElement} element
 * @param {(item: T) => unknown} keyOf
 * @param {(item: T) => {element: HTMLElement, update?: (item: T) => void}} create
 * @returns {Part<T[]>}
 */
export function keyedList(element, keyOf, create) {
  /** @type {Map<unknown, ReturnType<typeof create>>} */
  let parts = new Map();
  return {
    element,
    update(items) {
      const old = parts;
      parts = new Map(items.map((item) => [keyOf(item), old.get(keyOf(item)) ?? create(item)]));
      for (const [key, part] of old) if (!parts.has(key)) part.element.remove();
      let next = element.firstElementChild;
      let index = 0;
      for (const part of parts.values()) {
        if (part.element === next) next = next.nextElementSibling;
        else element.insertBefore(part.element, next);
        // A part is updated after it is inserted, so that it can measure itself.
        part.update?.(items[index++]);
      }
    },
  };
}

/**
 * Runs `draw` soon after it is asked for, resting in between so that a flood cannot hog the page.
 * @param {() => void} draw
 */
export function paced(draw) {
  let waiting = false;
  let restUntil = 0;
  const run = () => {
    waiting = false;
    const start = performance.now();
    draw();
    const end = performance.now();
    restUntil = end + Math.min(60 + 3 * (end - start), 500);
  };
  return () => {
    if (!waiting) setTimeout(() => requestAnimationFrame(run), restUntil - performance.now());
    waiting = true;
  };
}
