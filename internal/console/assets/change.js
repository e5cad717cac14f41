// The form that changes a running subscription.

/** @import { Subscription } from "./types.js" */
import { get, Problem, send, subscriptionPath } from "./api.js";
import { ConsumerFields } from "./consumer.js";
import { attempt, byId, el, report, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";

const levels = new Map([
  ["", "The level that the subscription asked for applies."],
  ["exactly-once", "No gap and no repeat. A new consumer waits for what is in doubt."],
  ["at-least-once", "No gap. What is in doubt goes to a new consumer too."],
  ["at-most-once", "No repeat. What is in doubt becomes a gap notice."],
]);

const editor = new FilterEditor("change-editor");
const consumer = new ConsumerFields("change-consumer");
const continuity = typed("continuity", HTMLSelectElement);
const outcome = byId("change-outcome");

/**
 * The version that the form was filled from.
 * @type {Subscription | undefined}
 */
let base;

const explainLevel = () => (byId("continuity-hint").textContent = levels.get(continuity.value) ?? "");
continuity.append(...[...levels.keys()].map((level) => el("option", { value: level }, level || "as its policy says")));
continuity.addEventListener("change", explainLevel);

/** @param {Subscription} s */
function fill(s) {
  base = s;
  editor.value = s.filter;
  consumer.value = s.consumer;
}

/**
 * Shows a version that was made elsewhere, unless that would lose an edit.
 * @param {Subscription} s
 */
export function followChange(s) {
  if (base && s.version > base.version && !patchOf(base)) fill(s);
}

/** @param {Subscription} s */
export function startChange(s) {
  fill(s);
  continuity.value = "";
  explainLevel();
  report(outcome);
}

/**
 * Names only what was edited, if anything, because each property has its own guarantee.
 * @param {Subscription} s
 */
function patchOf(s) {
  const wanted = consumer.value;
  if (!wanted.url) wanted.inbox ??= s.name;
  const sameConsumer = wanted.inbox === s.consumer.inbox && wanted.url === s.consumer.url && !wanted.secret;
  const sameFilter = editor.value.trim() === s.filter.replace(/\r\n?/g, "\n").trim();
  if (sameConsumer && sameFilter) return undefined;
  return {
    filter: sameFilter ? undefined : editor.value.trim(),
    consumer: sameConsumer ? undefined : wanted,
    continuity: continuity.value || undefined,
  };
}

byId("change").addEventListener(
  "submit",
  attempt(outcome, async () => {
    const from = base;
    if (!from) return;
    const path = subscriptionPath(from.name);
    const patch = patchOf(from);
    if (!patch) throw new Error("Edit the filter or the consumer first.");
    if (patch.consumer) {
      report(outcome, "Changing the consumer. Exactly-once waits up to 10 seconds for notifications in doubt…");
    }
    try {
      /** @type {Subscription} */
      const s = await send(path, patch, { method: "PATCH", headers: { "If-Match": `"${from.id}.${from.version}"` } });
      if (base?.id !== s.id) return;
      startChange(s);
      report(
        outcome,
        `Version ${s.version} took effect after `,
        el("b", {}, `position ${s.position}`),
        ". Publications up to there were judged by the version before.",
      );
    } catch (error) {
      if (base?.id !== from.id) return;
      if (!(error instanceof Problem && error.code === "version_mismatch")) throw error;
      startChange(await get(path));
      throw new Error("Someone changed it first, so your edit was not applied. The form now shows their version.", {
        cause: error,
      });
    }
  }),
);
