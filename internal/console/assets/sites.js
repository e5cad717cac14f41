// The map of linked sites. A site knows its own links, and which sites lie beyond
// each, but not how those are joined. So they hang from the neighbour that leads to them.

/** @import { Link, LinkedSite, View } from "./types.js" */
import { get, Problem } from "./api.js";
import { arrange, byId, el, setText, span } from "./dom.js";
import { counted, figure, visible } from "./format.js";
import { keepFresh, redraw } from "./refresh.js";
import { RateMeter } from "./status.js";

/** @type {Record<string, string>} */
const tones = { connected: "good", heard: "good", waiting: "warning", unheard: "warning", refused: "bad" };

/** @type {Record<string, string>} */
const words = { mute: "sends nothing here" };

/** @param {string} state */
const badge = (state) => span(`badge ${tones[state] ?? ""}`, words[state] ?? state);

/** A link, the neighbour at its end, and the sites beyond. */
class Branch {
  #sent = new RateMeter();
  #received = new RateMeter();
  #wire = el("div", { class: "wire" });
  #neighbour = el("div", { class: "site" });
  #beyond = el("ul", { class: "beyond", "aria-label": "Sites beyond it" });
  element = el("li", {}, this.#wire, this.#neighbour, this.#beyond);

  /**
   * @param {Link} link
   * @param {LinkedSite[]} sites
   */
  show(link, sites) {
    this.element.className = `branch ${tones[link.state] ?? ""}`;
    const sent = `${figure(link.sent)} sent · ${this.#sent.read(link.sent)}`;
    const received = `${figure(link.received)} received · ${this.#received.read(link.received)}`;
    redraw(this.#wire, [
      span("out", link.direction === "in" ? "sends nothing" : sent),
      span("in", link.direction === "out" ? "receives nothing" : received),
    ]);
    redraw(this.#neighbour, neighbourOf(link, sites));
    // Nothing comes from beyond a link that is down, whatever was last heard of those sites.
    const cutOff = link.state !== "connected";
    redraw(
      this.#beyond,
      sites
        .filter(({ name }) => name !== link.site)
        .map(({ name, state }) =>
          el(
            "li",
            { class: "site" },
            el("b", {}, visible(name)),
            badge(cutOff && state === "heard" ? "unheard" : state),
          ),
        ),
    );
    return this;
  }
}

/**
 * @param {Link} link
 * @param {LinkedSite[]} sites
 */
function neighbourOf(link, sites) {
  const behind = link.state === "connected" && sites.some((s) => s.name === link.site && s.state === "unheard");
  const facts = [
    link.url ? `Link ${link.name}, to ${link.url}` : `Link ${link.name}, made from there`,
    link.direction !== "in" && link.state !== "refused" && `It asks for ${counted(link.interest, "filter")}`,
    link.lag > 0 && `It is ${counted(link.lag, "publication")} behind`,
    link.send && `Gets only ${link.send}`,
    link.always && `Always gets ${link.always}`,
  ];
  return [
    el("b", {}, visible(link.site ?? "Unnamed site")),
    badge(link.state),
    ...(behind ? [badge("unheard")] : []),
    ...facts.flatMap((fact) => (fact ? el("p", { class: "hint" }, visible(fact)) : [])),
    ...(link.last_error ? [el("p", { class: "error" }, visible(link.last_error))] : []),
  ];
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<{site?: string, links: Link[], sites: LinkedSite[]}>}
 */
async function readTree(signal) {
  try {
    return await get("links", signal);
  } catch (error) {
    if (!(error instanceof Problem && error.code === "forbidden")) throw error;
    throw new Error("Only an admin's token may see the linked sites.", { cause: error });
  }
}

/** @type {View} */
export function showSites(_, signal) {
  /** @type {Map<string, Branch>} */
  let branches = new Map();
  for (const id of ["map", "no-links"]) byId(id).hidden = true;
  keepFresh(byId("sites-outcome"), signal, async () => {
    const { site = "", links, sites } = await readTree(signal);
    /** @param {Link} link */
    const behind = (link) => sites.filter((other) => other.link === link.name);
    branches = new Map(
      links.map((link) => [link.name, (branches.get(link.name) ?? new Branch()).show(link, behind(link))]),
    );
    arrange(
      byId("branches"),
      [...branches.values()].map((branch) => branch.element),
    );
    setText(byId("own-site"), visible(site));
    setText(
      byId("tree-size"),
      `This site, with ${counted(links.length, "link")} to ${counted(sites.length, "other site")}`,
    );
    byId("map").hidden = links.length === 0;
    byId("no-links").hidden = links.length > 0;
  });
}
