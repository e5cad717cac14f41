// Counts instants in bins, in bounded memory however many come.

const mostBins = 120;
const fewestBins = 30;

// In seconds. Each width divides the next, so that bins merge exactly.
const widths = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 604_800];

export class Histogram {
  /** @type {Map<number, number>} */
  #counts = new Map();
  #first = Infinity;
  #last = -Infinity;
  /** Of a bin, in milliseconds. */
  width = 1000;
  total = 0;

  /** @param {number} instant */
  add(instant) {
    this.reach(instant);
    this.#count(instant, 1);
    this.total++;
  }

  /**
   * Widens the range to include an instant.
   * @param {number} instant
   */
  reach(instant) {
    this.#first = Math.min(this.#first, instant);
    this.#last = Math.max(this.#last, instant);
    while (this.#last - this.#first >= this.width * mostBins) {
      const narrower = this.#counts;
      this.#counts = new Map();
      this.width = 1000 * (widths.find((seconds) => seconds * 1000 > this.width) ?? this.width / 500);
      for (const [start, count] of narrower) this.#count(start, count);
    }
  }

  /** Returns every bin of the range, oldest first. */
  bins() {
    const last = this.#startOf(this.#last);
    const length = Math.max(fewestBins, (last - this.#startOf(this.#first)) / this.width + 1);
    return Array.from({ length }, (_, i) => {
      const start = last - (length - 1 - i) * this.width;
      return { start, count: this.#counts.get(start) ?? 0 };
    });
  }

  /** @param {number} instant */
  #startOf(instant) {
    return Math.floor(instant / this.width) * this.width;
  }

  /**
   * @param {number} instant
   * @param {number} count
   */
  #count(instant, count) {
    const start = this.#startOf(instant);
    this.#counts.set(start, (this.#counts.get(start) ?? 0) + count);
  }
}
