// Pods of several servers. The page knows each by one number, its id, as `common/api/client/pod_ids.rs` does.

import { count } from "./format.js";
import { SOURCE } from "./source.js";

const STRIDE = 1_000_000;

/** @type {string[]} */
let servers = [];

/** @param {string[]} names */
export function setServers(names) {
  servers = names;
  document.body.classList.toggle("lab", isLab());
}

export function isLab() {
  return servers.length > 1;
}

/** @param {number} server The server's index in the lab. @param {number} number */
export function idOf(server, number) {
  return server * STRIDE + number;
}

/** @param {number} id */
export function serverOf(id) {
  return isLab() ? Math.floor(id / STRIDE) : 0;
}

/**
 * Returns the index of the server of this name. Outside a lab, messages leave the name empty.
 * @param {string} name
 */
export function serverCalled(name) {
  return Math.max(0, servers.indexOf(name));
}

/** Returns the number that a pod has on its own server. @param {number} id */
export function numberOf(id) {
  return isLab() ? id % STRIDE : id;
}

/** Where a server's method is called. @param {number} server @param {string} method */
export function pathOf(server, method) {
  return `${SOURCE === "lab" ? `servers/${server}/` : ""}vpod.v1.${method}`;
}

/** Returns a pod's name as `--pod` takes it. @param {number} id */
export function shortName(id) {
  return isLab() ? `${servers[serverOf(id)]}/${numberOf(id)}` : `${id}`;
}

/** @param {number} id */
export function podName(id) {
  return isLab() ? shortName(id) : `Pod ${id}`;
}

/** "pod 3", "pods 1, 3" or "12 pods". @param {number[]} ids */
export function podList(ids) {
  if (ids.length > 8) return count(ids.length, "pod");
  const names = ids.toSorted((a, b) => a - b).map(shortName);
  return `${ids.length === 1 ? "pod" : "pods"} ${names.join(", ")}`;
}
