// Plots matches over time. An imported file arrives in one instant, so the plot
// can also go by any attribute that holds a time.

/** @import { Notification } from "./types.js" */
import { byId, el, span, typed } from "./dom.js";
import { clock, counted, duration, figure, shorten, visible } from "./format.js";
import { Histogram } from "./histogram.js";

const mostAttributes = 8;
const area = byId("plot");
const axis = typed("axis", HTMLSelectElement);

export class Plot {
  #byMatch = new Histogram();
  /** @type {Map<string, Histogram>} */
  #byAttribute = new Map();
  /** The attributes that may hold something other than a time, and so are never the first choice. */
  #doubtful = new Set();
  #onLogTime = true;
  #drawn = "";

  /** @param {AbortSignal} signal */
  constructor(signal) {
    axis.replaceChildren(el("option", { value: "" }, "match time"));
    this.chosen = false;
    axis.addEventListener("change", () => (this.chosen = true), { signal });
  }

  /** @param {Notification} match */
  add(match) {
    const instant = Date.parse(match.match_time ?? match.time);
    if (!Number.isNaN(instant)) this.#byMatch.add(instant);
    this.#onLogTime &&= !match.annotation?.instants;
    for (const { name, time, doubtful } of match.annotation?.times ?? []) {
      if (!this.#byAttribute.has(name) && this.#byAttribute.size < mostAttributes) {
        this.#byAttribute.set(name, new Histogram());
        if (doubtful) this.#doubtful.add(name);
        axis.append(el("option", { value: name }, visible(shorten(name, 24))));
      }
      this.#byAttribute.get(name)?.add(Date.parse(time));
    }
  }

  /**
   * Stretches the plot to a time, so that it lines up with a chart above it.
   * @param {string} time
   */
  reach(time) {
    this.#byMatch.reach(Date.parse(time));
  }

  /** @param {boolean} live Whether the plot runs up to the present. */
  draw(live) {
    const { total } = this.#byMatch;
    area.hidden = total === 0;
    byId("axis-choice").hidden = this.#byAttribute.size === 0;
    if (total === 0) return;
    if (!this.chosen && document.activeElement !== axis) {
      const common = [...this.#byAttribute].find(([name, h]) => h.total >= 0.9 * total && !this.#doubtful.has(name));
      axis.value = (this.#onLogTime && common?.[0]) || "";
    }
    if (live && this.#onLogTime) this.#byMatch.reach(Date.now());

    const histogram = this.#byAttribute.get(axis.value) ?? this.#byMatch;
    const bins = histogram.bins();
    const picture = JSON.stringify(bins);
    if (picture !== this.#drawn) drawBins(bins, histogram.width);
    this.#drawn = picture;
  }
}

/**
 * @param {{start: number, count: number}[]} bins
 * @param {number} width
 */
function drawBins(bins, width) {
  const peak = Math.max(...bins.map(({ count }) => count));
  const bars = bins.map(({ start, count }) => {
    const bar = el("i", { title: `${clock(start)}: ${counted(count, "match", "matches")}` });
    bar.style.height = count > 0 ? `max(3px, ${(100 * count) / peak}%)` : "0";
    return bar;
  });
  const start = bins[0]?.start ?? 0;
  const [from, until] = [clock(start), clock(start + bins.length * width)];
  const scale = `peak ${figure(peak)} per ${duration(width)}`;
  area.setAttribute("aria-label", `Matches from ${from} to ${until}, ${scale}`);
  area.replaceChildren(
    el("div", { class: "bars" }, ...bars),
    el("div", { class: "scale" }, span("", from), span("", scale), span("", until)),
  );
}
