// Draws one publication: a line of attributes, which opens to its JSON.

/** @import { ExactPublication, Json } from "./json.js" */
import { el, span } from "./dom.js";
import { clock, shorten, visible } from "./format.js";
import { indented, member, textOf } from "./json.js";

const mostAttributes = 16;

/**
 * @param {Json} json
 * @param {string} [prefix] For the name.
 */
export function attribute(json, prefix = "") {
  const text = textOf(json);
  const isText = json.raw.startsWith('"');
  // Quotes stay where "5" could be taken for 5, which no filter would do.
  const ambiguous = isText && (!Number.isNaN(Number(text)) || /^(true|false|null)$|^[\s[{"]|\s$/.test(text));
  const role = isText ? "value" : /^[-\d]/.test(text) ? "number" : "other";
  return span(
    "attribute",
    span(prefix ? "variable" : "key", prefix + visible(shorten(json.key, 40))),
    " ",
    span(role, visible(shorten(ambiguous ? json.raw : text, 120))),
  );
}

/**
 * @param {ExactPublication} publication
 * @param {...HTMLElement} actions
 */
export function publicationRow({ position, time, data, origin }, ...actions) {
  const shown = data.children.slice(0, mostAttributes).flatMap((child) => [attribute(child), " "]);
  const more = data.children.length - mostAttributes;
  if (more > 0) shown.push(span("hint", `and ${more} more`));
  if (shown.length === 0) shown.push(span("hint", "no attributes"));
  if (origin.raw !== "null") {
    const site = visible(textOf(member(origin, "site")));
    shown.push(span("hint", ` from ${site}@${member(origin, "position").raw}`));
  }

  const details = el("details", {}, el("summary", {}, ...shown));
  const showJson = () => details.append(el("pre", {}, indented(data).split("\n").map(visible).join("\n")));
  details.addEventListener("toggle", showJson, { once: true });
  const place = span(
    "place",
    el("b", {}, `@${position}`),
    " ",
    el("time", { datetime: time, title: time }, clock(time)),
  );
  return el("div", { class: "publication" }, place, details, ...actions);
}
