// Asks for the broker's token, and keeps it for the life of the tab.

import { byId, report, reportFailure, typed } from "./dom.js";
import { forgetEverywhere, store, stored } from "./storage.js";

const dialog = typed("token-dialog", HTMLDialogElement);
const input = typed("token", HTMLInputElement);
const forget = byId("forget-token");

/** @type {string} */
export let token = stored("token") ?? "";

/**
 * Saves asking again at another space's console.
 * @param {string} path
 */
export const lendToken = (path) => token && store("token", token, path);

/** @type {(() => void)[]} */
const waiting = [];

/**
 * Waits until there is a token to try in place of one that was refused.
 * @param {string} refused
 */
export async function replaceToken(refused) {
  if (refused !== token) return;
  if (!dialog.open) {
    if (refused) reportFailure(byId("token-outcome"), "The broker refused that token.");
    else report(byId("token-outcome"));
    dialog.showModal();
  }
  await new Promise((resolve) => waiting.push(() => resolve(undefined)));
}

byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  token = input.value.trim();
  input.value = "";
  store("token", token);
  forget.hidden = false;
  dialog.close();
  for (const resume of waiting.splice(0)) resume();
});

// Nothing works without the token, so Escape has nowhere to go.
dialog.addEventListener("close", () => waiting.length > 0 && !dialog.open && dialog.showModal());

forget.hidden = !token;
forget.addEventListener("click", () => {
  // It may have been lent to other spaces.
  forgetEverywhere("token");
  location.reload();
});
