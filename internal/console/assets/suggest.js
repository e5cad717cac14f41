// Decides what could be typed next in a filter.

import { scan } from "./syntax.js";
import { vocabulary } from "./vocabulary.js";

/** @import { OpenPredicate, Piece } from "./syntax.js" */

/**
 * @typedef {object} Suggestion
 * @property {string} text
 * @property {string} note
 * @property {string} ending What must follow it.
 * @property {boolean} [doubtful] What was typed may well be whole, as 10 is although 100 begins like it.
 */

const operators = Object.entries({
  eq: "equals",
  neq: "differs from",
  ">": "number",
  ">=": "number",
  "<": "number",
  "<=": "number",
  in: "one of (a, b)",
  "str-prefix": "starts with",
  "str-suffix": "ends with",
  "str-contains": "contains",
  "eq-ignore-case": "text",
  like: "text with * and ?",
  matches: "regular expression",
  "topic-filter": "MQTT topic with + and #",
  isPresent: "is there",
  isAbsent: "missing or null",
  before: "instant",
  after: "instant",
  cidr: "address range",
  has: "one object of an array",
  "str-lt": "text order",
  "str-le": "text order",
  "str-gt": "text order",
  "str-ge": "text order",
  not: "before an operator: no value passes",
}).map(([text, note]) => ({ text, note, ending: text === "not" ? " " : text.startsWith("is") ? "]" : ", " }));

/** @type {Suggestion[]} */
const readings = Object.entries({
  "lower(": "text in lower case",
  "number(": "a number, even in quotes",
  "text(": "a value as text",
  "length(": "of text or an array",
  "first(": "the first value",
  "json(": "JSON inside text",
  "extract(": "name, 'regular expression'",
  "time(": "name, 'zone'",
  "hour(": "0 to 24; name, 'zone'",
  "weekday(": "mon to sun; name, 'zone'",
}).map(([text, note]) => ({ text, note, ending: "", doubtful: true }));

/** @type {Suggestion[]} */
const specialNames = Object.entries({
  "*": "every value, however deep",
  _start_time: "where this filter's history begins",
  _end_time: "where it ends",
}).map(([text, note]) => ({ text, note, ending: ", ", doubtful: true }));

const weekdays = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const keywords = Object.entries({
  within: "the window, such as 5m",
  having: "a condition on the window",
  per: "one for each value of a variable",
  once: "each publication in one match",
  quiet: "no repeat for a while",
  by: "the name of the time",
  late: "how long to wait for stragglers",
  idle: "when a silent clock moves on",
  never: "after idle: a silent clock stays",
  not: "before {…}: the opposite of a group",
  and: "in a condition: both",
  or: "in a condition: either",
  "abs(": "a number without its sign",
  "count()": "publications in the window",
  "distinct(": "different values of a variable",
  "sum(": "of a variable",
  "avg(": "of a variable",
  "min(": "of a variable",
  "max(": "of a variable",
  "oldest(": "the earliest value in the window",
}).map(([text, note]) => ({ text, note, ending: text.endsWith("(") ? "" : " " }));

/** @param {string} text */
const bare = (text) => text.toLowerCase().replace(/^['"]/, "");

/**
 * Returns suggestions, best first, and the typed text that one would replace.
 * @param {string} before The filter up to the caret.
 * @param {string} after The rest.
 */
export function suggest(before, after) {
  const { pieces, predicate } = scan(before);
  const last = pieces.at(-1);
  const word = last && last.role !== "mark" && last.role !== "reading" ? last.text : "";
  // A variable may be one part of an operand, as in "2 * $P".
  const variable = /^['"#]/.test(word) ? undefined : /(?<!\w)\$\w*$/.exec(word)?.[0];
  const typed = variable ?? word;
  const sought = bare(typed);
  const all = variable
    ? variablesOf(`${before.slice(0, -variable.length)} ${after}`)
    : predicate
      ? inPredicate(predicate, typed)
      : betweenPredicates(pieces);

  /** @param {Suggestion} s */
  const place = (s) => bare(s.text).indexOf(sought);
  /** @param {Suggestion} s */
  const builtIn = (s) => readings.includes(s) || specialNames.includes(s) || keywords.includes(s);
  /** @param {Suggestion} s */
  const rank = (s) => (s.text === typed ? 0 : builtIn(s) ? 3 : place(s) === 0 ? 1 : 2);
  const fitting = all.filter((s) => (builtIn(s) ? place(s) === 0 : place(s) >= 0));
  return { typed, suggestions: fitting.sort((a, b) => rank(a) - rank(b)).slice(0, 50) };
}

/** @param {string} filter */
function variablesOf(filter) {
  const names = scan(filter).pieces.flatMap(({ text, role }) => (role === "variable" && /^\$[\w$]+/.exec(text)) || []);
  return [...new Set(names)].map((text) => ({ text, note: "variable", ending: "", doubtful: true }));
}

/**
 * @param {string} path Only names under it are given, and without it.
 * @param {string} ending
 */
const namesUnder = (path, ending) =>
  [...vocabulary]
    .filter(([name]) => name.startsWith(path))
    .map(([name, values]) => ({ text: name.slice(path.length), note: [...values].slice(0, 3).join(", "), ending }));

/**
 * @param {Piece[]} pieces
 * @returns {Suggestion[]}
 */
function betweenPredicates(pieces) {
  const last = pieces.at(-1);
  if (last?.role === "time name" || (last?.text === " " && pieces.at(-2)?.text.toLowerCase() === "by")) {
    const names = namesUnder("", "").map((name) => ({ ...name, doubtful: true }));
    return [...names, ...readings.filter(({ text }) => /^(time|json|extract|first)\(/.test(text))];
  }
  return last?.role === "keyword" ? keywords : [];
}

/**
 * @param {OpenPredicate} predicate
 * @param {string} typed
 * @returns {Suggestion[]}
 */
function inPredicate(predicate, typed) {
  const { part, path, operator, inList, readings: open } = predicate;
  if (part === 0) return [...namesUnder(path, open ? "" : ", "), ...readings, ...(path || open ? [] : specialNames)];
  // "=" is an operator already, although ">=" holds it.
  if (part === 1) return operators.map((s) => ({ ...s, doubtful: /^\W+$/.test(typed) && s.text !== typed }));
  // After the other operators, a part of a value is what one usually wants.
  const wantsWhole = /^(eq|neq|in|eq-ignore-case|==?|!=|<>)$/.test(operator) && !/^[-+.\d]/.test(typed);
  return operandsOf(predicate).map((text) => ({
    text,
    note: "",
    ending: inList ? "" : "]",
    doubtful: !wantsWhole || !bare(text).startsWith(bare(typed)),
  }));
}

/** @param {OpenPredicate} predicate */
function operandsOf({ path, name, operator, reading }) {
  if (reading === "weekday(") return weekdays;
  if (name === "_start_time") return ["earliest", "-1h", "-1d", "-30d"];
  if (operator === "has" || !["", "lower(", "first(", "text("].includes(reading)) return [];
  const values = [...(vocabulary.get(path + name) ?? [])];
  if (operator !== "topic-filter") return values;
  const branches = values.filter((topic) => topic.includes("/")).map((topic) => topic.replace(/[^/]*'$/, "#'"));
  return [...new Set([...values, ...branches])];
}
