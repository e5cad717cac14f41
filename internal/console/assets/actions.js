// Doing things to the subscription on show. All subscriptions share one set of
// controls, and an answer may take seconds. So what is under way, and how it
// ended, is kept for each subscription, and holds up no other.

/** @import { Subscription } from "./types.js" */
import { byId, report, reportFailure } from "./dom.js";

/** @typedef {(Node | string)[]} Message */
/** @typedef {{underWay?: boolean, control?: Element, message?: Message, error?: unknown}} Outcome */

/** @type {Subscription | undefined} */
let shown;

/** @type {Actions[]} */
const all = [];

/** @param {Subscription} [s] None, between two visits. */
export function actOn(s) {
  const changed = s?.id !== shown?.id;
  shown = s;
  if (changed) for (const actions of all) actions.draw();
}

/** @param {Subscription} s */
export const isShown = (s) => s.id === shown?.id;

/** Actions that report in one place, and take turns for one subscription. */
export class Actions {
  #place;
  /** @type {Map<string | undefined, Outcome>} By the subscription's id, until it has been shown. */
  #outcomes = new Map();
  /** @type {Element | undefined} */
  #busy;

  /** @param {string} id Of the place. */
  constructor(id) {
    this.#place = byId(id);
    all.push(this);
  }

  /**
   * @param {(s: Subscription, meanwhile: (text: string) => void) => Promise<Message | void>} action
   * @returns {(event?: Event) => Promise<void>}
   */
  listener(action) {
    return async (event) => {
      event?.preventDefault();
      const s = shown;
      if (!s || this.#outcomes.get(s.id)?.underWay) return;
      const control = event?.currentTarget instanceof Element ? event.currentTarget : undefined;
      /** @param {Outcome} outcome */
      const note = (outcome) => {
        this.#outcomes.set(s.id, outcome);
        if (isShown(s)) this.draw();
      };
      note({ underWay: true, control });
      try {
        note({ message: (await action(s, (text) => note({ underWay: true, control, message: [text] }))) ?? [] });
      } catch (error) {
        note({ error });
      }
    };
  }

  draw() {
    const { underWay, control, message = [], error } = this.#outcomes.get(shown?.id) ?? {};
    if (!underWay) this.#outcomes.delete(shown?.id);
    this.#busy?.removeAttribute("aria-busy");
    this.#busy = control;
    this.#busy?.setAttribute("aria-busy", "true");
    report(this.#place, ...message);
    if (error) reportFailure(this.#place, error);
  }
}
