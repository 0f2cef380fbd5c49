// Line icons on a grid of 16. Each phase has its own, so that none is told by colour alone.

/** @type {Record<string, string>} */
const PATHS = {
  idle: "M8 2C5.6 2 3.5 6 3.5 9.5a4.5 4.5 0 0 0 9 0C12.5 6 10.4 2 8 2z",
  loading: "M4 2h8M4 14h8M5 2v2.5l6 7V14M11 2v2.5l-6 7V14",
  ready: "M4 14V2.5h8.5l-2 3 2 3H4",
  launching: "M4 8l4-4.5L12 8M4 13l4-4.5 4 4.5",
  running: "M5 3l8 5-8 5z",
  suspended: "M5.5 3v10M10.5 3v10",
  resuming: "M3.5 3v10M7 3.5L13 8l-6 4.5z",
  ending: "M3 8.5l3.5 3.5L13 4.5",
  aborting: "M4 4l8 8M12 4l-8 8",
  stopped: "M4 4h8v8H4z",
  booting: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.5 1.5v3h-3",
  off: "M8 2v6M4.7 4a5.5 5.5 0 1 0 6.6 0",
  reset: "M2.5 8a5.5 5.5 0 1 0 1.8-4.1M3.5 1.5v3h3",
  alert: "M8 2.2l6.3 11.3H1.7zM8 6.7v2.8M8 11.5v.1",
  question: "M5.3 5.7a2.7 2.7 0 1 1 4 2.4C8.4 8.6 8 9.1 8 10M8 12.9v.1",
  fault: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  console: "M2 3h12v8H2zM5.5 14h5M8 11v3",
  key: "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.2 8.8L13 3M11 5l2 2",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  save: "M8 2v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  clear: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  gap: "M2 8h3M11 8h3M7.2 4.5l-1.4 7M10.2 4.5l-1.4 7",
  many: "M3 4v8M6.3 4v8M9.7 4v8M13 4v8",
  add: "M8 3v10M3 8h10",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  theme: "M13.8 9.6A6 6 0 0 1 6.4 2.2a6 6 0 1 0 7.4 7.4z",
};

/** @param {string} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
