// The attribute names and values seen lately, spelt as a filter needs them.

/** @import { Json } from "./json.js" */
import { latestPublications } from "./journal.js";
import { isContainer, textOf } from "./json.js";

const mostNames = 500;
const mostValues = 20;
const longestValue = 60;

/**
 * Some values of each name.
 * @type {Map<string, Set<string>>}
 */
export const vocabulary = new Map();

let learnedAt = -Infinity;

/** Reads the latest publications, unless it has just done so. */
export async function learnVocabulary() {
  if (vocabulary.size > 0 && performance.now() - learnedAt < 3000) return;
  learnedAt = performance.now();
  // Suggestions are a courtesy: if this fails, the earlier ones stay.
  const publications = await latestPublications(200, AbortSignal.timeout(10_000)).catch(() => undefined);
  if (!publications) return;
  vocabulary.clear();
  for (const { data } of publications) learn(data, "");
}

/**
 * @param {Json} json
 * @param {string} path
 */
function learn(json, path) {
  const named = json.raw.startsWith("{");
  for (const child of json.children) learn(child, named ? path + (path && ".") + asStep(child.key) : path);
  if (isContainer(json) || (!vocabulary.has(path) && vocabulary.size >= mostNames)) return;
  const values = vocabulary.get(path) ?? new Set();
  vocabulary.set(path, values);
  if (values.size < mostValues && json.raw.length <= longestValue) values.add(asOperand(json));
}

const plainWords = /^\p{L}(?:[\p{L}\p{N}_ -]*[\p{L}\p{N}_])?$/u;

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {string} key */
const asStep = (key) => (plainWords.test(key) ? key : quoted(key));

/** @param {Json} value */
function asOperand(value) {
  if (!value.raw.startsWith('"')) return value.raw;
  const text = textOf(value);
  return plainWords.test(text) && text !== "null" ? text : quoted(text);
}
