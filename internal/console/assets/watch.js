// Reads a watch, and resumes it from its cursor when the connection breaks.
// EventSource would do that, but cannot send a token.

/** @import { Notification } from "./types.js" */
import { queryOf } from "./address.js";
import { Problem, request } from "./api.js";
import { inView, sleep } from "./timing.js";

/** A filter that every publication passes. */
export const everything = "{[class, isPresent]} || {[class, isAbsent]}";

/**
 * Calls back with each notification and its source text, until the range ends
 * or the signal is aborted. It adds the notices "interrupted" and "connected".
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @param {(notification: Notification, source: string) => void} take
 */
export async function watch(query, signal, take) {
  /** @param {string} kind */
  const notice = (kind) => take({ kind, position: 0, time: "" }, "");
  let after = "";
  for (;;) {
    // A browser allows six connections to a host, so hidden tabs give theirs up.
    const hiding = new AbortController();
    const connection = AbortSignal.any([signal, hiding.signal]);
    document.addEventListener("visibilitychange", () => document.hidden && after && hiding.abort(), {
      signal: connection,
    });
    try {
      const response = await request(`watch?${queryOf({ ...query, after })}`, { signal: connection });
      if (response.headers.has("Tidings-Ended")) return;
      notice("connected");
      for await (const lines of linesOf(response)) {
        signal.throwIfAborted();
        for (const line of lines) {
          const notification = JSON.parse(line);
          if (notification.kind === "error") throw new Problem(notification);
          after = notification.cursor ?? after;
          take(notification, line);
          if (notification.kind === "end") return;
        }
      }
    } catch (error) {
      signal.throwIfAborted();
      if (!hiding.signal.aborted && !(error instanceof Problem && error.transient)) throw error;
    } finally {
      hiding.abort();
    }
    notice("interrupted");
    await sleep(1000);
    await inView();
  }
}

/**
 * Yields whole lines, as many as have arrived, until the stream ends or breaks.
 * @param {Response} response
 */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let lastBreath = performance.now();
  for (;;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk || chunk.done) return;
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines.filter((line) => line);
    // A flood would otherwise leave the page no turn to draw or to hear keys.
    if (performance.now() - lastBreath > 30) {
      await sleep(0);
      lastBreath = performance.now();
    }
  }
}
