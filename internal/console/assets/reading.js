// The options on how to read what is published. They hold for one publishing
// only, and are shown beside the buttons while they do.

import { byId, el, setText, typed } from "./dom.js";
import { visible } from "./format.js";

const form = typed("reading-options", HTMLFormElement);
const details = typed("reading", HTMLDetailsElement);

/** Returns those that are set. */
export const readingOptions = () =>
  Object.fromEntries([...new FormData(form)].flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));

/** @param {Record<string, string>} options */
export const describeOptions = (options) =>
  Object.entries(options)
    .map(([name, value]) => `${name}: ${visible(value)}`)
    .join(", ");

export function clearReadingOptions() {
  form.reset();
  showInForce();
}

function showInForce() {
  const text = describeOptions(readingOptions());
  for (const note of byId("publish").querySelectorAll(".in-force")) setText(note, text && `with ${text}`);
  if (text) details.open = true;
}

form.addEventListener("input", showInForce);

/**
 * Rewords the broker's advice, which is for programs, so that it leads to the fields of this page.
 * @param {string} message
 * @returns {(Node | string)[]}
 */
export function adviceIn(message) {
  const parts = message.replace(/, or use tidings pub$/, "").split(/the query parameter "([a-z-]+)"/);
  return parts.flatMap((part, i) =>
    i % 2 ? ["the option ", optionButton(part)] : [visible(part.replace(/^ set to "([^"]*)"/, " set to $1"))],
  );
}

/** @param {string} name */
function optionButton(name) {
  const button = el("button", { type: "button", class: "link" }, name);
  button.addEventListener("click", () => {
    details.open = true;
    const field = form.elements.namedItem(name);
    if (field instanceof HTMLElement) field.focus();
  });
  return button;
}
