// Draws a composite match as a timeline, with a dot for each publication.

/** @import { ExactPublication } from "./json.js" */
/** @import { Annotation } from "./types.js" */
import { el, span } from "./dom.js";
import { clock, duration, shorten, visible } from "./format.js";
import { textOf } from "./json.js";

/** @typedef {{instant: number, label: string, absence?: boolean}} Moment */

// Beyond these, labels and then dots would run into one another.
const mostLabels = 4;
const mostDots = 24;

/**
 * Returns nothing if the match is a single moment.
 * @param {ExactPublication[]} publications
 * @param {Annotation} annotation
 */
export function timeline(publications, { instants, deadline }) {
  /** @type {Moment[]} */
  const moments = publications.map((p, i) => ({ instant: Date.parse(instants?.[i] ?? p.time), label: labelOf(p) }));
  if (deadline) moments.push({ instant: Date.parse(deadline), label: "none by then", absence: true });
  if (moments.length < 2) return undefined;
  if (moments.length > mostDots) moments.splice(mostDots - 1, moments.length - mostDots);

  const start = moments[0]?.instant ?? 0;
  const whole = (moments.at(-1)?.instant ?? 0) - start;
  const dots = moments.map(({ instant, label, absence }, i) => {
    const when = i === 0 ? clock(instant) : `+${duration(instant - start)}`;
    const dot = el("li", { class: absence ? "absence" : "", title: `${label}, ${when}` });
    if (moments.length <= mostLabels || i === 0 || i === moments.length - 1) {
      dot.append(span("label", el("b", {}, label), " ", when));
    }
    // The line that leads to a dot grows with the time that passed.
    const wait = instant - (moments[i - 1]?.instant ?? instant);
    dot.style.flexGrow = i === 0 ? "0" : String(1 + (whole > 0 ? (100 * Math.max(wait, 0)) / whole : 0));
    return dot;
  });
  return el(
    "ol",
    { class: moments.length > mostLabels ? "timeline dense" : "timeline", "aria-label": "Timeline" },
    ...dots,
  );
}

/** @param {ExactPublication} publication */
function labelOf({ position, data }) {
  const kind = data.children.find(({ key, raw }) => /^(class|type|kind|event)$/.test(key) && raw.startsWith('"'));
  return kind ? visible(shorten(textOf(kind), 14)) : `@${position}`;
}
