// The frame of the page: the top bar, the state of the link, and which view is up.

import { hasToken, setToken } from "./core/connect.js";
import { Fleet } from "./core/fleet.js";
import { fleetView } from "./fleet/view.js";
import { podView } from "./pod/view.js";
import { button, field } from "./ui/controls.js";
import { fill, h, paced, rebuilt, setText } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { toasts } from "./ui/overlays.js";

/** @import { Link } from "./core/fleet.js" */

const THEME_KEY = "vpod-theme";
/** Moves the timeline and the clocks. It asks the server nothing. */
const TICK_MS = 250;

const LINK_WORDS = { connecting: "Connecting", live: "Live", gone: "Offline", locked: "Locked" };

const fleet = new Fleet();
const redraw = paced(draw);
const overview = fleetView(fleet, redraw);
const main = h("main", { tabindex: "-1" });
const crumb = h("span", "crumb");
const serverName = h("span", "server");
const linkPill = h("span", { class: "link", role: "status", "aria-label": "Connection" });
const notice = rebuilt(h("div"), (/** @type {Link} */ link) => [
  link === "gone" && goneBanner(),
  link === "locked" && tokenForm(),
]);

/** @type {{element: HTMLElement, update: () => void} | undefined} */
let view;
let viewLife = new AbortController();

function goneBanner() {
  const text = "The server is gone. What you see is out of date, and resumes when it is back.";
  return h("p", { class: "banner", role: "alert" }, icon("alert"), text);
}

function tokenForm() {
  const input = h("input", { type: "password", required: "", autocomplete: "off" });
  const form = h(
    "form",
    "panel token",
    h("h1", {}, icon("lock"), "This server needs a token"),
    h("p", "hint", "The server's start-up text names the file that holds it."),
    field("Token", input),
    hasToken() && h("p", { class: "problem", role: "alert" }, "The server refused that token."),
    h("button", "button primary", "Unlock"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    useToken(input.value);
  });
  queueMicrotask(() => input.focus());
  return form;
}

/** @param {string} token */
function useToken(token) {
  setToken(token);
  fleet.link = "connecting";
  draw();
  fleet.follow();
}

function takeTokenFromAddress() {
  // Not URLSearchParams, which would read a token's + as a space.
  const token = /^#token=(.+)$/u.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  useToken(token.replace(/(%[0-7][\da-f])+/giu, decodeURIComponent));
}

function openView() {
  viewLife.abort();
  viewLife = new AbortController();
  // Like the original's window, a lone pod is shown at once.
  const lone = !location.hash && fleet.pods.size === 1 ? fleet.inOrder()[0].number : 0;
  const number = Number(/^#\/pods\/(\d{1,9})$/u.exec(location.hash)?.[1] ?? lone);
  view = number ? podView(fleet, number, redraw, viewLife.signal) : overview;
  document.title = `${number ? `Pod ${number}` : "Fleet"} · vPOD`;
  setText(crumb, number ? `Pod ${number}` : "");
  fill(main, view.element);
}

function draw() {
  document.body.dataset.link = fleet.link;
  setText(linkPill, LINK_WORDS[fleet.link]);
  setText(serverName, location.host + (fleet.server ? ` · v${fleet.server.version}` : ""));
  notice.update(fleet.link);
  if (!view && fleet.link === "live") openView();
  view?.update();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(THEME_KEY, dataset.theme);
}

// A browser allows six connections to a host, so a tab that nobody sees gives its stream up.
function followWhileSeen() {
  if (document.hidden) fleet.stop();
  else fleet.follow();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
const topBar = h(
  "header",
  "top",
  h("span", "brand", h("img", { src: "logo.svg", alt: "" }), "vPOD"),
  h("nav", {}, h("a", { href: "#/fleet" }, "Fleet"), crumb),
  serverName,
  linkPill,
  button("", switchTheme, { icon: "theme", kind: "quiet", name: "Switch between light and dark" }),
);
document.body.append(topBar, notice.element, main, toasts);

addEventListener("hashchange", () => {
  takeTokenFromAddress();
  if (!view) return;
  openView();
  draw();
  main.focus();
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", followWhileSeen);
setInterval(() => fleet.link === "live" && redraw(), TICK_MS);
fleet.listen({ changed: redraw });
takeTokenFromAddress();
followWhileSeen();
draw();
