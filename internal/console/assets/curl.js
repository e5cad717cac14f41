// A curl command for this broker, with a button that copies it.

import { el, smallButton } from "./dom.js";
import { token } from "./token.js";

/** @param {string} text */
const forShell = (text) => (/^[\w:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * @param {string} path
 * @param {string} body
 */
export function curlLine(path, body) {
  const url = new URL(`v1/${path}`, location.origin + location.pathname).href;
  const authorization = token && ' -H "Authorization: Bearer $TIDINGS_TOKEN"';
  const code = el("code", {}, `curl ${forShell(url)}${authorization} -d ${forShell(body)}`);
  const button = smallButton("Copy", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 2000);
    } catch {
      // A page on plain HTTP has no clipboard, so the user copies the selection.
      getSelection()?.selectAllChildren(code);
    }
  });
  return el("div", { class: "command" }, code, button);
}

export const curlToPublish = () => curlLine("publications", "[class, accident] [city, Toronto] [severity, 3]");
