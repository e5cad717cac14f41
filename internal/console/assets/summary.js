// A subscription's figures, its settings, and what is amiss with it.

/** @import { RateMeter } from "./status.js" */
/** @import { Subscription } from "./types.js" */
import { describeConsumer } from "./consumer.js";
import { byId, el } from "./dom.js";
import { clock, figure, visible } from "./format.js";
import { redraw } from "./refresh.js";
import { backlogOf, notificationsOf } from "./status.js";

/** @typedef {Record<string, string | false | undefined>} Facts By their labels. Empty ones are not shown. */

/**
 * @param {Subscription} s
 * @param {RateMeter} meter
 * @returns {Facts}
 */
const figuresOf = (s, meter) => ({
  Backlog: backlogOf(s),
  Rate: meter.read(notificationsOf(s)),
  Acknowledged: figure(s.delivered),
  "In doubt": figure(s.in_doubt),
  "Dead letters": figure(s.dead_letters),
  "Dead letters dropped": s.dead_letters_dropped > 0 && figure(s.dead_letters_dropped),
  [`Version ${s.version} after`]: `@${s.position}`,
});

/**
 * @param {Subscription} s
 * @returns {Facts}
 */
const notesOf = (s) => ({
  "Last error": s.last_error,
  "Failing since": s.failing_since && clock(s.failing_since),
  "Next attempt": s.next_attempt && clock(s.next_attempt),
  "Paused because": s.pause_reason,
  "A change waits": s.pending && `to ${describeConsumer(s.pending.consumer)}, until ${clock(s.pending.deadline)}`,
  "Linked sites": !s.propagated && "its filter does not yet hold at all of them",
  "Left out for their time":
    s.late + s.unreadable + s.future > 0 &&
    `${figure(s.late)} late, ${figure(s.unreadable)} unreadable, ${figure(s.future)} in the future`,
});

/** @param {string} bound As the broker spells it. */
function edgeOf(bound) {
  if (bound === "now") return "its creation";
  if (/^[-+]/.test(bound)) return `${bound.slice(1)} ${bound.startsWith("-") ? "before" : "after"} its creation`;
  return /^\d{4}-/.test(bound) ? clock(bound) : bound;
}

/**
 * @param {Subscription} s
 * @returns {Facts}
 */
const settingsOf = ({ policy, ...s }) => ({
  Description: s.description,
  Created: clock(s.created),
  Range: `from ${edgeOf(s.from ?? "now")}, ${s.until ? `until ${edgeOf(s.until)}` : "with no end"}`,
  Expires: policy.expires ? clock(policy.expires) : "never",
  Attempts: policy.max_attempts ? `${figure(policy.max_attempts)}, then a dead letter` : "no limit",
  Order: policy.order_by ? `kept within each ${policy.order_by}` : policy.ordered === false && "not kept",
  Continuity: Object.entries(policy.continuity)
    .map(([property, level]) => `${property} ${level}`)
    .join(", "),
  Labels: Object.entries(s.labels ?? {})
    .map(([name, value]) => `${name}=${value}`)
    .join(", "),
  Owner: s.owner,
  "Applied from": s.set,
  "Sees only": s.bound,
  "Further condition": s.guard,
});

/**
 * @param {Subscription} s
 * @param {RateMeter} meter
 */
export function showSummary(s, meter) {
  for (const [id, facts] of Object.entries({
    figures: figuresOf(s, meter),
    notes: notesOf(s),
    settings: settingsOf(s),
  })) {
    const rows = Object.entries(facts).flatMap(([label, value]) => {
      const tone = ["Last error", "Dead letters dropped"].includes(label) ? "error" : "";
      return value ? el("div", {}, el("dt", {}, label), el("dd", { class: tone }, visible(value))) : [];
    });
    redraw(byId(id), rows);
  }
}
