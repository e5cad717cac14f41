// The "Why not?" view: each predicate of a filter, tried on one publication.

/** @import { ExactPublication } from "./json.js" */
import { amendAddress } from "./address.js";
import { Problem, send } from "./api.js";
import { whenBack } from "./connection.js";
import { attempt, byId, el, report, reportFailure, setText, smallButton, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { latestPosition, latestPublications, publicationsAt } from "./journal.js";
import { indented } from "./json.js";
import { publicationRow } from "./publication.js";
import { afterLull } from "./timing.js";
import { verdictOn } from "./verdict.js";
import { keep } from "./visit.js";

const mostListed = 8;
// The broker looks for a misspelt name in these many of the latest publications, as far as they fit.
const mostOthers = 200;
const mostOthersLength = 40_000;

const editor = new FilterEditor("why-editor");
const publication = typed("why-publication", HTMLTextAreaElement);
const position = typed("position", HTMLInputElement);
const outcome = byId("why-outcome");
const note = byId("why-note");

/**
 * All that the view knows belongs to one visit, so nothing is left over for the next.
 * @typedef {object} Visit
 * @property {AbortSignal} signal
 * @property {string[]} others
 * @property {number} choices Counts them, so that a slow one cannot replace a later one.
 * @property {{position: number, text: string}} [stored] The publication that was loaded.
 * @property {{filter: string, position: number, term: number}} [match] Where Explain was pressed.
 */

/** @type {Visit} */
let visit = { signal: AbortSignal.abort(), others: [], choices: 0 };

/** Returns the position of the publication on show, or 0 if it was typed or changed. */
const storedAt = () => (visit.stored?.text === publication.value ? visit.stored.position : 0);

const askBroker = afterLull(async (signal) => {
  if (!editor.value.trim() || !publication.value.trim()) return;
  const { match, others } = visit;
  const filled = match?.filter === editor.value && match.position === storedAt() ? match.term : -1;
  try {
    const explanation = await send(
      "explain",
      { filter: editor.value, publication: publication.value, others },
      { signal },
    );
    signal.throwIfAborted();
    const verdict = verdictOn(explanation, explanation.terms?.[filled]?.passes ? filled : -1);
    show(verdict, storedAt() ? `Publication @${storedAt()}` : "As typed");
  } catch (error) {
    if (signal.aborted) return;
    const inFilter = error instanceof Problem && error.code === "invalid_filter";
    showNoVerdict(inFilter ? "The filter has a mistake." : "");
    if (!inFilter) reportFailure(outcome, error);
  }
});

function judge() {
  if (!editor.value.trim() || !publication.value.trim()) showNoVerdict("Give a filter and a publication.");
  askBroker();
}

/**
 * @param {ReturnType<typeof verdictOn>} verdict
 * @param {string} subject
 */
function show(verdict, subject) {
  setText(byId("verdict"), verdict.heading);
  setText(byId("judged"), subject);
  byId("predicates").replaceChildren(...verdict.items);
  note.hidden = !verdict.note;
  setText(note, verdict.note);
  report(outcome);
}

/** @param {string} why */
const showNoVerdict = (why) => show({ heading: "No verdict yet", note: why, items: [] }, "");

/** @param {ExactPublication} [chosen] With none, the field is emptied. */
function choose(chosen) {
  visit.choices++;
  // Indenting a large one could take it over the broker's limit.
  publication.value = !chosen ? "" : chosen.data.raw.length < 10_000 ? indented(chosen.data) : chosen.data.raw;
  publication.rows = Math.min(12, Math.max(5, publication.value.split("\n").length));
  visit.stored = chosen && { position: chosen.position, text: publication.value };
  if (chosen) {
    position.value = String(chosen.position);
    amendAddress("position", position.value);
  }
  showNoVerdict("");
  judge();
}

async function load() {
  choose();
  const { signal, choices } = visit;
  const wanted = position.valueAsNumber;
  const latest = await latestPosition(signal);
  if (!(wanted >= 1 && wanted <= latest)) {
    throw new Error(`There is no such publication; the latest is at position ${latest}.`);
  }
  const [found] = await publicationsAt(wanted, wanted, signal);
  if (!found) throw new Error(`Publication ${wanted} is no longer kept, or your token may not see it.`);
  if (!signal.aborted && visit.choices === choices) choose(found);
}

byId("pick").addEventListener("submit", attempt(byId("pick-outcome"), load));
publication.addEventListener("input", () => visit.choices++);
byId("why-form").addEventListener("input", judge);
byId("why-form").addEventListener("submit", (event) => {
  event.preventDefault();
  judge();
});

/**
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 */
export async function showWhy(parameters, signal) {
  const kept = keep("why", () => ({
    filter: editor.value,
    text: publication.value,
    stored: visit.stored,
    match: visit.match,
  }));
  visit = { signal, others: [], choices: 0, match: kept?.match };
  editor.value = kept?.filter ?? parameters.get("filter") ?? editor.value;
  position.value = parameters.get("position") ?? "";
  if (!kept && parameters.has("term")) {
    visit.match = { filter: editor.value, position: position.valueAsNumber, term: Number(parameters.get("term")) };
  }
  report(byId("pick-outcome"));
  byId("latest").replaceChildren();
  choose();
  if (kept?.text) [publication.value, visit.stored] = [kept.text, kept.stored];
  judge();

  whenBack(judge, signal);

  const { choices } = visit;
  try {
    await Promise.all([
      parameters.has("position") && !kept?.text && load(),
      listLatest(signal).then(([latest]) => {
        if (!parameters.has("position") && !publication.value && visit.choices === choices) choose(latest);
        else judge();
      }),
    ]);
  } catch (error) {
    reportFailure(byId("pick-outcome"), error);
  }
}

/** @param {AbortSignal} signal */
async function listLatest(signal) {
  const latest = await latestPublications(mostOthers, signal);
  signal.throwIfAborted();
  let room = mostOthersLength;
  visit.others = latest.map(({ data }) => data.raw).filter((raw) => raw.length <= room && (room -= raw.length) >= 0);
  const rows = latest.slice(0, mostListed).map((p) =>
    publicationRow(
      p,
      smallButton("Try", () => {
        report(byId("pick-outcome"));
        choose(p);
        byId("verdict").scrollIntoView({ block: "nearest" });
      }),
    ),
  );
  byId("latest").replaceChildren(...rows.map((row) => el("li", {}, row)));
  return latest;
}
