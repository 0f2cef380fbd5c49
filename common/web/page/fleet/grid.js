// The cards of a large fleet. Only those near the screen exist, and padding stands for the rest.

import { h, keyedList } from "../ui/dom.js";

/** @import { Part, Pod } from "../types.js" */

/** With up to this many pods, every card is rendered, so that the browser's search finds it. */
const SMALL_FLEET = 100;
/** The rows rendered above and below the screen, for scrolling and for Tab to move into. */
const SPARE_ROWS = 4;

/**
 * @param {(pod: Pod) => Part<Pod>} makeCard
 * @param {() => void} redraw
 * @returns {Part<Pod[]>}
 */
export function cardGrid(makeCard, redraw) {
  const element = h("div", "cards");
  const cards = keyedList(element, (/** @type {Pod} */ pod) => pod.number, makeCard);
  addEventListener("scroll", redraw);

  /** @param {Pod[]} pods */
  function nearScreen(pods) {
    const style = getComputedStyle(element);
    const columns = style.gridTemplateColumns.split(" ").length;
    const rowPx = parseFloat(style.gridAutoRows) + parseFloat(style.rowGap);
    const rows = Math.ceil(pods.length / columns);
    const kept = Math.min(rows, Math.ceil(innerHeight / rowPx) + 2 * SPARE_ROWS);
    const scrolledPast = Math.floor(-element.getBoundingClientRect().top / rowPx);
    const first = Math.max(0, Math.min(scrolledPast - SPARE_ROWS, rows - kept));
    return {
      near: pods.slice(first * columns, (first + kept) * columns),
      padding: `${first * rowPx}px 0 ${(rows - first - kept) * rowPx}px`,
    };
  }

  return {
    element,
    update(pods) {
      const isLarge = pods.length > SMALL_FLEET;
      element.classList.toggle("large", isLarge);
      const { near, padding } = isLarge ? nearScreen(pods) : { near: pods, padding: "" };
      element.style.padding = padding;
      cards.update(near);
    },
  };
}
