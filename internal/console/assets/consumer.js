// The fields that choose a consumer: an inbox, a webhook or a chain.

/** @import { Consumer } from "./types.js" */
import { byId, el } from "./dom.js";

/** @param {Consumer} consumer */
export const describeConsumer = ({ inbox, url }) => url ?? (inbox ? `the inbox ${inbox}` : "a chain");

export class ConsumerFields {
  #kind = el(
    "select",
    { name: "kind" },
    el("option", { value: "inbox" }, "An inbox, which you pull"),
    el("option", { value: "webhook" }, "A webhook"),
    el("option", { value: "chain" }, "A chain, which publishes each match"),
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
    this.#kind.addEventListener("input", () => this.#showKind());
  }

  /** @returns {Consumer} */
  get value() {
    if (this.#kind.value === "chain") return { publish: true };
    if (this.#kind.value === "inbox") return { inbox: this.#inbox.value.trim() || undefined };
    return { url: this.#url.value.trim(), secret: this.#secret.value || undefined };
  }

  set value({ inbox = "", url, secret = "", publish }) {
    this.#kind.value = publish ? "chain" : url === undefined ? "inbox" : "webhook";
    this.#inbox.value = inbox;
    this.#url.value = url ?? "";
    this.#secret.value = secret;
    this.#secret.placeholder = url ? "unchanged" : "whsec_… (optional)";
    this.#showKind();
  }

  /** The style sheet hides the label of a disabled field. */
  #showKind() {
    this.#inbox.disabled = this.#kind.value !== "inbox";
    this.#url.disabled = this.#secret.disabled = this.#kind.value !== "webhook";
  }
}
