// The filter editor: a transparent text area over a coloured copy of its text.

/** @import { Suggestion } from "./suggest.js" */
import { explain, Problem } from "./api.js";
import { whenBack } from "./connection.js";
import { byId, el, setText, span } from "./dom.js";
import { visible } from "./format.js";
import { suggest } from "./suggest.js";
import { coloured } from "./syntax.js";
import { afterLull } from "./timing.js";
import { learnVocabulary } from "./vocabulary.js";

export class FilterEditor {
  #copy = el("pre", { "aria-hidden": "true" });
  /** @type {Suggestion[]} */
  #suggestions = [];
  #active = -1;
  /** What Tab takes while none is active. */
  #next = -1;
  /** The text and the caret from before the last suggestion was taken. */
  #beforeTaking = { value: "", caret: 0 };
  #check = afterLull((signal) => this.#askBroker(signal));

  /**
   * @param {string} id Of the element to fill, which is in a form that Enter submits.
   * @param {string} placeholder
   */
  constructor(id, placeholder = "[severity, >, 2]") {
    this.input = el("textarea", {
      id: `${id}-input`,
      rows: "1",
      placeholder,
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      enterkeyhint: "go",
      "aria-autocomplete": "list",
      "aria-controls": `${id}-list`,
      "aria-describedby": `${id}-message`,
    });
    this.list = el("ul", {
      id: `${id}-list`,
      role: "listbox",
      "aria-label": "Suggestions",
      tabindex: "-1",
      hidden: "",
    });
    this.message = el("p", { id: `${id}-message`, class: "message", role: "status" });
    byId(id).classList.add("editor");
    byId(id).append(
      el("label", { for: this.input.id }, "Filter"),
      el("div", { class: "layers" }, this.#copy, this.input),
      this.message,
      this.list,
    );

    this.input.addEventListener("input", (event) => {
      this.#changed();
      if (event instanceof InputEvent && event.inputType.startsWith("history")) this.#undone();
      else if (document.activeElement === this.input) this.#suggest();
    });
    whenBack(this.#check);
    this.input.addEventListener("focus", async () => {
      const before = this.value;
      await learnVocabulary();
      if (this.value !== before && document.activeElement === this.input) this.#suggest();
    });
    this.input.addEventListener(
      "keydown",
      (event) => !event.isComposing && this.#press(event) && event.preventDefault(),
    );
    for (const type of ["blur", "click"]) this.input.addEventListener(type, () => this.#offer([]));
    // The focus stays in the text while a suggestion is clicked.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  get value() {
    return this.input.value;
  }

  set value(filter) {
    this.input.value = filter;
    this.#changed();
  }

  #changed() {
    this.#copy.replaceChildren(coloured(this.value));
    this.#check();
  }

  /** @param {AbortSignal} signal */
  async #askBroker(signal) {
    const answer = this.value.trim() && (await explain(this.value, "{}", signal).catch((thrown) => thrown));
    if (signal.aborted) return;
    const wrong = answer instanceof Problem && answer.code === "invalid_filter";
    /** @type {import("./types.js").Warning[]} */
    const remarks = wrong ? [answer] : (answer.warnings ?? []);
    this.input.setAttribute("aria-invalid", String(wrong));
    for (const part of [this.message, this.#copy]) part.classList.toggle("warned", !wrong);
    setText(this.message, remarks.map(({ message }) => (wrong ? message : `Warning: ${message}`)).join("\n"));
    if (remarks[0]) this.#copy.replaceChildren(coloured(this.value, offsetOf(this.value, remarks[0])));
  }

  /**
   * Reports whether the key was used.
   * @param {KeyboardEvent} event
   */
  #press({ key, shiftKey, ctrlKey }) {
    const count = this.#suggestions.length;
    const chosen = this.#suggestions[this.#active < 0 && key === "Tab" ? this.#next : this.#active];
    if (key === " " && ctrlKey) this.#suggest();
    else if (shiftKey) return false;
    else if (count > 0 && key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (count > 0 && key === "ArrowUp") this.#activate((this.#active > 0 ? this.#active : count) - 1);
    else if (chosen && (key === "Enter" || key === "Tab")) this.#accept(chosen);
    else {
      if (/^(Escape|Enter|Home|End|ArrowLeft|ArrowRight)$/.test(key)) this.#offer([]);
      if (key !== "Enter") return false;
      this.input.form?.requestSubmit();
    }
    return true;
  }

  #aroundCaret() {
    const caret = this.input.selectionStart;
    const after = this.value.slice(caret);
    return { caret, after, ...suggest(this.value.slice(0, caret), after) };
  }

  #suggest() {
    const { after, typed, suggestions } = this.#aroundCaret();
    const [best] = suggestions;
    const inWord = /^[^\s,[\]{});]/.test(after);
    const whole = best?.text === typed && !missingEnding(best, after).trim();
    this.#offer(inWord || (whole && suggestions.length === 1) ? [] : suggestions);
    if (!best || !typed || inWord || whole) return;
    if (!best.doubtful) this.#activate(0);
    else this.#markNext(0);
  }

