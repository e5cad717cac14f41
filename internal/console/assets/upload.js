// Sends publications so that trying again never stores them twice. Each body goes
// under a producer and a sequence number, which the broker remembers. Until the
// broker has confirmed it, the same body goes under the same ones, even after a reload.

/** @import { Published } from "./types.js" */
import { queryOf } from "./address.js";
import { Problem, request } from "./api.js";
import { randomId, store, stored } from "./storage.js";

const mostBytes = 16 << 20;
const mostUnconfirmed = 50;

/** @typedef {{producer: string, sequence: number}} Label */

/**
 * By the fingerprint of a request, oldest first.
 * @type {Map<string, Label>}
 */
const unconfirmed = new Map(stored("uploads"));

/**
 * Producers whose last request was confirmed. Using one again costs the broker nothing.
 * @type {Label[]}
 */
const idle = [];

const remember = () => store("uploads", [...unconfirmed].slice(-mostUnconfirmed));

/**
 * Sends bytes untouched, because the broker knows more encodings than a page.
 * @param {Blob} body
 * @param {string} type
 * @param {Record<string, string>} [options] On how to read the body.
 * @returns {Promise<Published>}
 */
export async function upload(body, type, options = {}) {
  if (body.size > mostBytes) {
    throw new Error("That is over the 16 MiB that can be published at once. Split it into smaller files.");
  }
  const bytes = new Uint8Array(await body.arrayBuffer());
  const path = `publications?${queryOf(options)}`;
  const fingerprint = `${path} ${type} ${bytes.length} ${hash(bytes)}`;
  const label = unconfirmed.get(fingerprint) ?? idle.pop() ?? { producer: `console-${randomId()}`, sequence: 1 };
  unconfirmed.set(fingerprint, label);
  remember();

  const about = { "Content-Type": type, ...(bytes[0] === 0x1f && bytes[1] === 0x8b && { "Content-Encoding": "gzip" }) };
  /** @param {Record<string, string>} headers */
  const post = (headers) => request(path, { method: "POST", headers: { ...about, ...headers }, body: bytes });
  const { producer, sequence } = label;
  const response = await post({ "Tidings-Producer": producer, "Tidings-Sequence": String(sequence) }).catch((error) => {
    // A cluster that is part way through an upgrade knows only keys, which last ten minutes.
    if (!(error instanceof Problem && error.code === "upgrade_pending")) throw error;
    return post({ "Idempotency-Key": `${producer} ${sequence}` });
  });
  const published = await response.json().catch(() => {
    throw new Problem({ status: 0, detail: "the broker's answer broke off" });
  });
  unconfirmed.delete(fingerprint);
  remember();
  idle.push({ producer, sequence: sequence + 1 });
  return published;
}

/**
 * FNV-1a, since a page on plain HTTP has no crypto.subtle. Should two bodies collide, the broker refuses the second.
 * @param {Uint8Array} bytes
 */
const hash = (bytes) => bytes.reduce((h, byte) => Math.imul(h ^ byte, 0x01000193), 0x811c9dc5);
