// The Publish view: a box of text, and a file.

/** @import { Published, View } from "./types.js" */
import { addressOf, go } from "./address.js";
import { Problem } from "./api.js";
import { curlToPublish } from "./curl.js";
import { attempt, byId, el, report, typed } from "./dom.js";
import { counted, figure, visible } from "./format.js";
import { adviceIn, clearReadingOptions, describeOptions, readingOptions } from "./reading.js";
import { upload } from "./upload.js";
import { keepFields } from "./visit.js";

const textForm = typed("publish-text", HTMLFormElement);
const text = typed("text", HTMLTextAreaElement);
const picker = typed("file", HTMLInputElement);
const outcome = byId("publish-outcome");
const noFile = { name: byId("file-name").textContent, size: byId("file-size").textContent };

/**
 * Reports whether it is known to be stored.
 * @param {Blob} body
 * @param {string} type
 */
async function publish(body, type) {
  const options = readingOptions();
  showWarnings([]);
  try {
    showStored(await upload(body, type, options), describeOptions(options));
    clearReadingOptions();
    return true;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    showRefusal(error);
    return false;
  } finally {
    byId("publish-result").scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {Published} published
 * @param {string} options
 */
function showStored({ count, first, last, warnings = [] }, options) {
  const where = count === 1 ? `position ${first}` : `positions ${first} to ${last}`;
  const link = el("a", { href: addressOf("explore", { from: `@${first}`, until: `@${last}` }) }, "Explore");
  const how = options && `\nIt was read with ${options}. The options are now cleared.`;
  report(outcome, `Stored ${counted(count, "publication")} at ${where}. `, link, how);
  showWarnings(warnings);
}

/** @param {{message: string}[]} warnings */
function showWarnings(warnings) {
  const items = warnings.map(({ message }) => el("p", {}, el("b", {}, "Warning: "), ...adviceIn(message)));
  byId("publish-warnings").replaceChildren(...items);
}

/** @param {Problem} problem */
function showRefusal({ status, message }) {
  if (status === 0 || (status >= 500 && status !== 507)) {
    report(outcome, `It may or may not have been stored: ${message}. Publish it again; it will not be stored twice.`);
  } else {
    report(outcome, "Nothing was stored: ", ...adviceIn(message));
  }
  outcome.classList.add("failed");
}

function showFile() {
  const file = picker.files?.[0];
  byId("file-name").textContent = file ? visible(file.name) : noFile.name;
  byId("file-size").textContent = file ? `${figure(Math.ceil(file.size / 1024))} KiB` : noFile.size;
  if (file) byId("send-file").focus();
}

textForm.addEventListener(
  "submit",
  attempt(outcome, () => publish(new Blob([text.value]), "text/plain")),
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
    const type = /\.[ct]sv(\.gz)?$/i.test(file.name) ? "text/csv" : "application/octet-stream";
    // Another may have been chosen meanwhile.
    if ((await publish(file, type)) && picker.files?.[0] === file) picker.value = "";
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
    showWarnings([]);
    report(outcome, ...(files.length > 1 ? ["Files are published one at a time. This is the first."] : []));
    showFile();
  });
}

/** @type {View} */
export function showPublish() {
  keepFields(byId("publish"));
  byId("publish-curl").querySelector(".command")?.remove();
  byId("publish-curl").append(curlToPublish());
}
