// One subscription: keeps its parts up to date, and pauses or deletes it.

/** @import { Subscription, View } from "./types.js" */
import { Actions, actOn, isShown } from "./actions.js";
import { addressOf, go } from "./address.js";
import { get, Problem, request, subscriptionPath, togglePause } from "./api.js";
import { showAttempts } from "./attempts.js";
import { followChange, startChange } from "./change.js";
import { curlLine } from "./curl.js";
import { showDeadLetters } from "./deadletters.js";
import { byId, setText, typed } from "./dom.js";
import { visible } from "./format.js";
import { showHeld } from "./held.js";
import { keepFresh } from "./refresh.js";
import { showReplays } from "./replay.js";
import { RateMeter, showState } from "./status.js";
import { showSummary } from "./summary.js";
import { keepFields } from "./visit.js";

const actions = new Actions("action-outcome");
const dialog = typed("delete-dialog", HTMLDialogElement);

/** @type {Subscription | undefined} */
let current;
let meter = new RateMeter();
/** Counts pauses and resumptions, so that a reading from before one does not undo it. */
let toggles = 0;

/** @param {Subscription} s */
function show(s) {
  actOn(s);
  if (s.id === current?.id) followChange(s);
  else startChange(s);
  if (s.id !== current?.id || s.version !== current.version) {
    const { inbox } = s.consumer;
    byId("pull-curl").replaceChildren(inbox ? curlLine(`inboxes/${inbox}/pull`, '{"wait": "5s"}') : "");
    byId("explore-filter").setAttribute("href", addressOf("explore", { filter: s.filter }));
    byId("other-range").setAttribute("href", addressOf("new", { filter: s.filter }));
  }
  current = s;
  showState(s, byId("state"), byId("pause"));
  showSummary(s, meter);
  showReplays(s);
}

/** @param {boolean} exists */
function showParts(exists) {
  for (const id of ["detail", "actions", "state"]) byId(id).hidden = !exists;
}

byId("pause").addEventListener(
  "click",
  actions.listener(async (s) => {
    const changed = await togglePause(s);
    toggles++;
    if (isShown(s)) show(changed);
  }),
);

byId("delete").addEventListener("click", () => {
  setText(byId("delete-title"), `Delete ${current?.name}?`);
  dialog.showModal();
});
byId("confirm-delete").addEventListener(
  "click",
  actions.listener(async (s) => {
    dialog.close();
    await request(subscriptionPath(s.name), { method: "DELETE" });
    if (isShown(s)) go("subscriptions");
  }),
);

/** @type {View} */
export function showSubscription(parameters, signal) {
  const name = parameters.get("name") ?? "";
  current = undefined;
  meter = new RateMeter();
  setText(byId("name"), visible(name));
  showParts(false);
  for (const id of ["held", "attempts"]) byId(id).hidden = true;
  for (const form of [typed("test", HTMLFormElement), typed("replay", HTMLFormElement)]) {
    form.reset();
    keepFields(form);
  }
  signal.addEventListener("abort", () => {
    actOn(undefined);
    // What is confirmed must be what was asked about.
    dialog.close();
  });
  keepFresh(byId("detail-outcome"), signal, async () => {
    try {
      const before = toggles;
      const s = await get(subscriptionPath(name), signal);
      if (current && toggles !== before) return;
      show(s);
      await showDeadLetters(s, signal);
      showParts(true);
      await Promise.all([showAttempts(s, signal), showHeld(s, signal)]);
    } catch (error) {
      if (error instanceof Problem && error.code === "not_found") showParts(false);
      throw error;
    }
  });
}
