// The Publish view: a box of text, and a file.

/** @import { Published, View } from "./types.js" */
import { addressOf, go, queryOf } from "./address.js";
import { Problem, request } from "./api.js";
import { curlToPublish } from "./curl.js";
import { attempt, byId, el, report, typed } from "./dom.js";
import { counted, figure, visible } from "./format.js";

const mostBytes = 16 << 20;

const textForm = typed("publish-text", HTMLFormElement);
const text = typed("text", HTMLTextAreaElement);
const picker = typed("file", HTMLInputElement);
const outcome = byId("publish-outcome");
const noFile = { name: byId("file-name").textContent, size: byId("file-size").textContent };

/**
 * Sends bytes untouched, because the broker knows more encodings than a page.
 * @param {Blob} body
 * @param {string} type
 * @param {Record<string, string>} [options] On how to read the body.
 * @returns {Promise<Published>}
 */
export async function publish(body, type, options = {}) {
  if (body.size > mostBytes) {
    throw new Error("That is over the 16 MiB of one request. For any size, use: tidings pub --file FILE");
  }
  const [first, second] = new Uint8Array(await body.slice(0, 2).arrayBuffer());
  const headers = { "Content-Type": type, ...(first === 0x1f && second === 0x8b && { "Content-Encoding": "gzip" }) };
  return (await request(`publications?${queryOf(options)}`, { method: "POST", headers, body })).json();
}

/**
 * @param {Blob} body
 * @param {string} type
 */
async function publishAndReport(body, type) {
  const options = Object.fromEntries(
    [...new FormData(typed("reading-options", HTMLFormElement))].map(([name, value]) => [name, String(value)]),
  );
  try {
    const { count, first, last, warnings = [] } = await publish(body, type, options);
    const where = count === 1 ? `position ${first}` : `positions ${first} to ${last}`;
    const link = el("a", { href: addressOf("explore", { from: `@${first}`, until: `@${last}` }) }, "Explore");
    const notes = warnings.flatMap(({ message }) => [el("br", {}), `Warning: ${visible(message)}`]);
    report(outcome, `Stored ${counted(count, "publication")} at ${where}. `, link, ...notes);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.message.includes("query parameter")) typed("reading", HTMLDetailsElement).open = true;
    const unknown = error.status === 0 || error.status >= 500;
    throw new Error(`${unknown ? "It may or may not have been stored" : "Nothing was stored"}: ${error.message}`, {
      cause: error,
    });
  }
}

function showFile() {
  const file = picker.files?.[0];
  byId("file-name").textContent = file ? visible(file.name) : noFile.name;
  byId("file-size").textContent = file ? `${figure(Math.ceil(file.size / 1024))} KiB` : noFile.size;
  if (file) byId("send-file").focus();
}

textForm.addEventListener(
  "submit",
  attempt(outcome, () => publishAndReport(new Blob([text.value]), "text/plain")),
);
text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) textForm.requestSubmit();
});

picker.addEventListener("change", showFile);
byId("publish-file").addEventListener(
  "submit",
  attempt(outcome, async () => {
    const file = picker.files?.[0];
    if (!file) return;
    await publishAndReport(file, /\.[ct]sv(\.gz)?$/i.test(file.name) ? "text/csv" : "application/octet-stream");
    picker.value = "";
    showFile();
  }),
);

// A file may land on any view: the browser would otherwise leave the page for it.
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    const { files } = event.dataTransfer;
    if (byId("publish").hidden) go("publish");
    picker.files = files;
    report(outcome, ...(files.length > 1 ? ["Files are published one at a time. This is the first."] : []));
    showFile();
  });
}

/** @type {View} */
export function showPublish() {
  byId("publish-curl").querySelector(".command")?.remove();
  byId("publish-curl").append(curlToPublish());
}
