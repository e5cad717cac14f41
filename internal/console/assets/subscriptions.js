// The list of subscriptions, searched, a page at a time, and kept up to date.

/** @import { Subscription, View } from "./types.js" */
import { addressOf, go, queryOf } from "./address.js";
import { get, togglePause } from "./api.js";
import { arrange, attempt, byId, el, setText, smallButton, span, typed } from "./dom.js";
import { counted, figure, shorten, visible } from "./format.js";
import { keepFresh } from "./refresh.js";
import { backlogOf, notificationsOf, RateMeter, showState } from "./status.js";
import { coloured, oneLine } from "./syntax.js";
import { forget, keepFields } from "./visit.js";

/** @typedef {{subscriptions: Subscription[], next: string | null, total: number}} Page */

const pageSize = 50;
const outcome = byId("list-outcome");
const searchField = typed("wanted", HTMLInputElement);
const onlyField = typed("only", HTMLSelectElement);

/** Counts pauses and resumptions, so that a reading from before one does not undo it. */
let toggles = 0;

/** A row is updated in place, so that it keeps the keyboard's focus. */
class Row {
  #meter = new RateMeter();
  #filter = el("code");
  #state = span("");
  #backlog = el("td", { class: "figure", "data-label": "Backlog" });
  #rate = el("td", { class: "figure", "data-label": "Rate" });
  #dead = el("td", { class: "figure", "data-label": "Dead letters" });
  #error = el("td", { class: "error" });
  #pause = smallButton(
    "",
    attempt(outcome, async () => {
      this.show(await togglePause(this.subscription));
      toggles++;
    }),
  );

  /** @param {Subscription} s */
  constructor(s) {
    this.subscription = s;
    const name = el("td", {}, el("a", { href: addressOf("subscription", { name: s.name }) }, s.name), this.#filter);
    this.element = el(
      "tr",
      {},
      name,
      el("td", {}, this.#state),
      this.#backlog,
      this.#rate,
      this.#dead,
      this.#error,
      el("td", {}, this.#pause),
    );
  }

  /** @param {Subscription} s */
  show(s) {
    this.subscription = s;
    const filter = visible(shorten(oneLine(s.filter), 200));
    if (this.#filter.textContent !== filter) this.#filter.replaceChildren(coloured(filter));
    showState(s, this.#state, this.#pause);
    this.#pause.setAttribute("aria-label", `${this.#pause.textContent} ${s.name}`);
    setText(this.#backlog, backlogOf(s));
    setText(this.#rate, this.#meter.read(notificationsOf(s)));
    const dropped = s.dead_letters_dropped;
    setText(this.#dead, figure(s.dead_letters) + (dropped > 0 ? `, and ${figure(dropped)} dropped` : ""));
    this.#dead.classList.toggle("error", s.dead_letters + dropped > 0);
    setText(this.#error, visible(shorten(s.last_error ?? "", 100)));
    return this;
  }
}

/**
 * The parameters of the address: what is looked for, and the name after which the page begins.
 * @type {{search: string, only: string, after: string}}
 */
let wanted = { search: "", only: "", after: "" };
/** @type {Page} */
let page = { subscriptions: [], next: null, total: 0 };

/**
 * @param {Record<string, string>} range
 * @param {AbortSignal} [signal]
 * @returns {Promise<Page>}
 */
function list(range, signal) {
  const { search, only } = wanted;
  const [failing, state] = only === "failing" ? ["true", ""] : ["", only];
  return get(`subscriptions?${queryOf({ search, failing, state, ...range })}`, signal);
}

/**
 * Finds the name that is so many places before another, or before the end. Past the first, it gives "".
 * @param {number} places
 * @param {string} name
 */
async function nameBefore(places, name = "") {
  const { subscriptions, next } = await list({ reverse: "true", after: name, limit: String(places) });
  return next ?? subscriptions[places - 1]?.name ?? "";
}

/** Where each button's page begins. */
const turns = {
  "first-page": async () => "",
  "previous-page": () => nameBefore(pageSize, wanted.after),
  "next-page": async () => page.next ?? "",
  "last-page": () => nameBefore((page.total % pageSize || pageSize) + 1),
};

for (const [id, turn] of Object.entries(turns)) {
  byId(id).addEventListener(
    "click",
    attempt(outcome, async () => {
      if (byId(id).getAttribute("aria-disabled") === "true") return;
      const from = location.hash;
      const after = await turn();
      if (location.hash !== from) return;
      go("subscriptions", { ...wanted, after });
      // Only now that the page that is left has noted how far it was scrolled.
      scrollTo(0, 0);
    }),
  );
}

/** @param {Event} event */
function find(event) {
  event.preventDefault();
  forget("find");
  go("subscriptions", { search: searchField.value.trim(), only: onlyField.value });
}

byId("find").addEventListener("submit", find);
onlyField.addEventListener("change", find);

function showTotal() {
  const { search, only, after } = wanted;
  const found = counted(page.total, `${only} subscription`.trim());
  setText(byId("total"), search ? `${found} with “${visible(shorten(search, 40))}”` : found);
  byId("table").hidden = page.subscriptions.length === 0;
  byId("no-subscriptions").hidden = page.subscriptions.length > 0;
  setText(
    byId("no-subscriptions"),
    page.total > 0
      ? "This page is past the last of them."
      : search || only
        ? "No subscription fits this search."
        : "No subscriptions here. One keeps its matches until your consumer has dealt with them.",
  );
  byId("pager").hidden = !after && !page.next;
  setText(byId("page-size"), `${figure(page.subscriptions.length)} of ${figure(page.total)}, in order of name`);
  for (const id of ["first-page", "previous-page"]) byId(id).setAttribute("aria-disabled", String(!after));
  for (const id of ["next-page", "last-page"]) byId(id).setAttribute("aria-disabled", String(!page.next));
}

/** @type {View} */
export function showSubscriptions(parameters, signal) {
  const [search = "", only = "", after = ""] = ["search", "only", "after"].map((name) => parameters.get(name) ?? "");
  wanted = { search, only, after };
  searchField.value = search;
  onlyField.value = only;
  keepFields(byId("find"));
  /** @type {Map<string, Row>} */
  let rows = new Map();
  keepFresh(outcome, signal, async () => {
    const before = toggles;
    page = await list({ after, limit: String(pageSize) }, signal);
    if (rows.size > 0 && toggles !== before) return;
    rows = new Map(page.subscriptions.map((s) => [s.id, (rows.get(s.id) ?? new Row(s)).show(s)]));
    arrange(
      byId("rows"),
      [...rows.values()].map((row) => row.element),
    );
    showTotal();
  });
}
