// What an empty broker offers, until something is published.

import { go } from "./address.js";
import { Problem } from "./api.js";
import { curlToPublish } from "./curl.js";
import { attempt, byId } from "./dom.js";
import { latestPosition } from "./journal.js";
import { sampleData } from "./sample.js";
import { poll } from "./timing.js";
import { upload } from "./upload.js";

const welcome = byId("welcome");
const outcome = byId("welcome-outcome");
const filled = new AbortController();

/**
 * Made once, so that a second try is known for one.
 * @type {Blob | undefined}
 */
let sample;

function dismiss() {
  welcome.hidden = true;
  filled.abort();
}

byId("load-sample").addEventListener(
  "click",
  attempt(outcome, async () => {
    sample ??= new Blob([sampleData(Date.now())]);
    await upload(sample, "application/x-ndjson");
    dismiss();
    go("explore");
  }),
);

export function welcomeWhileEmpty() {
  return poll(filled.signal, async () => {
    try {
      if ((await latestPosition(filled.signal)) > 0) {
        dismiss();
      } else if (welcome.hidden && !filled.signal.aborted) {
        byId("welcome-curl").append(curlToPublish());
        welcome.hidden = false;
      }
    } catch (error) {
      // A token that may not watch will not be able to in a second either.
      if (!(error instanceof Problem && error.transient)) dismiss();
    }
  });
}
