// Numbers, times and bytes as people read them.

/** @param {number} amount @param {string} noun */
export function count(amount, noun) {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} size */
export function byteSize(size) {
  if (size < 1024) return count(size, "byte");
  return size < 2 ** 20 ? `${(size / 1024).toFixed(1)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.floor(Math.max(0, seconds));
  if (whole < 60) return `${Number(Math.max(0, seconds).toFixed(1))} s`;
  const [large, small, units] =
    whole < 3600
      ? [Math.floor(whole / 60), whole % 60, ["min", "s"]]
      : [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, ["h", "min"]];
  return `${large} ${units[0]}${small ? ` ${small} ${units[1]}` : ""}`;
}

const TIME_OF_DAY = new Intl.DateTimeFormat("en", {
  hourCycle: "h23",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

/** @param {number} time */
export function timeOfDay(time) {
  return TIME_OF_DAY.format(time);
}

/**
 * Parses a timestamp to milliseconds, with the fraction that `Date` would drop.
 * @param {string} timestamp
 */
export function timeOf(timestamp) {
  return Date.parse(timestamp) + Number(`0.${/\.\d{3}(\d+)/u.exec(timestamp)?.[1] ?? 0}`);
}

/** Seconds as the API's Duration. @param {string} seconds */
export function toDuration(seconds) {
  return `${Number(seconds).toFixed(6)}s`;
}

/** "EVENT_KIND_LEFT_OUT" without its prefix is "left out". @param {string} name @param {string} prefix */
export function enumWords(name, prefix) {
  return name.replace(prefix, "").replaceAll("_", " ").toLowerCase();
}

/** @param {string} base64 */
export function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** Writes sixteen bytes on each line, in groups of four. @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const gap = (/** @type {number} */ index) => (index % 16 ? (index % 4 ? " " : "  ") : "\n");
  const cells = Array.from(bytes, (byte, index) => gap(index) + byte.toString(16).padStart(2, "0"));
  return cells.join("").trimStart();
}
