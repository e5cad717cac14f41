// The form for a new subscription.

import { go } from "./address.js";
import { send } from "./api.js";
import { ConsumerFields } from "./consumer.js";
import { attempt, byId, report, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";

const form = typed("create", HTMLFormElement);
const editor = new FilterEditor("create-editor");
const consumer = new ConsumerFields("create-consumer");
const outcome = byId("create-outcome");

/** @param {string} id */
const given = (id) => typed(id, HTMLInputElement).value.trim() || undefined;

form.addEventListener(
  "submit",
  attempt(outcome, async () => {
    const { name } = await send("subscriptions", {
      name: given("create-name"),
      filter: editor.value.trim(),
      from: given("create-from"),
      consumer: consumer.value,
      policy: { max_attempts: Number(given("create-attempts")) || undefined },
    });
    go("subscription", { name });
  }),
);

/** @type {import("./types.js").View} */
export function showCreate(parameters) {
  form.reset();
  editor.value = parameters.get("filter") ?? "";
  consumer.value = {};
  report(outcome);
}
