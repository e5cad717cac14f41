// Shows what one watch finds. Notifications are counted as they come, and only
// the latest are drawn, a few times a second, so that a flood stays cheap.

/** @import { Notification, PatternStatus } from "./types.js" */
import { addressOf } from "./address.js";
import { patternCaveats } from "./caveats.js";
import { arrange, byId, el, setText } from "./dom.js";
import { counted } from "./format.js";
import { parseExactly } from "./json.js";
import { notificationItem } from "./notification.js";
import { Plot } from "./plot.js";
import { thresholdChart } from "./threshold.js";

const mostShown = 100;
const hold = byId("hold");
const held = () => hold.getAttribute("aria-pressed") === "true";
hold.addEventListener("click", () => hold.setAttribute("aria-pressed", String(!held())));

export class Results {
  /** @type {{source: string, item?: HTMLElement}[]} */
  #latest = [];
  #count = 0;
  #progress = "";
  #connected = true;
  /** @type {PatternStatus | undefined} */
  #status;
  /** @type {PatternStatus["series"] | null} */
  #charted = null;
  /**
   * What there is to say of the range.
   * @type {HTMLElement[]}
   */
  caveats = [];
  /** @type {"Reading history" | "Live" | "Ended" | "Stopped"} */
  phase = "Reading history";

  /**
   * @param {string} filter
   * @param {AbortSignal} signal
   */
  constructor(filter, signal) {
    this.filter = filter;
    this.plot = new Plot(signal);
    hold.setAttribute("aria-pressed", "false");
    byId("why-none").setAttribute("href", addressOf("why", { filter }));
    const timer = setInterval(() => this.#draw(), 200);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.#draw();
  }

  /**
   * @param {Notification} n
   * @param {string} source
   */
  take(n, source) {
    switch (n.kind) {
      case "match":
        this.#count++;
        this.plot.add(n);
        this.#keep(source);
        break;
      case "gap":
        this.#keep(source);
        break;
      case "caught-up":
        if (this.#count > 0 && this.phase !== "Live") this.#keep(source);
        this.phase = "Live";
        break;
      case "progress":
        this.#progress = ` ${Math.floor((100 * (n.done ?? 0)) / (n.total ?? 1))}%`;
        break;
      case "status":
        this.#status = n.pattern;
        for (const { time } of n.pattern?.series?.[0]?.points ?? []) this.plot.reach(time);
        break;
      case "connected":
      case "interrupted":
        this.#connected = n.kind === "connected";
    }
  }

  /** @param {string} source */
  #keep(source) {
    if (this.#latest.push({ source }) > mostShown) this.#latest.shift();
  }

  #draw() {
    const reading = this.phase === "Reading history";
    const live = this.phase === "Live";
    const cut = !this.#connected && (reading || live);
    setText(byId("phase"), cut ? "Reconnecting" : this.phase + (reading ? this.#progress : ""));
    byId("phase").className = `badge ${cut ? "warning" : live ? "good" : ""}`;
    setText(byId("count"), counted(this.#count, "match", "matches"));
    byId("no-matches").hidden = this.#count > 0 || reading || this.phase === "Stopped";
    this.plot.draw(live);
    this.#drawStatus(live);
    if (held()) return;

    arrange(byId("matches"), this.#latest.map((entry) => (entry.item ??= this.#item(entry.source))).reverse());
    byId("older").hidden = this.#count < mostShown;
    setText(byId("older"), "Only the latest are listed. The count and the plot cover them all.");
  }

  /** @param {boolean} live */
  #drawStatus(live) {
    const list = byId("caveats");
    const items = [...(this.#status ? patternCaveats(this.#status, live) : []), ...this.caveats];
    // One that has not changed stays, for the sake of the focus and of screen readers.
    const same = (/** @type {Element} */ item) => [...list.children].find((old) => old.isEqualNode(item)) ?? item;
    arrange(list, items.map(same));

    const series = this.#status?.series;
    if (series === this.#charted) return;
    this.#charted = series;
    byId("thresholds").replaceChildren(...(series ?? []).filter((s) => s.points.length > 0).map(thresholdChart));
  }

  /** @param {string} source */
  #item(source) {
    return notificationItem(parseExactly(source), ({ position }, term) => {
      const href = addressOf("why", { filter: this.filter, position: String(position), term: String(term ?? "") });
      return [el("a", { class: "button quiet", href, "aria-label": `Explain publication ${position}` }, "Explain")];
    });
  }
}
