// A visit is one entry in the browser's history. What was typed during it, and
// how far it was scrolled, come back with Back, Forward and reloading. Following
// a link starts a new visit, which has nothing kept.

import { randomId, store, stored } from "./storage.js";

const mostVisits = 50;

/**
 * What each visit left behind, oldest first.
 * @type {Map<string, Record<string, unknown>>}
 */
const visits = new Map(stored("visits"));

/** @type {{id: string, kept: Record<string, unknown>, readers: Map<string, () => unknown>}} */
let visit = { id: "", kept: {}, readers: new Map() };

// At a reload, Firefox refills forms by itself and without events, so a view would not know what they hold.
for (const form of document.forms) form.reset();

/** Puts the last visit away. It must be called before the next view is drawn. */
export function beginVisit() {
  save();
  const returning = history.state?.visit && history.state.visit !== visit.id;
  const id = returning ? history.state.visit : randomId();
  history.replaceState({ visit: id }, "");
  visit = { id, kept: visits.get(id) ?? {}, readers: new Map() };
  return Boolean(returning);
}

function save() {
  if (!visit.id) return;
  for (const [name, read] of visit.readers) visit.kept[name] = read();
  visits.delete(visit.id);
  visits.set(visit.id, visit.kept);
  for (const id of [...visits.keys()].slice(0, -mostVisits)) visits.delete(id);
  let fitting = [...visits];
  while (!store("visits", fitting) && fitting.length > 0) fitting = fitting.slice(1);
}

// Following a link to the address on show would wipe the entry's state, and with it the visit's id.
addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (link && link.href === location.href && !event.ctrlKey && !event.metaKey) event.preventDefault();
});

addEventListener("pagehide", save);
// A browser may discard a hidden tab without another word.
document.addEventListener("visibilitychange", save);

/**
 * Returns what `read` gave when this visit was last left, and asks it again next time.
 * @template T Anything that JSON can hold.
 * @param {string} name
 * @param {() => T} read
 */
export function keep(name, read) {
  visit.readers.set(name, read);
  return /** @type {T | undefined} */ (visit.kept[name]);
}

/**
 * Stops keeping something, such as a form that has been sent.
 * @param {string} name For keepFields, the id of the element.
 */
export function forget(name) {
  visit.readers.delete(name);
  delete visit.kept[name];
}

/**
 * Brings back what was typed inside an element. Call it once the view has filled in its own values.
 * @param {HTMLElement} container It needs an id.
 */
export function keepFields(container) {
  fillFields(container, keep(container.id, () => readFields(container)) ?? {});
}

/**
 * Secrets are left out, as are fields with neither id nor name.
 * @param {HTMLElement} container
 */
function fieldsOf(container) {
  return [
    ...container.querySelectorAll("input"),
    ...container.querySelectorAll("select"),
    ...container.querySelectorAll("textarea"),
  ].filter((field) => (field.id || field.name) && !["password", "file"].includes(field.type));
}

/** @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} field */
const propertyOf = (field) => (field.type === "checkbox" ? "checked" : "value");

/**
 * @param {HTMLElement} container
 * @returns {Record<string, string | boolean>}
 */
const readFields = (container) =>
  Object.fromEntries(
    fieldsOf(container).map((field) => [field.id || field.name, Reflect.get(field, propertyOf(field))]),
  );

/**
 * Each field that this changes gets an "input" event, as if it had been typed in.
 * @param {HTMLElement} container
 * @param {Record<string, string | boolean>} values
 */
function fillFields(container, values) {
  for (const field of fieldsOf(container)) {
    const value = values[field.id || field.name];
    if (value === undefined || value === Reflect.get(field, propertyOf(field))) continue;
    Reflect.set(field, propertyOf(field), value);
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}
