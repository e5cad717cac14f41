// The Explore view: a filter and a range, run as a watch.

import { addressOf, go } from "./address.js";
import { byId, el, report, reportFailure, span, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { latestPosition } from "./journal.js";
import { Results } from "./results.js";
import { sampleFilters } from "./sample.js";
import { learnVocabulary, vocabulary } from "./vocabulary.js";
import { everything, watch } from "./watch.js";

const defaultDepth = 10_000;

const editor = new FilterEditor("explore-editor", "Everything, or type [");
const range = typed("range", HTMLSelectElement);
const from = typed("from", HTMLInputElement);
const until = typed("until", HTMLInputElement);
const outcome = byId("explore-outcome");

function search() {
  const bounds =
    range.value === "custom"
      ? { from: from.value.trim() || "earliest", until: until.value.trim() }
      : { from: range.value, until: "" };
  go("explore", { filter: editor.value.trim(), ...bounds });
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
range.addEventListener("change", () => {
  byId("custom-range").hidden = range.value !== "custom";
  if (range.value !== "custom") search();
});
byId("subscribe").addEventListener("click", () => go("new", { filter: editor.value.trim() }));

/**
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 */
export async function showExplore(parameters, signal) {
  const filter = parameters.get("filter") ?? "";
  editor.value = filter;
  from.value = parameters.get("from") ?? "";
  until.value = parameters.get("until") ?? "";
  range.value = from.value;
  if (range.selectedIndex < 0 || until.value) range.value = "custom";
  byId("custom-range").hidden = range.value !== "custom";
  report(outcome);
  void showExamples();

  const results = new Results(filter, signal);
  try {
    const start = from.value || (await recentStart(signal));
    const query = { filter: filter.trim() || everything, from: start, until: until.value, progress: "true" };
    await watch(query, signal, (n, source) => results.take(n, source));
    results.phase = "Ended";
  } catch (error) {
    results.phase = "Stopped";
    reportFailure(outcome, error);
  }
}

/** @param {AbortSignal} signal */
async function recentStart(signal) {
  const skipped = (await latestPosition(signal)) - defaultDepth;
  return skipped > 0 ? `@${skipped + 1}` : "earliest";
}

/** Offers filters for the sample data, while that is what the broker holds. */
async function showExamples() {
  const examples = byId("examples");
  if (examples.childElementCount === 0) {
    const links = Object.entries(sampleFilters).map(([title, filter]) =>
      el("a", { class: "chip", href: addressOf("explore", { filter }) }, title),
    );
    examples.append(span("hint", "Try"), ...links);
  }
  await learnVocabulary();
  examples.hidden = !vocabulary.get("shop")?.has("sample");
}
