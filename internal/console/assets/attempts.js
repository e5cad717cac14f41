// What a webhook's endpoint has answered, and sending it a test.

/** @import { Attempt, Subscription } from "./types.js" */
import { Actions } from "./actions.js";
import { get, send, subscriptionPath } from "./api.js";
import { byId, el, setText, span, typed } from "./dom.js";
import { clock, visible } from "./format.js";
import { redraw } from "./refresh.js";

const mostAtFirst = 5;
const showAll = byId("all-attempts");

/** @type {Attempt[]} */
let attempts = [];

/** @param {Attempt} attempt */
const answerOf = ({ answer = "", answer_withheld }) =>
  answer_withheld ? "Only an admin may see the answer of a private address." : visible(answer.trim());

/** @param {Attempt} attempt */
function attemptItem(attempt) {
  const { time, seq, last_seq, status, duration, error } = attempt;
  return el(
    "li",
    { class: "attempt" },
    span("place", el("b", {}, `seq ${seq}${last_seq ? `–${last_seq}` : ""}`), " ", clock(time)),
    span(`badge ${error ? "bad" : "good"}`, String(status ?? "no answer")),
    el("div", {}, span("error", visible(error ?? "")), el("code", {}, answerOf(attempt))),
    span("hint", duration),
  );
}

function draw() {
  const all = showAll.getAttribute("aria-pressed") === "true";
  redraw(byId("attempt-list"), (all ? attempts : attempts.slice(0, mostAtFirst)).map(attemptItem));
  byId("no-attempts").hidden = attempts.length > 0;
  showAll.hidden = attempts.length <= mostAtFirst;
  setText(showAll, `Show the latest ${attempts.length}`);
}

showAll.addEventListener("click", () => {
  showAll.setAttribute("aria-pressed", String(showAll.getAttribute("aria-pressed") !== "true"));
  draw();
});

byId("test").addEventListener(
  "submit",
  new Actions("test-outcome").listener(async (s, meanwhile) => {
    meanwhile("Waiting for the endpoint…");
    const publication = typed("test-publication", HTMLInputElement).value;
    /** @type {Attempt} */
    const attempt = await send(`${subscriptionPath(s.name)}/test`, { publication });
    const { status, duration, error } = attempt;
    const verdict = error
      ? `The test failed after ${duration}: ${visible(error)}`
      : `The endpoint took the test: it answered ${status} in ${duration}.`;
    const text = `${verdict}\n${answerOf(attempt)}`.trim();
    if (error) throw new Error(text);
    return [text];
  }),
);

/**
 * @param {Subscription} s
 * @param {AbortSignal} signal
 */
export async function showAttempts(s, signal) {
  attempts = s.consumer.url ? (await get(`${subscriptionPath(s.name)}/attempts`, signal)).attempts : [];
  draw();
  byId("attempts").hidden = !s.consumer.url;
}
