// The choice of space. Each space has a console at an address of its own, so
// choosing one goes there, and nothing of one space is ever shown in another.

import { currentAddress } from "./address.js";
import { get, Problem } from "./api.js";
import { whenBack } from "./connection.js";
import { byId, el, typed } from "./dom.js";
import { lendToken } from "./token.js";

const choice = typed("space", HTMLSelectElement);

/** The broker is asked, because a proxy's prefix can look like a space's. */
let current = "";

/** @returns {Promise<{name: string, state: string}[]>} */
async function listSpaces() {
  try {
    return (await get("spaces")).spaces;
  } catch (error) {
    // Only the broker's own token may list them.
    if (error instanceof Problem && !error.transient) return [{ name: current, state: "serving" }];
    throw error;
  }
}

async function refresh() {
  try {
    current ||= (await get("capabilities")).space ?? "default";
    const options = (await listSpaces()).map(({ name, state }) =>
      state === "serving"
        ? el("option", { value: name }, name)
        : el("option", { value: name, disabled: "" }, `${name} (${state})`),
    );
    if (choice.textContent !== options.map((option) => option.textContent).join("")) choice.replaceChildren(...options);
    choice.value = current;
    byId("space-choice").hidden = options.length < 2 && current === "default";
  } catch {
    // The views say what is wrong, and this is tried again.
  }
}

choice.addEventListener("change", () => {
  const root = location.pathname.replace(new RegExp(`spaces/${current}/$`), "");
  const path = choice.value === "default" ? root : `${root}spaces/${choice.value}/`;
  lendToken(path);
  // Names and positions mean nothing in another space, so only the view goes along.
  const { view } = currentAddress();
  const tab = document.getElementById(view)?.dataset.tab ?? view;
  location.assign(`${location.origin}${path}#${tab}`);
});

export function offerSpaces() {
  void refresh();
  whenBack(refresh);
  choice.addEventListener("focus", refresh);
  addEventListener("focus", refresh);
  // Back may bring this page out of the browser's cache, with the other space still chosen.
  addEventListener("pageshow", () => (choice.value = current));
}
