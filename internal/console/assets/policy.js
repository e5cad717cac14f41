// The fields of a subscription's policy.

/** @import { Policy } from "./types.js" */
import { byId, el } from "./dom.js";

export const levels = new Map([
  ["exactly-once", "No gap and no repeat. A new consumer waits for what is in doubt."],
  ["at-least-once", "No gap. What is in doubt goes to a new consumer too."],
  ["at-most-once", "No repeat. What is in doubt becomes a gap notice."],
]);

/** @typedef {Record<string, string>} PolicyTexts What the fields hold, by their names. */

const properties = ["filter", "consumer", "policy"];

/** @type {Record<string, string>} */
export const policyLabels = {
  max_attempts: "Attempts before a dead letter",
  expires: "Expires",
  pause_after: "Pause after failing for",
  ...Object.fromEntries(properties.map((name) => [name, `Continuity when the ${name} changes`])),
};

/**
 * @param {Policy} policy
 * @returns {PolicyTexts}
 */
export const textsOf = ({ max_attempts, expires = "", pause_after = "", continuity }) => ({
  max_attempts: String(max_attempts ?? ""),
  expires,
  pause_after,
  ...continuity,
});

/**
 * Gives a merge patch, in which an empty field goes back to its default.
 * @param {PolicyTexts} texts
 */
export function policyPatch({ max_attempts, filter, consumer, policy, ...rest }) {
  return {
    max_attempts: max_attempts === undefined ? undefined : Number(max_attempts) || null,
    ...Object.fromEntries(Object.entries(rest).map(([name, text]) => [name, text || null])),
    continuity: filter || consumer || policy ? { filter, consumer, policy } : undefined,
  };
}

export class PolicyFields {
  /** @type {(HTMLInputElement | HTMLSelectElement)[]} */
  #fields = [
    el("input", { name: "max_attempts", type: "number", min: "1", placeholder: "no limit" }),
    el("input", { name: "expires", spellcheck: "false", placeholder: "never; or 24h, 2030-01-31T12:00Z" }),
    el("input", { name: "pause_after", spellcheck: "false", placeholder: "never; or 5d" }),
    ...properties.map((name) => el("select", { name }, ...[...levels.keys()].map((level) => el("option", {}, level)))),
  ];

  /** @param {string} id Of the element to fill. */
  constructor(id) {
    byId(id).append(...this.#fields.map((field) => el("label", {}, policyLabels[field.name] ?? "", field)));
  }

  /** @param {PolicyTexts} texts */
  fill(texts) {
    for (const field of this.#fields) field.value = texts[field.name] ?? "";
  }

  /**
   * @param {PolicyTexts} texts
   * @returns {PolicyTexts} The fields that differ from those.
   */
  changesFrom(texts) {
    const edited = this.#fields.filter(({ name, value }) => value.trim() !== (texts[name] ?? ""));
    return Object.fromEntries(edited.map(({ name, value }) => [name, value.trim()]));
  }
}
