// The form for a new subscription.

import { go } from "./address.js";
import { send } from "./api.js";
import { ConsumerFields } from "./consumer.js";
import { attempt, byId, report, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { PolicyFields, policyPatch } from "./policy.js";
import { forget, keepFields } from "./visit.js";

const form = typed("create", HTMLFormElement);
const editor = new FilterEditor("create-editor");
const consumer = new ConsumerFields("create-consumer");
const policy = new PolicyFields("create-policy");
const outcome = byId("create-outcome");

const defaultPolicy = { filter: "exactly-once", consumer: "at-least-once", policy: "exactly-once" };

/** @param {string} id */
const given = (id) => typed(id, HTMLInputElement).value.trim() || undefined;

form.addEventListener(
  "submit",
  attempt(outcome, async () => {
    const { name } = await send("subscriptions", {
      name: given("create-name"),
      filter: editor.value.trim(),
      from: given("create-from"),
      until: given("create-until"),
      consumer: consumer.value,
      policy: policyPatch(policy.changesFrom(defaultPolicy)),
    });
    forget(form.id);
    go("subscription", { name });
  }),
);

/** @type {import("./types.js").View} */
export function showCreate(parameters) {
  form.reset();
  editor.value = parameters.get("filter") ?? "";
  consumer.value = {};
  policy.fill(defaultPolicy);
  keepFields(form);
  report(outcome);
}
