// Keeps a part of the page up to date without disturbing its reader.

import { report, reportFailure } from "./dom.js";
import { poll } from "./timing.js";

/**
 * Repeats a reading. A failure is shown until a reading succeeds.
 * @param {HTMLElement} place
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} read
 */
export function keepFresh(place, signal, read) {
  let failing = false;
  report(place);
  void poll(signal, async () => {
    try {
      await read();
      if (failing) report(place);
      failing = false;
    } catch (error) {
      failing = true;
      reportFailure(place, error);
    }
  });
}

/**
 * Replaces only the children that differ, so the others keep the focus and the selection.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function redraw(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  for (const old of [...parent.children].slice(children.length)) old.remove();
}
