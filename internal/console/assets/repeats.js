// Makes a double click, or a key that is held down, act once. The broker often
// answers between the two clicks, when the button may have become its opposite,
// or another may have moved under the pointer. Buttons that are meant to be
// clicked in quick succession have the attribute data-repeatable.

const doubleClickMilliseconds = 500;

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function ignoreRepeats() {
  /** @type {{button?: Element, at: number}} */
  let last = { at: 0 };
  addEventListener(
    "click",
    (event) => {
      const button = event.target instanceof Element && event.target.closest("button:not([data-repeatable])");
      // A click that a key made has no count.
      if (!button || event.detail === 0) return;
      // Taps are not counted on every device.
      const soon = button === last.button && event.timeStamp - last.at < doubleClickMilliseconds;
      if (event.detail > 1 || soon) swallow(event);
      else last = { button, at: event.timeStamp };
    },
    { capture: true },
  );
  addEventListener(
    "keydown",
    (event) => {
      const plain = !event.ctrlKey && !event.metaKey;
      const breaksLine = event.target instanceof HTMLTextAreaElement && plain && !event.target.enterKeyHint;
      if (event.repeat && event.key === "Enter" && !breaksLine) swallow(event);
    },
    { capture: true },
  );
}
