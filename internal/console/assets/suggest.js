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
  matches: "regular expression",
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

/**
 * Returns suggestions, best first, and the typed text that one would replace.
 * @param {string} before The filter up to the caret.
 */
export function suggest(before) {
  const { pieces, predicate } = scan(before);
  const last = pieces.at(-1);
  const typed = last && last.role !== "mark" ? last.text : "";
  const sought = typed.toLowerCase().replace(/^['"]/, "");
  /** @param {Suggestion} s */
  const place = (s) => s.text.toLowerCase().replace(/^'/, "").indexOf(sought);
  /** @param {Suggestion} s */
  const rank = (s) => (s.text === typed ? 0 : place(s) === 0 ? 1 : 2);
  const fitting = predicate ? candidates(predicate).filter((s) => place(s) >= 0) : [];
  return { typed, suggestions: fitting.sort((a, b) => rank(a) - rank(b)).slice(0, 50) };
}

/**
 * @param {import("./syntax.js").OpenPredicate} predicate
 * @returns {Suggestion[]}
 */
function candidates({ part, name, inList }) {
  switch (part) {
    case 0:
      return [...vocabulary].map(([text, values]) => ({
        text,
        note: [...values].slice(0, 3).join(", "),
        ending: ", ",
      }));
    case 1:
      return operators.map(([text, note]) => ({ text, note, ending: text.startsWith("is") ? "]" : ", " }));
    default:
      return [...(vocabulary.get(name) ?? [])].map((text) => ({ text, note: "", ending: inList ? "" : "]" }));
  }
}
