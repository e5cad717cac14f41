// The form that changes a running subscription.

/** @import { PolicyTexts } from "./policy.js" */
/** @import { Consumer, Subscription } from "./types.js" */
import { Actions, isShown } from "./actions.js";
import { get, Problem, send, subscriptionPath } from "./api.js";
import { ConsumerFields, describeConsumer } from "./consumer.js";
import { byId, el, setText, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { visible } from "./format.js";
import { levels, PolicyFields, policyLabels, policyPatch, textsOf } from "./policy.js";
import { keep } from "./visit.js";

/**
 * Only what was edited, because each property has its own guarantee.
 * @typedef {{filter?: string, consumer?: Consumer, policy?: PolicyTexts}} Edit
 */

const editor = new FilterEditor("change-editor");
const consumer = new ConsumerFields("change-consumer");
const policy = new PolicyFields("change-policy");
const continuity = typed("continuity", HTMLSelectElement);
const actions = new Actions("change-outcome");

/**
 * What the form was filled from.
 * @type {Subscription | undefined}
 */
let base;
/** The version that the edit was made on. It is older than the base's if Back has brought the edit back. */
let editedVersion = 0;

/** @param {string} level */
function chooseLevel(level) {
  continuity.value = level;
  setText(byId("continuity-hint"), levels.get(level) ?? "The levels that it had before this change apply.");
}

continuity.append(
  ...["", ...levels.keys()].map((level) => el("option", { value: level }, level || "as its policy says")),
);
continuity.addEventListener("change", () => chooseLevel(continuity.value));

/**
 * @param {Subscription} s
 * @param {Edit} [edit] To lay over it.
 */
function fill(s, edit = {}) {
  base = s;
  editedVersion = s.version;
  editor.value = edit.filter ?? s.filter;
  consumer.value = edit.consumer ?? s.consumer;
  policy.fill({ ...textsOf(s.policy), ...edit.policy });
}

/**
 * @param {Subscription} s
 * @returns {Edit | undefined} How the form differs from it, if at all.
 */
function editOf(s) {
  const wanted = consumer.value;
  if (wanted.url === undefined && !wanted.publish) wanted.inbox ??= s.name;
  const sameConsumer = wanted.inbox === s.consumer.inbox && wanted.url === s.consumer.url && !wanted.secret;
  const sameFilter = editor.value.trim() === s.filter.replace(/\r\n?/g, "\n").trim();
  const changes = policy.changesFrom(textsOf(s.policy));
  const samePolicy = Object.keys(changes).length === 0;
  if (sameConsumer && sameFilter && samePolicy) return undefined;
  return {
    filter: sameFilter ? undefined : editor.value.trim(),
    consumer: sameConsumer ? undefined : wanted,
    policy: samePolicy ? undefined : changes,
  };
}

/**
 * Shows a version that was made elsewhere, unless that would lose an edit.
 * @param {Subscription} s
 */
export function followChange(s) {
  if (!base || s.version <= base.version) return;
  if (!editOf(base) || !editOf(s)) fill(s);
}

/** @param {Subscription} s */
export function startChange(s) {
  const kept = keep("change", () => {
    const edit = base && editOf(base);
    if (edit?.consumer) delete edit.consumer.secret;
    return { id: base?.id, version: editedVersion, edit, level: continuity.value };
  });
  const draft = kept?.id === s.id ? kept : undefined;
  fill(s, draft?.edit);
  if (draft && editOf(s)) editedVersion = draft.version;
  chooseLevel(draft?.level ?? "");
}

/**
 * Says what an edit would replace.
 * @param {Subscription} theirs
 * @param {Edit} edit
 */
function conflictOf(theirs, edit) {
  const texts = textsOf(theirs.policy);
  const replaced = [
    edit.filter === undefined ? [] : `Filter: ${theirs.filter}`,
    edit.consumer ? `Consumer: ${describeConsumer(theirs.consumer)}` : [],
    Object.keys(edit.policy ?? {}).map((name) => `${policyLabels[name]}: ${texts[name] || "not set"}`),
  ].flat();
  return [
    "Someone changed it first, so your edit was not applied. It is still in the form.",
    `Apply it again to replace this, from their version ${theirs.version}:`,
    ...replaced.flatMap((text) => text.split("\n")).map(visible),
  ].join("\n");
}

byId("change").addEventListener(
  "submit",
  actions.listener(async (s, meanwhile) => {
    const edit = base && editOf(base);
    if (!edit) throw new Error("Edit the filter, the consumer or the policy first.");
    if (edit.consumer) {
      meanwhile("Changing the consumer. Exactly-once waits up to 10 seconds for notifications in doubt…");
    }
    const path = subscriptionPath(s.name);
    const patch = {
      ...edit,
      policy: edit.policy && policyPatch(edit.policy),
      continuity: continuity.value || undefined,
    };
    try {
      /** @type {Subscription} */
      const changed = await send(path, patch, {
        method: "PATCH",
        headers: { "If-Match": `"${s.id}.${editedVersion}"` },
      });
      if (isShown(s)) {
        fill(changed);
        chooseLevel("");
      }
      return [
        `Version ${changed.version} took effect after `,
        el("b", {}, `position ${changed.position}`),
        ". Publications up to there were judged by the version before.",
      ];
    } catch (error) {
      if (!(error instanceof Problem && error.code === "version_mismatch")) throw error;
      const theirs = await get(path);
      if (base && isShown(theirs)) fill(theirs, editOf(base));
      throw new Error(conflictOf(theirs, edit), { cause: error });
    }
  }),
);

byId("undo-edit").addEventListener(
  "click",
  actions.listener(async (s) => {
    fill(base && base.version > s.version ? base : s);
    chooseLevel("");
  }),
);
