// Splits a filter into pieces, for colour and for suggestions. It accepts any
// text: only the broker judges whether a filter is right.

import { span } from "./dom.js";

/** @typedef {{text: string, start: number, role: string}} Piece */

/**
 * @typedef {object} OpenPredicate
 * @property {number} part The index of its role in partRoles.
 * @property {string} name
 * @property {string} operator In lower case, without "not".
 * @property {string} reading The outermost, such as "lower(".
 * @property {number} readings How many are open in the name. Their commas end no part.
 * @property {boolean} inList
 * @property {string} path The names of the "has" predicates around it, each with a dot after it.
 */

const quoted = String.raw`'[^']*'?|"[^"]*"?`;
const between = new RegExp(String.raw`\s+|#[^\n]*|->|&&|\|\||!=|(?:${quoted}|[\p{L}\p{N}_$.])+|.`, "suy");
// In the name after "by", "#" starts no comment.
const timeName = new RegExp(String.raw`\s+|(?:${quoted})+|(?:${quoted}|[^\s(),;]| +#)+|.`, "suy");
const reading = /(?:lower|number|text|length|first|json|extract|time|hour|weekday)\(/iy;
const inside = new RegExp(
  String.raw`\s+|(?:${quoted})+|[[\],(){}]|\|\|(?=\s*(?:[[{]|not\b))|not(?=\s*\{)|(?:\.(?:${quoted})|[^\],)])+`,
  "suy",
);
const negation = /not(?=\s)/iy;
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
  let afterBy = false;
  for (let start = 0; start < filter.length;) {
    /** @param {RegExp} pattern */
    const read = (pattern) => {
      pattern.lastIndex = start;
      return pattern.exec(filter)?.[0];
    };
    const predicate = open.at(-1);
    /** @type {string | undefined} */
    const opening = predicate?.part === 0 || afterBy ? read(reading) : undefined;
    const not = predicate?.part === 1 ? read(negation) : undefined;
    /** @type {string} */
    const text = opening ?? not ?? read(predicate ? inside : afterBy ? timeName : between) ?? filter.charAt(start);
    if (predicate && opening) {
      predicate.readings++;
      predicate.reading ||= opening.toLowerCase();
    }
    /** @type {string} */
    const role = opening ? "reading" : afterBy && text.trim() ? "time name" : advance(open, text);
    if (text.trim()) afterBy = opening ? afterBy : role === "keyword" && text.toLowerCase() === "by";
    pieces.push({ text, start, role });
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
  if (text === "[") {
    const path = predicate ? `${predicate.path}${predicate.name}.` : "";
    open.push({ part: 0, name: "", operator: "", reading: "", readings: 0, inList: false, path });
  }
  if (text === "]") open.pop();
  if (predicate && text === "(") predicate.inList = true;
  if (predicate?.readings && text === ")") predicate.readings--;
  if (predicate?.readings === 0 && text === ",") predicate.part = Math.min(predicate.part + 1, 2);
  if (/^(\s+|[[\],(){};])$/.test(text)) return "mark";
  if (/^\$[A-Za-z_]/.test(text)) return "variable";
  if (!predicate && text.startsWith("#")) return "comment";
  if (!predicate) return /^\d/.test(text) ? "number" : "keyword";
  if (predicate.part === 0) predicate.name += text.trim();
  if (predicate.part === 1) predicate.operator = text.trim().toLowerCase();
  if (predicate.operator === "has" && predicate.part === 2 && /^(not|\|\|)$/.test(text)) return "keyword";
  return predicate.part === 2 && !Number.isNaN(Number(text)) ? "number" : (partRoles[predicate.part] ?? "value");
}

/**
 * Returns a filter in colour, with the piece at an offset underlined.
 * @param {string} filter
 */
export function coloured(filter, mistakeAt = -1) {
  const spans = scan(filter).pieces.map(({ text, start, role }) =>
    span(mistakeAt >= start && mistakeAt < start + text.length ? `${role} mistake` : role, ...partsOf(text, role)),
  );
  if (mistakeAt >= filter.length) spans.push(span("mistake", "\u00a0"));
  const all = document.createDocumentFragment();
  for (const piece of spans) all.append(piece);
  return all;
}

/**
 * Tells the variables of an operand such as "$P * 1.05" from the rest.
 * @param {string} text
 * @param {string} role
 */
function partsOf(text, role) {
  if (!["variable", "value"].includes(role) || /^['"]/.test(text) || !text.includes("$")) return [text];
  return text.split(/(?<!\w)(\$[A-Za-z_][\w$]*)/).map((part, i) => span(i % 2 ? "variable" : "plain", part));
}

/**
 * Returns a filter on one line. Its comments go, or they would take in the lines after them.
 * @param {string} filter
 */
export function oneLine(filter) {
  const code = filter.includes("#") ? scan(filter).pieces.map((p) => (p.role === "comment" ? "" : p.text)) : [filter];
  return code.join("").replace(/\s+/g, " ").trim();
}
