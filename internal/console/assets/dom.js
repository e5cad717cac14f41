// Builds and updates elements. A string only ever becomes a text node.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {...(Node | string)} children
 */
export const span = (className, ...children) => el("span", { class: className }, ...children);

/**
 * @param {string} label
 * @param {() => unknown} action
 */
export function smallButton(label, action) {
  const button = el("button", { type: "button", class: "quiet" }, label);
  button.addEventListener("click", action);
  return button;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function typed(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new TypeError(`the page has no ${type.name} called ${id}`);
}

/** @param {string} id */
export const byId = (id) => typed(id, HTMLElement);

/**
 * Leaves equal text alone, so that a refresh keeps the user's selection and
 * a screen reader does not repeat itself.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Makes these the children, moving as few as it can, because a move loses focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

/**
 * Shows a success, or with no arguments clears the place.
 * @param {HTMLElement} place
 * @param {...(Node | string)} message
 */
export function report(place, ...message) {
  place.classList.remove("failed");
  place.replaceChildren(...message);
}

/**
 * @param {HTMLElement} place
 * @param {unknown} error
 */
export function reportFailure(place, error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  const message = error instanceof Error ? error.message : String(error);
  place.classList.add("failed");
  setText(place, message.charAt(0).toUpperCase() + message.slice(1));
}

/**
 * Returns a listener that runs an action, never twice at once, and shows its failure.
 * @param {HTMLElement} place
 * @param {() => Promise<unknown>} action
 * @returns {(event?: Event) => Promise<void>}
 */
export function attempt(place, action) {
  let running = false;
  return async (event) => {
    event?.preventDefault();
    if (running) return;
    const source = event?.currentTarget instanceof Element ? event.currentTarget : undefined;
    running = true;
    source?.setAttribute("aria-busy", "true");
    report(place);
    try {
      await action();
    } catch (error) {
      reportFailure(place, error);
    }
    running = false;
    source?.removeAttribute("aria-busy");
  };
}
