// Finds pods by what the user types.

import { numberOf, shortName } from "../core/names.js";

/** @import { Pod } from "../types.js" */

/**
 * A query that is a whole pod name or address. It must match exactly, so that 1 does not find 10.
 */
const COMPLETE = /^(\d{1,3}|pod \d+|(\d+\.){3}\d+(:\d+)?)$/u;

/** @param {Pod} pod */
function names({ number, address, ports, provisioning, leaseHolder }) {
  const name = shortName(number);
  const sockets = Object.values(ports ?? {}).map((port) => `${address}:${port}`);
  const { requestId, network } = provisioning ?? {};
  const all = [
    name,
    `pod ${name}`,
    `${numberOf(number)}`,
    address,
    requestId,
    network?.name,
    leaseHolder,
  ];
  return [...all, ...sockets].flatMap((each) => each?.toLowerCase() || []);
}

/**
 * Returns the pods that match exactly or, if there are none, those that match in part.
 * @param {Pod[]} pods
 * @param {string} text
 */
export function search(pods, text) {
  const wanted = text
    .trim()
    .toLowerCase()
    .replace(/^pod\s*(?=\d)/u, "pod ");
  if (!wanted) return pods;
  const exact = pods.filter((pod) => names(pod).includes(wanted));
  if (exact.length > 0 || COMPLETE.test(wanted)) return exact;
  return pods.filter((pod) => names(pod).some((name) => name.includes(wanted)));
}
