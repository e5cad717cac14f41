// Puts the broker's explanation into words, with a pattern's terms apart.

/** @import { Explanation, Term, Verdict } from "./types.js" */
import { el, span } from "./dom.js";
import { coloured } from "./syntax.js";

/**
 * @param {Explanation} explanation
 * @param {number} filled The term that the publication is known to fill in a match, or -1.
 * @returns {{heading: string, note: string, items: HTMLElement[]}}
 */
export function verdictOn(explanation, filled) {
  const { match, predicates, terms, left_out: leftOut } = explanation;
  if (!terms) {
    const holding = predicates.filter(({ holds }) => holds).length;
    const heading = `${match ? "It matches" : "No match"}: ${holding} of ${predicates.length} hold`;
    return { heading, note: "", items: predicates.map((p) => predicateItem(p, true)) };
  }

  // A term that is meant for some other publication has not gone wrong by failing.
  const useless = !terms.some(({ passes }) => passes);
  const items = terms.map((term, i) => {
    const [label, tone] = standing(term, i, filled);
    const own = predicates.slice(term.first, term.first + term.count);
    return el(
      "li",
      { class: tone === "good" ? "term filled" : "term" },
      el("h3", {}, titleOf(term, i), " ", span(`badge ${tone}`, label)),
      el("ol", {}, ...own.map((p) => predicateItem(p, useless && term.role !== "absent"))),
    );
  });
  const rest = predicates.slice(terms.reduce((sum, { count }) => sum + count, 0));
  items.push(...rest.map((p, i) => predicateItem(p, Boolean(leftOut) && i === rest.length - 1)));
  return { ...summaryOf(explanation, terms, filled), items };
}

/**
 * @param {Term} term
 * @param {number} i
 */
const titleOf = ({ role }, i) =>
  role === "window" ? "The filter" : `Term ${i + 1}${role === "absent" ? ", under “!”: must not happen" : ""}`;

/**
 * Returns the label and the tone of a term's badge.
 * @param {Term} term
 * @param {number} i
 * @param {number} filled
 * @returns {[string, string]}
 */
function standing({ role, passes }, i, filled) {
  if (role === "absent") return passes ? ["Could be this one", "warning"] : ["Not this one", ""];
  if (role === "window") return passes ? ["Passes", "good"] : ["Fails", ""];
  if (i === filled) return ["This one fills it", "good"];
  if (filled >= 0) return ["Another fills it", ""];
  return passes ? ["This one can fill it", "good"] : ["Not this one", ""];
}

/**
 * @param {Explanation} explanation
 * @param {Term[]} terms
 * @param {number} filled
 */
function summaryOf({ match, left_out: leftOut }, terms, filled) {
  /** @param {string} role */
  const passed = (role) => terms.flatMap((term, i) => (term.passes && term.role === role ? [i + 1] : [])).join(" or ");
  const others = "A match also depends on the other publications, and on when they come.";
  if (leftOut) return { heading: "It is left out: it has no time for “by”", note: "" };
  if (filled >= 0) return { heading: `It fills term ${filled + 1} of ${terms.length} in this match`, note: "" };
  if (passed("window")) {
    const note =
      "The condition is tried here on this publication alone. A match depends on all that are in its window.";
    return { heading: "It counts towards the aggregate", note };
  }
  if (match && !terms.some(({ role }) => role === "absent")) return { heading: "It matches", note: "" };
  if (passed("present")) return { heading: `It can fill term ${passed("present")} of ${terms.length}`, note: others };
  if (passed("absent")) {
    return { heading: `It passes term ${passed("absent")}, so it can prevent a match`, note: others };
  }
  return { heading: terms.length > 1 ? "No match: it passes no term" : "No match: it fails the filter", note: "" };
}

/**
 * @param {Verdict} verdict
 * @param {boolean} matters Whether it would be a fault for it not to hold.
 */
function predicateItem({ text, holds, reason, suggestion }, matters) {
  const [state, sign, said] = holds
    ? ["holds", "✓", "holds"]
    : matters
      ? ["fails", "✗", "fails"]
      : ["aside", "–", "does not hold"];
  return el(
    "li",
    { class: `predicate ${state}` },
    el("span", { class: "sign", role: "img", "aria-label": said }, sign),
    el("code", {}, coloured(text)),
    reasonOf(reason || "holds"),
    suggestion ? span("hint suggestion", "Did you mean ", el("code", {}, suggestion), "?") : "",
  );
}

/**
 * A reason begins with an attribute's name in backticks, if it speaks of one.
 * @param {string} reason
 */
function reasonOf(reason) {
  const [, name, rest = reason] = /^`([^`]+)`( .*)/s.exec(reason) ?? [];
  return span("hint", name ? el("code", { class: "name" }, name) : "", rest);
}
