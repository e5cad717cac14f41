// Decides what could be typed next in a filter.

import { scan } from "./syntax.js";
import { vocabulary } from "./vocabulary.js";

/** @typedef {{text: string, note: string, ending: string}} Suggestion */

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
});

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
}).map(([text, note]) => ({ text, note, ending: "" }));

const keywords = Object.entries({
  within: "the window, such as 5m",
  having: "a condition on the window",
  per: "one for each value of a variable",
  once: "each publication in one match",
  quiet: "no repeat for a while",
  by: "the name of the time",
  late: "how long to wait for stragglers",
  idle: "when a silent clock moves on",
  "count()": "publications in the window",
  "distinct(": "different values of a variable",
  "sum(": "of a variable",
  "avg(": "of a variable",
  "min(": "of a variable",
  "max(": "of a variable",
  "oldest(": "the earliest value in the window",
}).map(([text, note]) => ({ text, note, ending: text.endsWith("(") ? "" : " " }));

/**
 * Returns suggestions, best first, and the typed text that one would replace.
 * @param {string} before The filter up to the caret.
 */
export function suggest(before) {
  const { pieces, predicate } = scan(before);
  const last = pieces.at(-1);
  const typed = last && last.role !== "mark" && last.role !== "reading" ? last.text : "";
  const sought = typed.toLowerCase().replace(/^['"]/, "");
  /** @param {Suggestion} s */
  const place = (s) => s.text.toLowerCase().replace(/^'/, "").indexOf(sought);
  /** @param {Suggestion} s */
  const rank = (s) => (s.text === typed ? 0 : readings.includes(s) ? 3 : place(s) === 0 ? 1 : 2);
  const fitting = predicate
    ? candidates(predicate).filter((s) => (readings.includes(s) ? place(s) === 0 : place(s) >= 0))
    : keywords.filter((s) => last?.role === "keyword" && place(s) === 0 && s.text !== sought);
  return { typed, suggestions: fitting.sort((a, b) => rank(a) - rank(b)).slice(0, 50) };
}

/**
 * @param {import("./syntax.js").OpenPredicate} predicate
 * @returns {Suggestion[]}
 */
function candidates({ part, name, inList, readings: open }) {
  switch (part) {
    case 0:
      return [...vocabulary]
        .map(([text, values]) => ({ text, note: [...values].slice(0, 3).join(", "), ending: open ? "" : ", " }))
        .concat(readings);
    case 1:
      return operators.map(([text, note]) => ({ text, note, ending: text.startsWith("is") ? "]" : ", " }));
    default:
      return [...(vocabulary.get(name) ?? [])].map((text) => ({ text, note: "", ending: inList ? "" : "]" }));
  }
}
