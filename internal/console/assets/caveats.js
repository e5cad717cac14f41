// Says what the matches on show do not tell: what was left out, skipped, or is still undecided.

/** @import { PatternStatus } from "./types.js" */
import { el } from "./dom.js";
import { counted, figure, shorten, visible } from "./format.js";

/**
 * @param {number} n
 * @param {string} one
 * @param {string} many
 */
const publications = (n, one, many) => `${counted(n, "publication")} ${n === 1 ? one : many}`;

/** @param {...(Node | string)} message */
const warning = (...message) => el("li", { class: "warning" }, ...message);

/** @param {string} text */
const code = (text) => el("code", {}, visible(shorten(text, 60)));

/**
 * @param {PatternStatus} status
 * @param {boolean} live Whether time still passes for the pattern.
 */
export function patternCaveats({ holding, waiting, late, unreadable, future, clock, absence }, live) {
  const items = [];
  if (clock && late > 0) {
    items.push(
      warning(
        el("b", {}, `${publications(late, "was", "were")} left out as late, so these matches may be wrong.`),
        " Each came after one whose ",
        code(clock.by),
        ` was over ${clock.late} later, or after the clock had moved on. To wait longer, write something like `,
        code(`by ${shorten(clock.by, 40)} late 1h`),
        "; or publish in order of time.",
      ),
    );
  }
  if (clock && unreadable > 0) {
    const count = publications(unreadable, "was", "were");
    items.push(warning(el("b", {}, `${count} left out`), " for having no readable time in ", code(clock.by), "."));
  }
  if (clock && future > 0) {
    const count = publications(future, "was", "were");
    items.push(
      warning(el("b", {}, `${count} left out`), " because ", code(clock.by), " is over a minute in the future."),
    );
  }
  if (live && clock && waiting > 0) {
    items.push(
      el(
        "li",
        {},
        el("b", {}, `${publications(waiting, "is", "are")} waiting for the clock.`),
        ` It stands ${clock.late} behind the latest `,
        code(clock.by),
        `, and moves on when a later one comes${clock.idle ? `, or after ${clock.idle} with none` : ""}.`,
      ),
    );
  }
  if (live && absence && holding > waiting) {
    const count = publications(holding - waiting, "is", "are");
    items.push(el("li", {}, `${count} held in a window that is still open. More may match when it closes.`));
  }
  return items;
}

/**
 * @param {number} depth How many publications the range has.
 * @param {string} wider The address of the same search over all history.
 */
export const rangeCaveat = (depth, wider) =>
  el(
    "li",
    {},
    el("b", {}, "Older publications were skipped."),
    ` The search began with the latest ${figure(depth)}. `,
    el("a", { href: wider }, "Search all history"),
  );
