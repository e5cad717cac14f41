// Shows the view that the address names.

import { currentAddress } from "./address.js";
import { watchConnection } from "./connection.js";
import { showCreate } from "./create.js";
import { byId } from "./dom.js";
import { showExplore } from "./explore.js";
import { showPublish } from "./publish.js";
import { ignoreRepeats } from "./repeats.js";
import { keepScroll } from "./scroll.js";
import { offerSpaces } from "./space.js";
import { showSites } from "./sites.js";
import { showSubscription } from "./subscription.js";
import { showSubscriptions } from "./subscriptions.js";
import { beginVisit } from "./visit.js";
import { welcomeWhileEmpty } from "./welcome.js";
import { showWhy } from "./why.js";

/** @type {Map<string, import("./types.js").View>} */
const views = new Map(
  Object.entries({
    explore: showExplore,
    why: showWhy,
    subscriptions: showSubscriptions,
    subscription: showSubscription,
    new: showCreate,
    publish: showPublish,
    sites: showSites,
  }),
);

let leaving = new AbortController();

/** @param {Event} [navigation] */
function route(navigation) {
  const returning = beginVisit();
  const { view, parameters } = currentAddress();
  const name = views.has(view) ? view : "explore";
  const section = byId(name);
  const arriving = section.hidden;
  for (const other of views.keys()) byId(other).hidden = other !== name;

  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.getAttribute("href")?.split("?")[0] === `#${section.dataset.tab ?? name}`;
    link.setAttribute("aria-current", isCurrent ? "page" : "false");
    if (isCurrent) document.title = `${link.textContent} · Tidings`;
  }
  rememberSearch();

  leaving.abort();
  leaving = new AbortController();
  void views.get(name)?.(parameters, leaving.signal);
  if (navigation && (arriving || document.activeElement?.closest("[hidden]"))) {
    scrollTo(0, 0);
    section.querySelector("h1")?.focus({ preventScroll: true });
  } else if (returning) {
    scrollTo(0, 0);
  }
  keepScroll(leaving.signal);
}

/** Coming back to Explore finds the search as it was left. */
function rememberSearch() {
  if (byId("explore").hidden) return;
  const address = currentAddress().view === "explore" ? location.hash : "#explore";
  document.querySelector('nav a[href^="#explore"]')?.setAttribute("href", address);
}

addEventListener("hashchange", route);
addEventListener("addressamended", rememberSearch);
addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  const filter = document.querySelector(".view:not([hidden]) .editor textarea");
  if (event.key !== "/" || typing || !(filter instanceof HTMLElement)) return;
  event.preventDefault();
  filter.focus();
});

ignoreRepeats();
route();
offerSpaces();
void watchConnection();
void welcomeWhileEmpty();
