// Returns a view to where it was scrolled. The browser would try too early,
// while the view still waits for the broker and is too short.

import { keep } from "./visit.js";

history.scrollRestoration = "manual";

/**
 * Holds the place while the view fills, until the user takes over.
 * @param {AbortSignal} leaving
 */
export function keepScroll(leaving) {
  const done = new AbortController();
  const signal = AbortSignal.any([leaving, done.signal]);
  /** @type {number} */
  const wanted = keep("scroll", () => (done.signal.aborted ? scrollY : wanted)) ?? 0;
  if (wanted === 0) {
    done.abort();
    return;
  }
  const growth = new ResizeObserver(() => {
    scrollTo(0, wanted);
    // A drag of the scroll bar sends no event, so the hold also ends by itself.
    if (Math.abs(scrollY - wanted) < 1) setTimeout(() => done.abort(), 500);
  });
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => done.abort(), { signal });
}
