// Plots an aggregate's value against its threshold, one chart for each comparison.

/** @import { Series } from "./types.js" */
import { el, span } from "./dom.js";
import { clock, shorten, visible } from "./format.js";

/** @param {number} n */
function amount(n) {
  const size = Math.abs(n);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  return n.toLocaleString("en", { maximumSignificantDigits: size >= 1e4 && size < 1e15 ? 15 : 5, notation });
}

/** @param {number} n */
const rounded = (n) =>
  Math.abs(n) < 1e5 ? amount(n) : n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });

/**
 * Returns a function that places a number between two others, from 0 to 100.
 * @param {number} least
 * @param {number} most
 * @returns {(n: number) => number}
 */
const scaleOf = (least, most) => (n) => (most > least ? 100 * ((n / 2 - least / 2) / (most / 2 - least / 2)) : 50);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [title]
 */
function shape(tag, attributes, title) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  if (title) element.appendChild(shape("title", {})).textContent = title;
  return element;
}

/** @param {Series} series It must have a point. */
export function thresholdChart({ comparison, value, threshold, points }) {
  const times = points.map((p) => Date.parse(p.time));
  const levels = points.flatMap((p) => [p.value, p.threshold]);
  const [start, end, low, high] = [Math.min(...times), Math.max(...times), Math.min(...levels), Math.max(...levels)];
  const [across, up] = [scaleOf(start, end), scaleOf(low, high)];
  const x = (/** @type {number} */ i) => `${across(times[i] ?? start)}%`;
  const y = (/** @type {number} */ level) => `${100 - up(level)}%`;
  const keyed = points.some((p) => p.key !== points[0]?.key);
  const steady = points.every((p) => p.threshold === points[0]?.threshold);

  const picture = shape("svg", { role: "img" });
  points.forEach((p, i) => {
    const level = { class: "limit", y1: y(p.threshold), y2: y(p.threshold) };
    if (steady && i === 0) picture.append(shape("line", { ...level, x1: "0%", x2: "100%" }));
    if (!steady) picture.append(shape("circle", { class: "limit", cx: x(i), cy: level.y1, r: 2 }));
    // A line between different keys would show a change that never happened.
    if (keyed || i + 1 === points.length) return;
    const [from, to] = [y(p.value), y(points[i + 1]?.value ?? p.value)];
    picture.append(shape("line", { x1: x(i), x2: x(i + 1), y1: from, y2: from }));
    picture.append(shape("line", { x1: x(i + 1), x2: x(i + 1), y1: from, y2: to }));
  });
  const dots = points.map((p, i) => {
    const title = `${clock(p.time)}: ${amount(p.value)} against ${amount(p.threshold)}${p.key ? `, for ${visible(p.key)}` : ""}`;
    return shape("circle", { class: p.holds ? "met" : "unmet", cx: x(i), cy: y(p.value), r: 3.5 }, title);
  });
  picture.append(...dots);
  const values = points.map((p) => p.value);
  const range = `from ${amount(Math.min(...values))} to ${amount(Math.max(...values))}`;
  picture.setAttribute("aria-label", `${value} ran ${range}, against ${threshold}`);

  return el(
    "figure",
    { class: "threshold" },
    el(
      "figcaption",
      {},
      el("code", {}, shorten(comparison, 80)),
      span("legend met", "true"),
      span("legend unmet", "false"),
      span(steady ? "legend limit" : "legend limit moving", `threshold ${shorten(threshold, 40)}`),
      keyed
        ? span("hint", "Of the keys that changed at a time, a dot shows the nearest to it, or the furthest past it.")
        : "",
    ),
    el("div", { class: "levels" }, span("", rounded(high)), span("", high > low ? rounded(low) : "")),
    picture,
    el("div", { class: "scale" }, span("", clock(start)), span("", end > start ? clock(end) : "")),
  );
}
