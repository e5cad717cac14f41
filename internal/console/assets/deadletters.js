// A subscription's dead letters, and sending them again.

/** @import { Subscription } from "./types.js" */
import { Actions } from "./actions.js";
import { request, send, subscriptionPath } from "./api.js";
import { byId, el, setText, smallButton, span } from "./dom.js";
import { counted, figure, visible } from "./format.js";
import { member, parseExactly, textOf } from "./json.js";
import { notificationItem } from "./notification.js";

const mostShown = 20;
const actions = new Actions("redrive-outcome");

/** @type {Subscription | undefined} */
let shown;

/** @param {number[]} [seqs] All, if left out. */
const redrive = (seqs) =>
  actions.listener(async (s) => {
    // The button that has the focus is about to go.
    byId("dead-heading").focus({ preventScroll: true });
    const { count } = await send(`${subscriptionPath(s.name)}/redrive`, { seqs });
    return [`${counted(count, "dead letter")} went back to the backlog.`];
  });

byId("redrive").addEventListener("click", redrive());

/**
 * @param {Subscription} s
 * @param {AbortSignal} signal
 */
export async function showDeadLetters(s, signal) {
  const same = shown?.id === s.id;
  const dropped = s.dead_letters_dropped;
  byId("dropped-note").hidden = dropped === 0;
  setText(
    byId("dropped-note"),
    `${counted(dropped, "older dead letter")} had to be dropped for lack of room, and cannot be redriven. A replay sends what history still has.`,
  );
  const sameCounts = shown?.dead_letters === s.dead_letters && shown.dead_letters_dropped === dropped;
  if (same && sameCounts && (s.dead_letters === 0 || shown?.acknowledged === s.acknowledged)) return;
  const response = await request(`${subscriptionPath(s.name)}/dead-letters?limit=${mostShown}&annotate=true`, {
    signal,
  });
  const letters = member(parseExactly(await response.text()), "notifications").children;
  const items = letters.map((letter) => {
    const seq = Number(member(letter, "seq").raw);
    const item = notificationItem(letter);
    const error = span("error", visible(textOf(member(letter, "error"))));
    item.prepend(
      el("div", { class: "letter" }, el("b", {}, `seq ${seq}`), error, smallButton("Redrive", redrive([seq]))),
    );
    return item;
  });
  const list = byId("dead-letters");
  if (!same || list.textContent !== items.map((item) => item.textContent).join("")) list.replaceChildren(...items);
  shown = s;
  byId("redrive").hidden = letters.length === 0;
  byId("dead-note").hidden = letters.length > 0 && s.dead_letters <= mostShown;
  setText(
    byId("dead-note"),
    letters.length === 0
      ? "None. A notification lands here when it has used up its attempts."
      : `These are the oldest of ${figure(s.dead_letters)}.`,
  );
}
