// The launcher column: provisioning, apps, installs and volume.

import { count, enumWords, timeOf, timeOfDay } from "../core/format.js";
import { SOURCE } from "../core/source.js";
import { confirmedButton } from "../ui/commands.js";
import { button, facts, panel } from "../ui/controls.js";
import { h, rebuilt, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { copy } from "../ui/overlays.js";
import { settingBox } from "./settings.js";

/** @import { Part, Pod } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Context } from "./view.js" */
/** @typedef {NonNullable<Pod["launcher"]>} Launcher */

/** @param {string} label @param {string} noun @param {string} value */
function secret(label, noun, value) {
  const look = { icon: "copy", kind: "quiet", name: `Copy the ${noun}` };
  const attributes = { class: "secret", role: "group", "aria-label": label };
  return h(
    "div",
    attributes,
    h("span", "hint", label),
    h("strong", {}, value),
    button("", () => copy(value, noun), look),
  );
}

/** @param {NonNullable<Pod["provisioning"]>} provisioning */
function provisioningFacts({ provisioned, requestId, passphrase, network, macAddress }) {
  const { name = "", address = "", mask = "", gateway = "", dns = "" } = network ?? {};
  const waiting = requestId
    ? "Not provisioned. The console's Manage Site asks for this passphrase."
    : "Not provisioned. Power it on to see its passphrase.";
  return [
    provisioned
      ? h("p", "good", icon("ending"), "Provisioned")
      : h("p", "hint", SOURCE === "trace" ? "Not provisioned." : waiting),
    requestId !== "" && secret("Request ID", "request ID", requestId),
    passphrase !== "" && secret("Passphrase", "passphrase", passphrase),
    facts({
      Name: name,
      Address: address,
      Mask: mask,
      Gateway: gateway,
      DNS: dns,
      MAC: macAddress,
    }),
    network && h("p", "hint", "The assigned network is shown, never applied."),
  ];
}

/**
 * @template T
 * @param {string} title
 * @param {string} none
 * @param {(item: T) => Child[]} build
 * @returns {Part<T[]>}
 */
function itemList(title, none, build) {
  return rebuilt(h("div", { class: "block", role: "group", "aria-label": title }), (items) => [
    h("h3", {}, title),
    items.length
      ? h("ul", "items", ...items.map((item) => h("li", {}, ...build(item))))
      : h("p", "hint", none),
  ]);
}

/** @param {Launcher["apps"][number]} app */
function installedApp({ displayName, exeFile, arguments: line, autoRestart }) {
  return [
    h("b", {}, displayName),
    autoRestart && h("span", "tag", "auto-restart"),
    h("code", {}, `${exeFile} ${line}`),
  ];
}

/** @param {Launcher["runningApps"][number]} app */
function runningApp({ displayName, processId, real }) {
  return [
    h("b", {}, displayName),
    h("span", "tag", `${real ? "real" : "simulated"} PID ${processId}`),
  ];
}

/** @param {Launcher["installs"][number]} install */
function install({ job, startTime, phase, percent, error }) {
  const word = enumWords(phase, "INSTALL_PHASE_");
  const value = String(word === "complete" ? 100 : percent);
  return [
    h("b", {}, word[0].toUpperCase() + word.slice(1)),
    h("span", "tag", `${percent}%`),
    h(
      "code",
      {},
      `Job ${job.slice(0, 8)}${startTime ? `, begun ${timeOfDay(timeOf(startTime))}` : ""}`,
    ),
    h("progress", { class: word, max: "100", value, "aria-label": "Install progress" }),
    error !== "" && h("p", "problem", error),
  ];
}

/** @param {Context} context @returns {Part<Pod>} */
export function launcherPanel(context) {
  const status = h("span", "hint");
  const provisioning = rebuilt(h("div", "stack tight"), provisioningFacts);
  const installs = itemList("Installs", "No package has come.", install);
  const apps = itemList("Installed apps", "None registered.", installedApp);
  const running = itemList("Running apps", "None launched.", runningApp);
  const volume = rebuilt(
    h("div", { class: "block volume", role: "group", "aria-label": "Volume" }),
    (/** @type {number} */ level) => [
      h("h3", {}, "Volume"),
      h("progress", { value: String(level), "aria-label": "Level" }),
      h("span", {}, `${Math.round(level * 100)}%`),
    ],
  );
  const root = h("code");
  const boxes = [
    settingBox(context, "runPostinstall", "Run postinstall.bat after install"),
    settingBox(context, "realLaunch", "Actually launch apps (real processes)"),
    settingBox(context, "autoRestart", "Auto-restart after the app exits (watchdog)"),
  ];
  const reprovision = confirmedButton("Reprovision", () => [context.number], "key");
  const managed = h(
    "div",
    {},
    h("div", "block", provisioning.element, reprovision),
    ...[installs, apps, running, volume].map(({ element }) => element),
    h("div", "block", ...boxes.map(({ element }) => element)),
    h("div", "block", h("h3", {}, "Games root"), root),
  );
  const unmanaged = h("p", "empty", "This pod runs with -nomanage, so it has no launcher.");
  return {
    element: panel("Launcher", [status], managed, unmanaged),
    update(pod) {
      const { launcher } = pod;
      managed.hidden = status.hidden = !launcher;
      unmanaged.hidden = Boolean(launcher);
      if (!launcher || !pod.provisioning) return;
      const traffic = launcher.listening
        ? `· ${count(launcher.connectionCount, "connection")}`
        : "closed";
      setText(status, `Port ${pod.ports?.launcher} ${traffic}`);
      provisioning.update(pod.provisioning);
      installs.update(launcher.installs.toReversed());
      apps.update(launcher.apps);
      running.update(launcher.runningApps);
      volume.update(Number(launcher.volume));
      setText(root, launcher.gamesRoot);
      for (const box of boxes) box.update(pod);
    },
  };
}
