// The fields that choose a consumer: an inbox, or a webhook.

/** @import { Consumer } from "./types.js" */
import { byId, el } from "./dom.js";

export class ConsumerFields {
  #kind = el(
    "select",
    { name: "kind" },
    el("option", { value: "inbox" }, "An inbox, which you pull"),
    el("option", { value: "webhook" }, "A webhook"),
  );
  #inbox = el("input", {
    name: "inbox",
    placeholder: "the subscription's name",
    spellcheck: "false",
    autocapitalize: "off",
  });
  #url = el("input", { name: "url", type: "url", required: "", placeholder: "https://example.com/hook" });
  #secret = el("input", { name: "secret", type: "password", autocomplete: "off" });

  /** @param {string} id Of the element to fill. */
  constructor(id) {
    const fields = { Consumer: this.#kind, Inbox: this.#inbox, URL: this.#url, "Signing secret": this.#secret };
    byId(id).append(...Object.entries(fields).map(([label, field]) => el("label", {}, label, field)));
    this.#kind.addEventListener("change", () => this.#showKind());
  }

  /** @returns {Consumer} */
  get value() {
    if (this.#kind.value === "inbox") return { inbox: this.#inbox.value.trim() || undefined };
    return { url: this.#url.value.trim(), secret: this.#secret.value || undefined };
  }

  set value({ inbox = "", url = "" }) {
    this.#kind.value = url ? "webhook" : "inbox";
    this.#inbox.value = inbox;
    this.#url.value = url;
    this.#secret.value = "";
    this.#secret.placeholder = url ? "unchanged" : "whsec_… (optional)";
    this.#showKind();
  }

  /** The style sheet hides the label of a disabled field. */
  #showKind() {
    this.#inbox.disabled = this.#kind.value !== "inbox";
    this.#url.disabled = this.#secret.disabled = !this.#inbox.disabled;
  }
}
