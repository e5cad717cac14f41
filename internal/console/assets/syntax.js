// Splits a filter into pieces, for colour and for suggestions. It accepts any
// text: only the broker judges whether a filter is right.

import { span } from "./dom.js";

/** @typedef {{text: string, start: number, role: string}} Piece */

/** @typedef {{part: number, name: string, inList: boolean}} OpenPredicate */

const quoted = String.raw`'[^']*'?|"[^"]*"?`;
const between = new RegExp(String.raw`\s+|->|&&|\|\||(?:${quoted}|[\p{L}\p{N}_$.])+|.`, "suy");
const inside = new RegExp(String.raw`\s+|(?:${quoted})+|[[\],(){}]|(?:\.(?:${quoted})|[^\],)])+`, "suy");
const partRoles = ["name", "operator", "value"];

/**
 * Also returns the predicate that is still open at the end, if any.
 * @param {string} filter
 */
export function scan(filter) {
  /** @type {Piece[]} */
  const pieces = [];
  /** @type {OpenPredicate[]} */
  const open = [];
  for (let start = 0; start < filter.length;) {
    const pattern = open.length > 0 ? inside : between;
    pattern.lastIndex = start;
    const text = pattern.exec(filter)?.[0] ?? filter.charAt(start);
    pieces.push({ text, start, role: advance(open, text) });
    start += text.length;
  }
  return { pieces, predicate: open.at(-1) };
}

/**
 * Takes one piece, and returns its role.
 * @param {OpenPredicate[]} open
 * @param {string} text
 */
function advance(open, text) {
  const predicate = open.at(-1);
  if (text === "[") open.push({ part: 0, name: "", inList: false });
  if (text === "]") open.pop();
  if (predicate && text === "(") predicate.inList = true;
  if (predicate && text === ",") predicate.part = Math.min(predicate.part + 1, 2);
  if (/^(\s+|[[\],(){};])$/.test(text)) return "mark";
  if (/^\$[A-Za-z_]/.test(text)) return "variable";
  if (!predicate) return /^\d/.test(text) ? "number" : "keyword";
  if (predicate.part === 0) predicate.name += text.trim();
  return predicate.part === 2 && !Number.isNaN(Number(text)) ? "number" : (partRoles[predicate.part] ?? "value");
}

/**
 * Returns a filter in colour, with the piece at an offset underlined.
 * @param {string} filter
 */
export function coloured(filter, mistakeAt = -1) {
  const spans = scan(filter).pieces.map(({ text, start, role }) =>
    span(mistakeAt >= start && mistakeAt < start + text.length ? `${role} mistake` : role, text),
  );
  if (mistakeAt >= filter.length) spans.push(span("mistake", "\u00a0"));
  const all = document.createDocumentFragment();
  for (const piece of spans) all.append(piece);
  return all;
}

/**
 * @typedef {object} Shape
 * @property {boolean} composite Whether the filter joins several terms.
 * @property {boolean} absence Whether it has a "!" term.
 * @property {string} by The attribute that holds each publication's time, or "" for log time.
 */

/**
 * @param {string} filter
 * @returns {Shape}
 */
export function shapeOf(filter) {
  const words = scan(filter).pieces.flatMap(({ text, role }) => (role === "keyword" ? [text] : []));
  const by = words.findIndex((word) => word.toLowerCase() === "by");
  return {
    composite: words.some((word) => /^(->|&&?|\*)$/.test(word)),
    absence: words.includes("!"),
    by: by < 0 ? "" : (words[by + 1]?.replace(/['"]/g, "") ?? ""),
  };
}
