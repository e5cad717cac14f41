// The "Why not?" view: each predicate of a filter, tried on one publication.

/** @import { ExactPublication } from "./json.js" */
/** @import { Explanation } from "./types.js" */
import { explain, Problem } from "./api.js";
import { attempt, byId, el, report, reportFailure, setText, smallButton, span, typed } from "./dom.js";
import { FilterEditor } from "./editor.js";
import { latestPosition, latestPublications, publicationsAt } from "./journal.js";
import { indented } from "./json.js";
import { publicationRow } from "./publication.js";
import { coloured, shapeOf } from "./syntax.js";
import { afterLull } from "./timing.js";

const editor = new FilterEditor("why-editor");
const publication = typed("why-publication", HTMLTextAreaElement);
const position = typed("position", HTMLInputElement);
const outcome = byId("why-outcome");
const note = byId("why-note");

const judge = afterLull(async (signal) => {
  if (!editor.value.trim() || !publication.value.trim()) {
    showNoVerdict("Give a filter and a publication.");
    return;
  }
  try {
    showVerdict(await explain(editor.value, publication.value, signal));
  } catch (error) {
    if (signal.aborted) return;
    const inFilter = error instanceof Problem && error.code === "invalid_filter";
    showNoVerdict(inFilter ? "The filter has a mistake." : "");
    if (!inFilter) reportFailure(outcome, error);
  }
});

/** @param {string} text */
function showNote(text) {
  note.hidden = !text;
  setText(note, text);
  report(outcome);
}

/** @param {string} why */
function showNoVerdict(why) {
  setText(byId("verdict"), "No verdict yet");
  byId("predicates").replaceChildren();
  showNote(why);
}

/** @param {Explanation} explanation */
function showVerdict({ match, predicates }) {
  const holding = predicates.filter(({ holds }) => holds).length;
  const partial = !match && shapeOf(editor.value).composite;
  setText(
    byId("verdict"),
    `${match ? "It matches" : partial ? "No match by itself" : "No match"}: ${holding} of ${predicates.length} hold`,
  );
  showNote(
    partial ? "This filter looks for a pattern. A publication can take part in it by passing one of the terms." : "",
  );
  byId("predicates").replaceChildren(
    ...predicates.map(({ text, holds, reason }) =>
      el(
        "li",
        { class: holds ? "predicate holds" : "predicate fails" },
        el("span", { class: "sign", role: "img", "aria-label": holds ? "holds" : "fails" }, holds ? "✓" : "✗"),
        el("code", {}, coloured(text)),
        reasonOf(reason || "holds"),
      ),
    ),
  );
}

/**
 * A reason begins with an attribute's name in backticks, if it speaks of one.
 * @param {string} reason
 */
function reasonOf(reason) {
  const [, name, rest = reason] = /^`([^`]+)`( .*)/s.exec(reason) ?? [];
  return span("hint", name ? el("code", { class: "name" }, name) : "", rest);
}

/** @param {ExactPublication} chosen */
function choose(chosen) {
  // Indenting a large one could take it over the broker's limit.
  publication.value = chosen.data.raw.length < 10_000 ? indented(chosen.data) : chosen.data.raw;
  publication.rows = Math.min(12, Math.max(5, publication.value.split("\n").length));
  position.value = String(chosen.position);
  judge();
}

const load = attempt(byId("pick-outcome"), async () => {
  const wanted = position.valueAsNumber;
  const signal = AbortSignal.timeout(30_000);
  const latest = await latestPosition(signal);
  if (!(wanted <= latest)) throw new Error(`There is no such publication; the latest is at position ${latest}.`);
  const [found] = await publicationsAt(wanted, wanted, signal);
  if (!found) throw new Error(`Publication ${wanted} is no longer kept, or your token may not see it.`);
  choose(found);
});

byId("pick").addEventListener("submit", load);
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
  editor.value = parameters.get("filter") ?? editor.value;
  judge();
  if (parameters.has("position")) {
    position.value = parameters.get("position") ?? "";
    void load();
  }
  try {
    const latest = await latestPublications(8, signal);
    const rows = latest.map((p) =>
      publicationRow(
        p,
        smallButton("Try", () => {
          choose(p);
          byId("verdict").scrollIntoView({ block: "nearest" });
        }),
      ),
    );
    byId("latest").replaceChildren(...rows.map((row) => el("li", {}, row)));
    if (latest[0] && !parameters.has("position") && !publication.value) choose(latest[0]);
  } catch (error) {
    reportFailure(byId("pick-outcome"), error);
  }
}
