// A small client of the Connect protocol: the page's only way to the server.

const TOKEN_KEY = "vpod-token";
const END_OF_STREAM = 2;
/** The server sends a heartbeat every 3 s, so a longer silence means a broken stream. */
const SILENCE_LIMIT_MS = 10_000;

let clockOffsetMs = 0;

/** @typedef {{field: string, description: string}} Violation */

export class CallError extends Error {
  /** @param {{code: string, message: string, details?: {debug?: {fieldViolations?: Violation[]}}[]}} error */
  constructor({ code, message, details }) {
    super(message);
    this.code = code;
    /** The field of the request that is wrong, if that is the cause. */
    this.violation = details?.flatMap((detail) => detail.debug?.fieldViolations ?? []).at(0);
  }
}

/** Keeps the token for this tab alone. @param {string} token */
export function setToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token.trim());
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** The time on the server, whose clock stamps the events. */
export function serverNow() {
  return Date.now() + clockOffsetMs;
}

/**
 * @template T
 * @param {string} path
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function call(path, request, signal) {
  const response = await post(path, "application/json", JSON.stringify(request), signal);
  return response.json();
}

/**
 * Yields a stream's messages, and throws when it fails, is cut or falls silent.
 * @template T
 * @param {string} path
 * @param {object} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<T>}
 */
export async function* stream(path, request, signal) {
  const controller = new AbortController();
  const abort = () => controller.abort();
  let silenceTimer = setTimeout(abort, SILENCE_LIMIT_MS);
  try {
    const either = AbortSignal.any([signal, controller.signal]);
    const response = await post(path, "application/connect+json", envelope(request), either);
    const read = exactReader(/** @type {ReadableStream} */ (response.body), () => {
      clearTimeout(silenceTimer);
      silenceTimer = setTimeout(abort, SILENCE_LIMIT_MS);
    });
    for (;;) {
      const header = new DataView((await read(5)).buffer);
      const message = JSON.parse(new TextDecoder().decode(await read(header.getUint32(1))));
      if (header.getUint8(0) !== END_OF_STREAM) yield message;
      else if (message.error) throw new CallError(message.error);
      else return;
    }
  } finally {
    clearTimeout(silenceTimer);
    abort();
  }
}

/**
 * @param {string} path
 * @param {string} contentType
 * @param {BodyInit} body
 * @param {AbortSignal} [signal]
 */
export async function post(path, contentType, body, signal) {
  const headers = new Headers({ "content-type": contentType });
  const token = sessionStorage.getItem(TOKEN_KEY);
  // Characters that a header cannot carry become "?", so the server refuses the token as wrong.
  if (token) headers.set("authorization", `Bearer ${token.replace(/[^ -~]/gu, "?")}`);
  const options = { method: "POST", headers, body, signal };
  const response = await fetch(path, options).catch(() => {
    throw new CallError({ code: "unavailable", message: "The server does not answer." });
  });
  if (!response.ok) throw new CallError(await response.json());
  // The Date header has only whole seconds, so a small offset is ignored.
  const offset = Date.parse(response.headers.get("date") ?? "") + 500 - Date.now();
  clockOffsetMs = Math.abs(offset) > 3000 ? offset : 0;
  return response;
}

/** @param {object} message */
function envelope(message) {
  const json = new TextEncoder().encode(JSON.stringify(message));
  const bytes = new Uint8Array(5 + json.length);
  new DataView(bytes.buffer).setUint32(1, json.length);
  bytes.set(json, 5);
  return bytes;
}

/**
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} onBytes
 * @returns {(size: number) => Promise<Uint8Array>}
 */
function exactReader(body, onBytes) {
  const reader = body.getReader();
  /** @type {Uint8Array} */
  let rest = new Uint8Array();
  return async (size) => {
    const bytes = new Uint8Array(size);
    for (let filled = 0; filled < size;) {
      if (rest.length === 0) {
        const { value } = await reader.read();
        if (!value) throw new CallError({ code: "unavailable", message: "The stream was cut." });
        onBytes();
        rest = value;
      }
      const part = rest.subarray(0, size - filled);
      bytes.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return bytes;
  };
}
