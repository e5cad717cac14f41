// How a subscription is doing, in words and figures.

/** @import { Subscription } from "./types.js" */
import { setText } from "./dom.js";
import { figure } from "./format.js";

const rateWindow = 10_000;

/** Measures how fast a count grows, from its recent readings. */
export class RateMeter {
  /** @type {{at: number, total: number}[]} */
  #readings = [];

  /** @param {number} total */
  read(total) {
    const now = { at: performance.now(), total };
    this.#readings = [...this.#readings.filter(({ at }) => now.at - at <= rateWindow), now];
    const first = this.#readings[0] ?? now;
    if (now.at - first.at < 500) return "–";
    const rate = (1000 * Math.max(0, now.total - first.total)) / (now.at - first.at);
    return `${figure(rate < 10 ? Math.round(rate * 10) / 10 : Math.round(rate))}/s`;
  }
}

/** @param {Subscription} s */
export const notificationsOf = (s) => s.delivered + s.backlog + s.dead_letters + s.dead_letters_dropped;

/** @param {Subscription} s */
export const backlogOf = (s) => (s.scanning ? "≥ " : "") + figure(s.backlog);

/**
 * @param {Subscription} s
 * @param {HTMLElement} badge
 * @param {HTMLElement} pauseButton
 */
export function showState(s, badge, pauseButton) {
  const state = s.state === "active" && s.last_error ? "failing" : s.state;
  setText(badge, state);
  badge.className = `badge ${{ active: "good", paused: "warning", failing: "bad" }[state] ?? ""}`;
  setText(pauseButton, s.state === "paused" ? "Resume" : "Pause");
  pauseButton.hidden = s.state === "ended";
}
