// What a pattern or an aggregate holds while it waits for a match.

/** @import { Json } from "./json.js" */
/** @import { Held, HeldKey, Subscription } from "./types.js" */
import { addressOf } from "./address.js";
import { request, subscriptionPath } from "./api.js";
import { byId, el, setText, span } from "./dom.js";
import { clock, counted, figure, shorten, visible } from "./format.js";
import { member, parseExactly } from "./json.js";
import { attribute } from "./publication.js";
import { redraw } from "./refresh.js";
import { coloured, oneLine } from "./syntax.js";

const mostKeys = 20;
const mostPositions = 8;

/**
 * Says what a key lacks.
 * @param {HeldKey} key
 * @param {string[]} terms
 */
function progressOf({ have, need, next = [] }, terms) {
  /** @type {(lead: string, some: string[]) => (Node | string)[]} */
  const phrase = (lead, some) =>
    some.flatMap((term, i) => [i ? " or " : lead, el("code", {}, coloured(visible(shorten(oneLine(term), 200))))]);
  const awaited = next.map((i) => terms[i] ?? "");
  // A key that lacks nothing is held for the absences that close the pattern.
  const closing = have < need ? [] : terms.slice(terms.findLastIndex((term) => !term.startsWith("!")) + 1);
  const absent = closing.map((term) => term.slice(1));
  return [`Has ${have} of ${need}`, ...phrase("; waits for ", awaited), ...phrase("; is called off by ", absent)];
}

/**
 * @param {Json} exact The key, with its numbers as they were published.
 * @param {string[]} terms
 * @param {string} filter
 */
function keyItem(exact, terms, filter) {
  /** @type {HeldKey} */
  const key = JSON.parse(exact.raw);
  const variables = member(exact, "variables").children.map((v) => attribute(v, "$"));
  const values = member(exact, "values").children.map((v) => attribute(v));
  const links = key.positions
    .slice(0, mostPositions)
    .flatMap((at) => [el("a", { href: addressOf("why", { filter, position: String(at) }) }, `@${at}`), " "]);
  const remarks = [
    key.count > mostPositions && `and ${figure(key.count - mostPositions)} more`,
    key.waiting && `· ${figure(key.waiting)} waiting for the clock`,
    key.deadline && `· the first leaves its window at ${clock(key.deadline)}`,
  ];
  return el(
    "li",
    { class: "held-key" },
    el("div", {}, ...(variables.length > 0 ? variables : [span("hint", "no variables")])),
    el("div", {}, ...(key.need > 0 ? progressOf(key, terms) : values)),
    el("div", { class: "hint" }, ...links, remarks.filter(Boolean).join(" ")),
  );
}

/** @param {Held} held */
function noteOf({ holding, total, partial, keys, lag }) {
  return [
    holding === 0 && "Nothing. A publication is held here while it may yet be part of a match.",
    total > keys.length && `These are the ${keys.length} that it has held longest.`,
    partial && "Only the oldest publications were looked at, so each may be further on than it shows.",
    lag > 0 && `It has yet to read ${counted(lag, "publication")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {Subscription} s
 * @param {AbortSignal} signal
 */
export async function showHeld(s, signal) {
  const text = await (await request(`${subscriptionPath(s.name)}/held?limit=${mostKeys}`, { signal })).text();
  /** @type {Held} */
  const held = JSON.parse(text);
  const groups = `${held.partial ? "at least " : ""}${counted(held.total, "group")}`;
  setText(byId("held-count"), held.holding > 0 ? `${counted(held.holding, "publication")} in ${groups}` : "");
  redraw(
    byId("held-keys"),
    member(parseExactly(text), "keys").children.map((key) => keyItem(key, held.terms, s.filter)),
  );
  setText(byId("held-note"), noteOf(held));
  byId("held").hidden = held.terms.length === 0;
}
