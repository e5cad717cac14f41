// Knows whether the broker is serving. A frozen broker, or a broken network,
// leaves connections open and silent, so the only way to know is to keep asking.

import { byId, setText } from "./dom.js";
import { inView } from "./timing.js";

const askEvery = 1500;
// The broker itself gives up on being ready after two seconds.
const patience = 3500;

const returns = new EventTarget();
let reads = new AbortController();
let trouble = "";
let hurry = () => {};

/** Returns a signal that is aborted when the broker is next found to be away. */
export const untilLost = () => reads.signal;

/**
 * Calls back each time that the broker returns.
 * @param {() => unknown} action
 * @param {AbortSignal} [signal]
 */
export const whenBack = (action, signal) => returns.addEventListener("back", () => action(), { signal });

/**
 * Takes note of how a request went, and asks at once if that is a surprise.
 * @param {boolean} answered
 */
export function noteAnswer(answered) {
  if (answered === Boolean(trouble)) hurry();
}

/** Returns what is wrong, or "". */
async function ask() {
  const signal = AbortSignal.timeout(patience);
  const response = await fetch("readyz", { signal, cache: "no-store" }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response && response.status < 500) return "";
  return answer?.code ? "The broker answers, but cannot serve at present." : "The broker does not answer.";
}

export async function watchConnection() {
  for (;;) {
    const before = trouble;
    trouble = await ask();
    setText(
      byId("offline"),
      trouble && `${trouble} What you see may be out of date. The console goes on when it is back.`,
    );
    byId("offline").hidden = !trouble;
    document.body.classList.toggle("offline", Boolean(trouble));
    if (trouble) {
      reads.abort();
      reads = new AbortController();
    } else if (before) {
      returns.dispatchEvent(new Event("back"));
    }
    await new Promise((resolve) => {
      hurry = () => resolve(undefined);
      setTimeout(hurry, askEvery);
    });
    await inView();
  }
}
