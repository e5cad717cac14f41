// The part of the address after "#" names a view and its parameters, so that
// links, reloading and the Back button all work.

/**
 * @param {string} view
 * @param {Record<string, string>} parameters Empty ones are left out.
 */
export function addressOf(view, parameters = {}) {
  const query = queryOf(parameters);
  return `#${view}${query && "?"}${query}`;
}

/** @param {Record<string, string>} parameters Empty ones are left out. */
export const queryOf = (parameters) =>
  String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));

export function currentAddress() {
  const [view = "", ...query] = location.hash.slice(1).split("?");
  return { view, parameters: new URLSearchParams(query.join("?")) };
}

/**
 * Shows a view at once, afresh if it is the one on show. Setting location.hash
 * would show it a little later, over whatever had been typed meanwhile.
 * @param {string} view
 * @param {Record<string, string>} [parameters]
 */
export function go(view, parameters) {
  const address = addressOf(view, parameters);
  if (address !== location.hash) history.pushState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Sets a parameter in the address, without showing the view afresh or adding to the history.
 * @param {string} name
 * @param {string} value
 */
export function amendAddress(name, value) {
  const { view, parameters } = currentAddress();
  history.replaceState(history.state, "", addressOf(view, { ...Object.fromEntries(parameters), [name]: value }));
  dispatchEvent(new Event("addressamended"));
}
