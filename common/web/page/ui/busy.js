// A command under way: its control shows it, and takes no second one.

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

// A command can be over before a double click is, whose second half may then meet another control.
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
