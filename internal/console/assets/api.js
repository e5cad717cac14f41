// Calls the HTTP API. Addresses are relative, so a proxy may add a prefix.

/** @import { Explanation, Subscription } from "./types.js" */
import { noteAnswer, untilLost } from "./connection.js";
import { replaceToken, token } from "./token.js";

/** A refusal by the broker, or with status 0 a failure to reach it. */
export class Problem extends Error {
  /** @param {{detail: string, status: number, code?: string, line?: number, column?: number}} fields */
  constructor({ detail, status, code = "", line = 0, column = 0 }) {
    // The lines after the first draw a caret for a terminal.
    super(code === "invalid_filter" ? detail.replace(/^\d+:\d+: |\n.*/gs, "") : detail);
    this.status = status;
    this.code = code;
    this.line = line;
    this.column = column;
  }

  get transient() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

/** @typedef {{method?: string, body?: BodyInit, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/**
 * Returns a successful response, having asked for a token if need be.
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Response>}
 */
export async function request(path, options = {}) {
  const sent = token;
  const headers = { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  // A read is given up when the broker goes silent. A change is not, since only its answer tells whether it was made.
  const signal = AbortSignal.any([options.signal ?? [], options.method ? [] : untilLost()].flat());
  const response = await fetch(`v1/${path}`, { ...options, headers, signal, cache: "no-store" }).catch(() => undefined);
  options.signal?.throwIfAborted();
  noteAnswer(response !== undefined && response.status < 500);
  if (!response) throw new Problem({ status: 0, detail: "the broker did not answer" });
  if (response.ok) return response;
  const { status } = response;
  const document = await response.json().catch(() => ({}));
  if (status !== 401) throw new Problem({ detail: `the server answered ${status}`, ...document, status });
  await replaceToken(sent);
  return request(path, options);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await request(path, { signal })).json();

/**
 * @param {string} path
 * @param {object} value
 * @param {Options} [options]
 */
export async function send(path, value, options = {}) {
  const headers = { "Content-Type": "application/json", ...options.headers };
  return (await request(path, { method: "POST", ...options, headers, body: JSON.stringify(value) })).json();
}

/**
 * @param {string} filter
 * @param {string} publication JSON or bracket text.
 * @param {AbortSignal} signal
 * @returns {Promise<Explanation>}
 */
export const explain = (filter, publication, signal) => send("explain", { filter, publication }, { signal });

/** @param {string} name */
export const subscriptionPath = (name) => `subscriptions/${encodeURIComponent(name)}`;

/**
 * Pauses a subscription, or resumes one that is paused.
 * @param {Subscription} s
 * @returns {Promise<Subscription>}
 */
export async function togglePause(s) {
  return (
    await request(`${subscriptionPath(s.name)}/${s.state === "paused" ? "resume" : "pause"}`, { method: "POST" })
  ).json();
}
