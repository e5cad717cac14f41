// Draws a notification as an item of a list.

/** @import { ExactPublication, Json } from "./json.js" */
import { el, span } from "./dom.js";
import { clock, counted, visible } from "./format.js";
import { member, publicationsOf, textOf } from "./json.js";
import { attribute, publicationRow } from "./publication.js";
import { timeline } from "./timeline.js";

const mostRows = 12;

/**
 * @param {Json} notification
 * @param {(publication: ExactPublication, term?: number) => HTMLElement[]} [actions]
 */
export function notificationItem(notification, actions = () => []) {
  /** @param {string} key */
  const field = (key) => textOf(member(notification, key));
  switch (field("kind")) {
    case "match":
      break;
    case "caught-up":
      return el("li", { class: "notice" }, "History ends here; live matches appear above");
    case "gap":
      return el("li", { class: "notice gap" }, `Matches may be missing or wrong here: ${visible(field("reason"))}`);
    default:
      return el("li", { class: "notice" }, "The range ends here");
  }

  const publications = publicationsOf(notification);
  /** @type {import("./types.js").Annotation} */
  const annotation = JSON.parse(member(notification, "annotation").raw) ?? {};
  const rows = publications.slice(0, mostRows).map((p, i) => publicationRow(p, ...actions(p, annotation.terms?.[i])));
  if (publications.length > mostRows) {
    rows.push(el("div", { class: "hint" }, `and ${counted(publications.length - mostRows, "more publication")}`));
  }
  const unheard = member(notification, "unheard").children.map(textOf);
  if (unheard.length > 0) {
    rows.push(el("div", { class: "hint" }, `Out of reach during this window: ${visible(unheard.join(", "))}`));
  }
  const variables = member(notification, "variables").children.flatMap((v) => [attribute(v, "$"), " "]);
  const values = member(notification, "values");
  if (values.raw !== "null") {
    // An aggregate lists only its latest publications, so a timeline of them would mislead.
    const matchTime = Date.parse(field("match_time")) || Date.parse(field("time"));
    const measures = values.children.flatMap((v) => [attribute(v), " "]);
    const heading = el("div", { class: "measures" }, ...measures, ...variables, span("hint", `at ${clock(matchTime)}`));
    return el("li", { class: "match" }, heading, ...rows);
  }
  const picture = timeline(publications, annotation);
  if (!picture) return el("li", { class: "match" }, ...rows);
  return el(
    "li",
    { class: "match" },
    el("div", { class: "composite" }, span("variables", ...variables), picture),
    ...rows,
  );
}