  /** A browser would leave the replaced text selected, and the next key would wipe it. */
  #undone() {
    const { value, caret } = this.#beforeTaking;
    if (this.value === value) this.input.setSelectionRange(caret, caret);
    this.#offer([]);
  }

  /** @param {number} index */
  #markNext(index) {
    this.#next = index;
    this.list.firstElementChild?.classList.toggle("next", index === 0);
  }

  /** @param {Suggestion[]} suggestions */
  #offer(suggestions) {
    this.#suggestions = suggestions;
    this.list.hidden = suggestions.length === 0;
    this.list.replaceChildren(
      ...suggestions.map((s, i) => {
        const option = el(
          "li",
          { id: `${this.list.id}-${i}`, role: "option" },
          el("code", {}, visible(s.text)),
          span("hint", visible(s.note)),
        );
        option.addEventListener("click", () => this.#accept(s));
        return option;
      }),
    );
    this.#activate(-1);
  }

  /** @param {number} index */
  #activate(index) {
    this.#active = index;
    this.#markNext(-1);
    [...this.list.children].forEach((option, i) => option.setAttribute("aria-selected", String(i === index)));
    const option = this.list.children[index];
    this.input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Suggestion} suggestion */
  #accept(suggestion) {
    const { caret, after, typed } = this.#aroundCaret();
    const ending = missingEnding(suggestion, after);
    this.#beforeTaking = { value: this.value, caret };
    replaceUndoably(this.input, caret - typed.length, caret, suggestion.text + ending);
    if (!ending && !suggestion.text.endsWith("(")) this.#offer([]);
  }
}

/**
 * Returns a suggestion's ending, unless the text after the caret begins with it.
 * @param {Suggestion} suggestion
 * @param {string} after
 */
function missingEnding({ ending }, after) {
  const present = ending.trim() ? after.trimStart().startsWith(ending.trim()) : after.startsWith(ending);
  return present ? "" : ending;
}

/**
 * Only execCommand adds to a text area's undo history. Moving the caret before and after
 * makes the change a step of its own, apart from the typing around it.
 * @param {HTMLTextAreaElement} input It has the focus.
 * @param {number} start
 * @param {number} end
 * @param {string} text
 */
function replaceUndoably(input, start, end, text) {
  input.select();
  input.setSelectionRange(start, end);
  document.execCommand("insertText", false, text);
  input.select();
  input.setSelectionRange(start + text.length, start + text.length);
}

/**
 * The broker counts columns in code points, and a string counts in UTF-16.
 * @param {string} text
 * @param {{line: number, column: number}} place
 */
function offsetOf(text, { line, column }) {
  if (line === 0) return -1;
  const lines = text.split("\n");
  const before = [...(lines[line - 1] ?? "")].slice(0, column - 1).join("");
  return [...lines.slice(0, line - 1), before].join("\n").length;
}
