// Reads JSON without changing it. JSON.parse rounds 9007199254740993, respells
// 1.50, and moves keys that look like numbers to the front.

/**
 * A value with its source text. The children of an array have no key.
 * @typedef {{raw: string, key: string, children: Json[]}} Json
 */

/**
 * @param {string} text Valid JSON.
 * @returns {Json}
 */
export function parseExactly(text) {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+/g;
  const next = () => {
    const token = tokens.exec(text);
    if (!token) throw new SyntaxError("the JSON stops short");
    return token;
  };
  /** @type {(first: RegExpExecArray, key: string) => Json} */
  const value = (first, key) => {
    const children = [];
    if (first[0] === "{" || first[0] === "[") {
      for (let token = next(); token[0] !== "}" && token[0] !== "]"; token = next()) {
        children.push(first[0] === "[" ? value(token, "") : value(next(), JSON.parse(token[0])));
      }
    }
    return { raw: text.slice(first.index, tokens.lastIndex), key, children };
  };
  return value(next(), "");
}

/**
 * Returns an object's member, which is null if it is missing.
 * @param {Json} object
 * @param {string} key
 * @returns {Json}
 */
export const member = (object, key) =>
  object.children.find((child) => child.key === key) ?? { raw: "null", key, children: [] };

/** @param {Json} json */
export const isContainer = (json) => /^[[{]/.test(json.raw);

/**
 * Returns a string's text, or the source of any other value.
 * @param {Json} json
 * @returns {string}
 */
export const textOf = (json) => (json.raw.startsWith('"') ? JSON.parse(json.raw) : json.raw);

/**
 * @param {Json} json
 * @returns {string}
 */
export function indented(json, margin = "\n") {
  if (json.children.length === 0) return json.raw;
  const inner = `${margin}  `;
  const named = json.raw.startsWith("{");
  const lines = json.children.map(
    (child) => inner + (named ? `${JSON.stringify(child.key)}: ` : "") + indented(child, inner),
  );
  return json.raw.charAt(0) + lines.join(",") + margin + json.raw.slice(-1);
}

/** @typedef {{position: number, time: string, data: Json, origin: Json}} ExactPublication */

/**
 * @param {Json} notification
 * @returns {ExactPublication[]}
 */
export const publicationsOf = (notification) =>
  member(notification, "publications").children.map((p) => ({
    position: Number(member(p, "position").raw),
    time: textOf(member(p, "time")),
    data: member(p, "data"),
    origin: member(p, "origin"),
  }));
