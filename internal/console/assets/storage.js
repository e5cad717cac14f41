// What the page keeps until its tab is closed. Several brokers and spaces may
// share an origin, each under a path of its own, so the path is in every key.

/**
 * Returns what was stored under a name, or undefined.
 * @param {string} name
 */
export function stored(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`tidings ${name} ${location.pathname}`) ?? "");
  } catch {
    return undefined;
  }
}

/**
 * Reports whether it could: the storage may be full, or blocked by the user.
 * @param {string} name
 * @param {unknown} value
 * @param {string} path Of the console that is to find it.
 */
export function store(name, value, path = location.pathname) {
  try {
    sessionStorage.setItem(`tidings ${name} ${path}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/**
 * Removes a name under every path.
 * @param {string} name
 */
export function forgetEverywhere(name) {
  try {
    for (const key of Object.keys(sessionStorage)) {
      if (key.startsWith(`tidings ${name} `)) sessionStorage.removeItem(key);
    }
  } catch {
    // Blocked storage holds nothing.
  }
}

/** Unlike crypto.randomUUID, this works over plain HTTP. */
export const randomId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("-");
