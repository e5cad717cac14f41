// Sending a subscription the matches of a past range again.

/** @import { Subscription } from "./types.js" */
import { Actions } from "./actions.js";
import { request, send, subscriptionPath } from "./api.js";
import { byId, setText, typed } from "./dom.js";
import { counted } from "./format.js";

const actions = new Actions("replay-outcome");

/** @param {string} id */
const given = (id) => typed(id, HTMLInputElement).value.trim() || undefined;

byId("replay").addEventListener(
  "submit",
  actions.listener(async (s) => {
    const range = { from: given("replay-from"), until: given("replay-until") };
    await send(`${subscriptionPath(s.name)}/replay`, range);
    return [`The matches from ${range.from} until ${range.until ?? "now"} are joining the backlog, marked as replays.`];
  }),
);

byId("stop-replays").addEventListener(
  "click",
  actions.listener(async (s) => {
    // The button that has the focus is about to go.
    byId("replay-heading").focus();
    const { count } = await (await request(`${subscriptionPath(s.name)}/replay`, { method: "DELETE" })).json();
    return [`Stopped ${counted(count, "replay")}. What is already in the backlog stays there.`];
  }),
);

/** @param {Subscription} s */
export function showReplays({ replays = 0 }) {
  byId("stop-replays").hidden = replays === 0;
  setText(byId("stop-replays"), `Stop ${counted(replays, "unfinished replay")}`);
}
