// How a subscription is doing, in words and figures.

/** @import { Subscription } from "./types.js" */
import { setText } from "./dom.js";
import { figure } from "./format.js";

const rateWindow = 10_000;

/** Measures one subscription's matches a second, from its recent readings. */
export class RateMeter {
  /** @type {{at: number, total: number}[]} */
  #readings = [];

  /** @param {Subscription} s */
  read(s) {
    const now = { at: performance.now(), total: s.acknowledged + s.backlog };
    this.#readings = [...this.#readings.filter(({ at }) => now.at - at <= rateWindow), now];
    const first = this.#readings[0] ?? now;
    if (now.at - first.at < 500) return "–";
    const rate = (1000 * Math.max(0, now.total - first.total)) / (now.at - first.at);
    return `${figure(rate < 10 ? Math.round(rate * 10) / 10 : Math.round(rate))}/s`;
  }
}

/** @param {Subscription} s */
export const backlogOf = (s) => (s.scanning ? "≥ " : "") + figure(s.backlog);

/**
 * @param {Subscription} s
 * @param {HTMLElement} badge
 * @param {HTMLElement} pauseButton
 */
export function showState(s, badge, pauseButton) {
  setText(badge, s.state);
  badge.className = `badge ${{ active: "good", paused: "warning" }[s.state] ?? ""}`;
  setText(pauseButton, s.state === "paused" ? "Resume" : "Pause");
  pauseButton.hidden = s.state === "ended";
}
