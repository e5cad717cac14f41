// The list of subscriptions, a page at a time, kept up to date.

/** @import { Subscription, View } from "./types.js" */
import { addressOf, go, queryOf } from "./address.js";
import { get, togglePause } from "./api.js";
import { arrange, attempt, byId, el, report, reportFailure, setText, smallButton, span, typed } from "./dom.js";
import { figure, shorten, visible } from "./format.js";
import { backlogOf, RateMeter, showState } from "./status.js";
import { coloured, oneLine } from "./syntax.js";
import { poll } from "./timing.js";

const outcome = byId("list-outcome");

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
    attempt(outcome, async () => this.show(await togglePause(this.subscription))),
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
    setText(this.#rate, this.#meter.read(s));
    setText(this.#dead, figure(s.dead_letters));
    this.#dead.classList.toggle("error", s.dead_letters > 0);
    setText(this.#error, visible(shorten(s.last_error ?? "", 100)));
    return this;
  }
}

byId("pager").addEventListener("submit", (event) => {
  event.preventDefault();
  go("subscription", { name: typed("wanted", HTMLInputElement).value.trim() });
});

/** @type {View} */
export function showSubscriptions(parameters, signal) {
  const after = parameters.get("after") ?? "";
  /** @type {Map<string, Row>} */
  let rows = new Map();
  let failing = true;
  void poll(signal, async () => {
    try {
      /** @type {{subscriptions: Subscription[], next: string | null}} */
      const { subscriptions, next } = await get(`subscriptions?${queryOf({ after, limit: "50" })}`, signal);
      rows = new Map(subscriptions.map((s) => [s.id, (rows.get(s.id) ?? new Row(s)).show(s)]));
      arrange(
        byId("rows"),
        [...rows.values()].map((row) => row.element),
      );
      byId("table").hidden = rows.size === 0;
      byId("no-subscriptions").hidden = rows.size > 0;
      byId("pager").hidden = !after && !next;
      byId("next-page").hidden = !next;
      byId("next-page").setAttribute("href", addressOf("subscriptions", { after: next ?? "" }));
      if (failing) report(outcome);
      failing = false;
    } catch (error) {
      failing = true;
      reportFailure(outcome, error);
    }
  });
}
