// Marks a control as busy while its command runs, and ignores further clicks on it.

let lastClickCommanded = false;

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

// Swallows the second click of a double click on a command, since it could hit another control.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2) lastClickCommanded = false;
    if (!lastClickCommanded) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
