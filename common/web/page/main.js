// The frame of the page: the top bar, the state of the link, and which view is up.

import { hasToken, setToken } from "./core/connect.js";
import { Fleet } from "./core/fleet.js";
import { count } from "./core/format.js";
import { podName } from "./core/names.js";
import { SOURCE } from "./core/source.js";
import { Trace } from "./core/trace.js";
import { fleetView } from "./fleet/view.js";
import { missionsView } from "./missions/view.js";
import { podView } from "./pod/view.js";
import { followAddress } from "./trace/address.js";
import { saveTraceButton } from "./trace/save.js";
import { button, field } from "./ui/controls.js";
import { fill, h, paced, rebuilt, setText } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { closeDialogs, toasts } from "./ui/overlays.js";

/** @import { Link } from "./core/pods.js" */

const THEME_KEY = "vpod-theme";
/** How often the timeline and the clocks are redrawn. A redraw makes no call to the server. */
const TICK_MS = 250;

const LINK_WORDS = {
  connecting: "Connecting",
  live: "Live",
  gone: "Offline",
  locked: "Locked",
  trace: "Trace",
};

const GONE_WORDS = {
  server: "The server is gone. What you see is out of date, and resumes when it is back.",
  lab: "vpodctl display has ended. What you see is out of date. Start it again, and open its new link.",
  trace: "vpodctl trace show has ended, so no other moment can be shown.",
};

const fleet = SOURCE === "trace" ? await Trace.open() : new Fleet();
if (fleet instanceof Trace) await followAddress(fleet);
const live = fleet instanceof Fleet ? fleet : undefined;
const redraw = paced(draw);
const overview = fleetView(fleet, redraw);
const missions = missionsView(fleet, redraw);
const fleetLink = h("a", { href: "#/fleet" }, "Fleet");
const missionsLink = h("a", { href: "#/missions" }, "Missions");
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
let viewController = new AbortController();
/** How far the fleet was scrolled when the user left it. */
let fleetScroll = 0;

function goneBanner() {
  return h("p", { class: "banner", role: "alert" }, icon("alert"), GONE_WORDS[SOURCE]);
}

function tokenForm() {
  const input = h("input", { type: "password", required: "", autocomplete: "off" });
  const form = h(
    "form",
    "panel token",
    h("h1", {}, icon("lock"), "This server needs a token"),
    h(
      "p",
      "hint",
      SOURCE === "lab"
        ? "It is in the link that vpodctl display printed."
        : "The server's start-up text names the file that holds it.",
    ),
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
  live?.follow();
}

function takeTokenFromAddress() {
  // A regex is used because URLSearchParams would read a token's + as a space.
  const token = /^#token=(.+)$/u.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  useToken(token.replace(/(%[0-7][\da-f])+/giu, decodeURIComponent));
}

function openView() {
  if (view === overview) fleetScroll = scrollY;
  closeDialogs();
  viewController.abort();
  viewController = new AbortController();
  const mission = /^#\/missions(?:\/(.+))?$/u.exec(location.hash);
  const number = mission ? 0 : podOfAddress();
  if (mission) {
    missions.choose(new URLSearchParams(`key=${mission[1] ?? ""}`).get("key") ?? "");
    view = missions;
  } else if (number) {
    const cursor = /\/log\/([\w-]+)$/u.exec(location.hash)?.[1];
    view = podView({ fleet, number, redraw, signal: viewController.signal, cursor });
  } else {
    view = overview;
  }
  const name = number ? podName(number) : "";
  document.title = `${mission ? "Missions" : name || "Fleet"} · vPOD`;
  setText(crumb, name);
  fleetLink.ariaCurrent = mission ? null : "page";
  missionsLink.ariaCurrent = mission ? "page" : null;
  if (main.firstElementChild !== view.element) fill(main, view.element);
}

/** Returns the pod that the address names, or 0 for the fleet. */
function podOfAddress() {
  // Like the original's window, a lone pod is shown at once.
  const isLone = SOURCE === "server" && !location.hash && fleet.pods.size === 1;
  if (isLone) return fleet.inOrder()[0].number;
  return Number(/^#\/pods\/(\d{1,9})(?:\/log\/.*)?$/u.exec(location.hash)?.[1] ?? 0);
}

function describeSource() {
  if (fleet instanceof Trace) return `${fleet.overview.name} · v${fleet.overview.serverVersion}`;
  const version = fleet.servers[0]?.about?.version;
  if (SOURCE !== "lab") return location.host + (version ? ` · v${version}` : "");
  if (fleet.link !== "live") return "";
  const answering = fleet.servers.filter(({ problem }) => !problem);
  return `${answering.length} of ${count(fleet.servers.length, "server")} answer`;
}

function draw() {
  // When the server is back, the errors from while it was gone are cleared.
  if (fleet.link === "live" && document.body.dataset.link !== "live") fill(toasts);
  document.body.dataset.link = fleet.link;
  const isPartial = fleet.link === "live" && fleet.servers.some(({ problem }) => problem);
  setText(linkPill, isPartial ? "Incomplete" : LINK_WORDS[fleet.link]);
  linkPill.classList.toggle("partial", isPartial);
  setText(serverName, describeSource());
  notice.update(fleet.link);
  if (!view && ["live", "trace"].includes(fleet.link)) openView();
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

// A browser allows six connections to a host, so a hidden tab closes its stream.
function followWhileVisible() {
  if (document.hidden) live?.stop();
  else live?.follow();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
const topBar = h(
  "header",
  "top",
  h("span", "brand", h("img", { src: "logo.svg", alt: "" }), "vPOD"),
  h("nav", {}, fleetLink, crumb, missionsLink),
  serverName,
  saveTraceButton(),
  linkPill,
  button("", switchTheme, { icon: "theme", kind: "quiet", name: "Switch between light and dark" }),
);
document.body.dataset.source = SOURCE;
document.body.append(topBar, notice.element, main, toasts);

addEventListener("hashchange", () => {
  takeTokenFromAddress();
  if (!view) return;
  const focused = document.activeElement?.id ?? "";
  openView();
  draw();
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  scrollTo(0, view === overview ? fleetScroll : 0);
});
history.scrollRestoration = "manual";
document.addEventListener("visibilitychange", followWhileVisible);
setInterval(() => fleet.link === "live" && redraw(), TICK_MS);
fleet.listen({ changed: redraw, removed: closeDialogs });
takeTokenFromAddress();
followWhileVisible();
draw();
