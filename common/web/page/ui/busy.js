// Marks a control as busy while its command runs, and ignores further clicks on it.

const DOUBLE_CLICK_MS = 250;

let lastClickCommanded = false;
/** @type {{control: Element | null, time: number}} */
let lastClick = { control: null, time: 0 };

/** @param {HTMLElement} control @param {() => unknown} work */
export async function underWay(control, work) {
  if (control.ariaBusy === "true") return;
  lastClickCommanded = true;
  control.ariaBusy = "true";
  try {
    await work();
  } finally {
    control.ariaBusy = null;
  }
}

// Swallows the second click of a double click on a command, since it would repeat the command or
// hit another control. A browser counts slower clicks as a series too, and those are meant.
addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element ? event.target.closest("button") : null;
    const isQuick = event.timeStamp - lastClick.time < DOUBLE_CLICK_MS;
    const isAccident = event.detail === 2 && (isQuick || control !== lastClick.control);
    lastClick = { control, time: event.timeStamp };
    if (isAccident && lastClickCommanded) {
      event.preventDefault();
      event.stopPropagation();
    }
    lastClickCommanded = false;
  },
  { capture: true },
);
