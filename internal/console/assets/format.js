// Numbers, times and users' text, made fit to read.

/** @param {number} n */
export const figure = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun, plural = `${noun}s`) => `${figure(n)} ${n === 1 ? noun : plural}`;

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/**
 * Gives the local time, with the date unless that is today.
 * @param {number | string} instant
 */
export function clock(instant) {
  const date = new Date(instant);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dateAndTime).format(date);
}

const units = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 });

/**
 * Gives the two largest units, such as 1h 30m.
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const largest = units.findIndex(([, size]) => milliseconds >= size);
  let rest = milliseconds;
  const parts = units.slice(largest, largest + 2).flatMap(([unit, size]) => {
    const n = Math.floor(rest / size);
    rest %= size;
    return n ? [n + unit] : [];
  });
  return parts.join(" ") || "0s";
}

/**
 * Spells out the characters that are invisible or reorder the text around them.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * @param {string} text
 * @param {number} most
 */
export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
