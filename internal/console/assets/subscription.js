// One subscription: its figures, and all that can be done to it.

/** @import { Subscription, View } from "./types.js" */
import { addressOf, go } from "./address.js";
import { get, Problem, request, subscriptionPath, togglePause } from "./api.js";
import { followChange, startChange } from "./change.js";
import { curlLine } from "./curl.js";
import { showDeadLetters } from "./deadletters.js";
import { attempt, byId, el, report, reportFailure, setText, typed } from "./dom.js";
import { clock, figure, visible } from "./format.js";
import { backlogOf, RateMeter, showState } from "./status.js";
import { poll } from "./timing.js";

const outcome = byId("detail-outcome");
const dialog = typed("delete-dialog", HTMLDialogElement);

/** @type {Subscription | undefined} */
let current;
let meter = new RateMeter();

/** @param {Subscription} s */
function figuresOf(s) {
  return Object.entries({
    Backlog: backlogOf(s),
    Rate: meter.read(s),
    Acknowledged: figure(s.acknowledged),
    "In doubt": figure(s.in_doubt),
    "Dead letters": figure(s.dead_letters),
    [`Version ${s.version} after`]: `@${s.position}`,
  }).map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value)));
}

/** @param {Subscription} s */
function notesOf(s) {
  const leftOut = s.late + s.unreadable + s.future;
  return Object.entries({
    Description: s.description,
    Labels: Object.entries(s.labels ?? {})
      .map(([name, value]) => `${name}=${value}`)
      .join(", "),
    "Applied from": s.set,
    "Last error": s.last_error,
    "Next attempt": s.next_attempt && clock(s.next_attempt),
    "Paused because": s.pause_reason,
    "A change waits until": s.pending && clock(s.pending.deadline),
    "Further condition": s.guard,
    "Waiting for partners": s.holding > 0 && figure(s.holding),
    "Left out for their time":
      leftOut > 0 && `${figure(s.late)} late, ${figure(s.unreadable)} unreadable, ${figure(s.future)} in the future`,
  }).flatMap(([label, value]) =>
    value ? [el("p", label === "Last error" ? { class: "error" } : {}, el("b", {}, `${label}: `), visible(value))] : [],
  );
}

/** @param {Subscription} s */
function show(s) {
  if (s.id === current?.id) followChange(s);
  else startChange(s);
  if (s.id !== current?.id || s.version !== current.version) {
    const { inbox } = s.consumer;
    byId("pull-curl").replaceChildren(inbox ? curlLine(`inboxes/${inbox}/pull`, '{"wait": "5s"}') : "");
    byId("explore-filter").setAttribute("href", addressOf("explore", { filter: s.filter }));
  }
  current = s;
  showState(s, byId("state"), byId("pause"));
  for (const [id, children] of Object.entries({ figures: figuresOf(s), notes: notesOf(s) })) {
    if (byId(id).textContent !== children.map((child) => child.textContent).join("")) {
      byId(id).replaceChildren(...children);
    }
  }
}

/** @param {boolean} exists */
function showParts(exists) {
  for (const id of ["detail", "actions", "state"]) byId(id).hidden = !exists;
}

byId("pause").addEventListener(
  "click",
  attempt(outcome, async () => current && show(await togglePause(current))),
);

byId("delete").addEventListener("click", () => {
  setText(byId("delete-title"), `Delete ${current?.name}?`);
  dialog.showModal();
});
byId("confirm-delete").addEventListener(
  "click",
  attempt(outcome, async () => {
    dialog.close();
    if (current) await request(subscriptionPath(current.name), { method: "DELETE" });
    go("subscriptions");
  }),
);

/** @type {View} */
export function showSubscription(parameters, signal) {
  const name = parameters.get("name") ?? "";
  current = undefined;
  meter = new RateMeter();
  setText(byId("name"), visible(name));
  showParts(false);
  // What is confirmed must be what was asked about.
  dialog.close();
  let failing = true;
  void poll(signal, async () => {
    try {
      const s = await get(subscriptionPath(name), signal);
      show(s);
      await showDeadLetters(s, signal);
      showParts(true);
      if (failing) report(outcome);
      failing = false;
    } catch (error) {
      failing = true;
      if (error instanceof Problem && error.code === "not_found") showParts(false);
      reportFailure(outcome, error);
    }
  });
}
