// The Explore view: a filter and a range, run as a watch.

import { addressOf, amendAddress, go } from "./address.js";
import { rangeCaveat } from "./caveats.js";
import { byId, el, report, reportFailure, setText, span, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { latestPosition } from "./journal.js";
import { Results } from "./results.js";
import { sampleFilters } from "./sample.js";
import { learnVocabulary, vocabulary } from "./vocabulary.js";
import { forget, keepFields } from "./visit.js";
import { everything, watch } from "./watch.js";

const defaultDepth = 10_000;
// The rows show their times in this zone, so a custom range is read in it too.
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const editor = new FilterEditor("explore-editor", "Everything, or type [");
const range = typed("range", HTMLSelectElement);
const from = typed("from", HTMLInputElement);
const until = typed("until", HTMLInputElement);
const outcome = byId("explore-outcome");

/** An address that was made elsewhere keeps its zone, so that it finds the same matches. */
let zone = ownZone;

function search() {
  const bounds =
    range.value === "custom"
      ? { from: from.value.trim() || "earliest", until: until.value.trim(), zone }
      : { from: range.value, until: "", zone: "" };
  forget("search");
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
  zone = parameters.get("zone") ?? ownZone;
  setText(
    byId("range-zone"),
    `A time with no offset is in ${zone}${zone === ownZone ? ", like the rows" : `; the rows are in ${ownZone}`}.`,
  );
  keepFields(byId("search"));
  byId("custom-range").hidden = range.value !== "custom";
  const wider = addressOf("explore", { filter, from: "earliest" });
  byId("search-all").setAttribute("href", wider);
  byId("search-all").hidden = !parameters.has("until") && ["earliest", null].includes(parameters.get("from"));
  report(outcome);
  void showExamples();

  const results = new Results(filter, signal);
  try {
    const start = await startOf(parameters, signal);
    if (!parameters.get("from") && start !== "earliest") results.caveats.push(rangeCaveat(defaultDepth, wider));
    const bounds = { from: start, until: parameters.get("until") ?? "", zone };
    const query = { filter: filter.trim() || everything, ...bounds, progress: "true", annotate: "true" };
    await watch(query, signal, (n, source) => results.take(n, source));
    results.phase = "Ended";
  } catch (error) {
    results.phase = "Stopped";
    reportFailure(outcome, error);
  }
}

/**
 * Returns where the search starts. "now" is written into the address, so that Back and reloading find the same matches.
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 */
async function startOf(parameters, signal) {
  const asked = parameters.get("since") || parameters.get("from");
  if (asked && asked !== "now") return asked;
  const first = (await latestPosition(signal)) + 1 - (asked ? 0 : defaultDepth);
  signal.throwIfAborted();
  if (asked) amendAddress("since", `@${first}`);
  return first > 1 ? `@${first}` : "earliest";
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
