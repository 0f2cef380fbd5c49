// Dialogs and passing messages.

import { underWay } from "./busy.js";
import { button, uniqueId } from "./controls.js";
import { h, setText } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */

const TOAST_MS = { done: 2500, failed: 12_000 };
const MOST_TOASTS = 3;

export const toasts = h("div", { class: "toasts", "aria-live": "polite" });

/** @param {string} text @param {"done" | "failed"} outcome */
export function toast(text, outcome) {
  const failed = outcome === "failed";
  const attributes = { class: `toast ${outcome}`, role: failed ? "alert" : "status" };
  const element = h("div", attributes, icon(failed ? "alert" : "ending"), h("p", {}, text));
  const look = { icon: "aborting", kind: "quiet", name: "Dismiss" };
  if (failed) element.append(button("", () => element.remove(), look));
  toasts.append(element);
  if (toasts.childElementCount > MOST_TOASTS) toasts.firstElementChild?.remove();
  setTimeout(() => element.remove(), TOAST_MS[outcome]);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** The pods of each open dialog. @type {Map<HTMLDialogElement, number[]>} */
const dialogs = new Map();

/**
 * @param {(pod: number) => boolean} [isGone] Picks the pods whose dialogs close. By default all
 *   dialogs close.
 */
export function closeDialogs(isGone = () => true) {
  for (const [dialog, pods] of dialogs) if (pods.some(isGone)) dialog.close();
}

/**
 * Opens a form about some pods. It closes when `submit` succeeds, and shows the error when it fails.
 * @param {{title: Child, verb: string, pods: number[], submit: () => unknown}} form
 * @param {...Child} content
 */
export function openDialog({ title, verb, pods, submit }, ...content) {
  const heading = h("h2", { id: uniqueId() }, title);
  const problem = h("p", { class: "problem", role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h("button", "button primary", verb);
  const footer = h("footer", {}, cancel, confirm);
  const form = h("form", { novalidate: "" }, heading, ...content, problem, footer);
  const dialog = h("dialog", { "aria-labelledby": heading.id }, form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    underWay(confirm, async () => {
      try {
        await submit();
        dialog.close();
      } catch (error) {
        if (dialog.open) setText(problem, messageOf(error));
        else toast(messageOf(error), "failed");
      }
    });
  });
  dialogs.set(dialog, pods);
  dialog.addEventListener("close", () => {
    dialogs.delete(dialog);
    dialog.remove();
  });
  document.body.appendChild(dialog).showModal();
}

/** @param {BlobPart[]} parts @param {string} name */
export function download(parts, name) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} text @param {string} what */
export async function copy(text, what) {
  try {
    // Only HTTPS and localhost have the clipboard API, and a lab's server is often neither.
    if (isSecureContext) await navigator.clipboard.writeText(text);
    else copyByCommand(text);
    toast(`Copied the ${what}`, "done");
  } catch (error) {
    toast(`The ${what} was not copied: ${messageOf(error)}`, "failed");
  }
}

/** @param {string} text */
function copyByCommand(text) {
  const supply = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!copied) throw new Error("the browser refused");
}
