// Asks for the broker's token, and keeps it for the life of the tab.

import { byId, report, reportFailure, typed } from "./dom.js";

// Several brokers may share an origin, each under a path of its own.
const key = `tidings-token ${location.pathname}`;
const dialog = typed("token-dialog", HTMLDialogElement);
const input = typed("token", HTMLInputElement);
const forget = byId("forget-token");

// A browser that blocks site data throws at any use of its storage.
const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
})();

export let token = storage?.getItem(key) ?? "";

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
  storage?.setItem(key, token);
  forget.hidden = false;
  dialog.close();
  for (const resume of waiting.splice(0)) resume();
});

// Nothing works without the token, so Escape has nowhere to go.
dialog.addEventListener("close", () => waiting.length > 0 && !dialog.open && dialog.showModal());

forget.hidden = !token;
forget.addEventListener("click", () => {
  storage?.removeItem(key);
  location.reload();
});
