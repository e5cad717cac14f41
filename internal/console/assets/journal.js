// Looks into the broker's history, through watches that end.

/** @import { ExactPublication } from "./json.js" */
import { parseExactly, publicationsOf } from "./json.js";
import { everything, watch } from "./watch.js";

/**
 * Returns the position of the latest publication, or 0 if there has been none.
 * @param {AbortSignal} signal
 */
export async function latestPosition(signal) {
  let position = 0;
  await watch({ filter: everything, from: "now", until: "now" }, signal, (n) => {
    position = Math.max(position, n.position);
  });
  return position;
}

/**
 * Returns the publications that are still kept, of those at these positions.
 * @param {number} first
 * @param {number} last No later than the latest, or this waits for it.
 * @param {AbortSignal} signal
 */
export async function publicationsAt(first, last, signal) {
  /** @type {ExactPublication[]} */
  const found = [];
  await watch({ filter: everything, from: `@${Math.max(first, 1)}`, until: `@${last}` }, signal, (n, source) => {
    if (n.kind === "match") found.push(...publicationsOf(parseExactly(source)));
  });
  return found;
}

/**
 * Returns up to so many of the latest publications, newest first.
 * @param {number} count
 * @param {AbortSignal} signal
 */
export async function latestPublications(count, signal) {
  const last = await latestPosition(signal);
  return last === 0 ? [] : (await publicationsAt(last - count + 1, last, signal)).reverse();
}
