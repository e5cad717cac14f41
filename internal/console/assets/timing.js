// Waiting, repeating, and dropping work that has been overtaken.

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Waits until the tab is in view. */
export async function inView() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Repeats an action every second while the tab is in view.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} action
 */
export async function poll(signal, action) {
  while (!signal.aborted) {
    await action();
    await sleep(1000);
    await inView();
  }
}

/**
 * Returns a function that starts the action after a lull in calls. Each call
 * aborts the action before it, so a slow answer never replaces a newer one.
 * @param {(signal: AbortSignal) => unknown} action
 */
export function afterLull(action) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    const { signal } = current;
    setTimeout(() => signal.aborted || action(signal), 180);
  };
}
