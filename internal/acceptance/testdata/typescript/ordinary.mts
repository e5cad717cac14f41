// The generated types in ordinary use: no cast, and no test for what cannot happen.
import createClient from "openapi-fetch";
import type { components, paths } from "./tidings.js";

type Schemas = components["schemas"];
declare const process: { argv: string[] };

const broker = createClient<paths>({ baseUrl: process.argv[2] });

async function ok<T>(call: Promise<{ data?: T; error?: Schemas["Problem"] }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

const definition: Schemas["Definition"] = {
  name: "orders",
  filter: "[class, eq, order]",
  labels: { team: "shop" },
  policy: { max_attempts: 1, max_holding: "1MiB" },
};
const created: Schemas["Subscription"] = await ok(broker.POST("/v1/subscriptions", { body: definition }));
const params = { path: { name: created.name } };

const one = await ok(broker.POST("/v1/publications", { body: { class: "order", id: 1 } }));
const two = await ok(broker.POST("/v1/publications", { body: [2, 3].map((id) => ({ class: "order", id })) }));

const pulled = await ok(broker.POST("/v1/inboxes/{name}/pull", { params, body: { max: 1, wait: "20s" } }));
const failed = pulled.notifications.map((n) => ({ subscription: n.subscription, seq: n.seq, error: "no" }));
if (pulled.receipt) await broker.POST("/v1/inboxes/{name}/ack", { params, body: { receipt: pulled.receipt, failed } });

const page = await ok(broker.GET("/v1/subscriptions", { params: { query: { limit: 10, label: ["team=shop"] } } }));
const holding: number = page.subscriptions[0].policy.max_holding ?? 0;
const { error } = await broker.GET("/v1/subscriptions/{name}", { params: { path: { name: "none" } } });

await ok(broker.PATCH("/v1/subscriptions/{name}", { params, body: { labels: { team: null }, policy: { max_attempts: 2 } } }));
const current = await ok(broker.GET("/v1/subscriptions/{name}", { params }));
const put = await ok(broker.PUT("/v1/subscriptions/{name}", { params, body: { ...current, description: "sent back" } }));

const explained = await ok(broker.POST("/v1/explain", { body: { filter: put.filter, publication: { class: "order" } } }));
const { spaces } = await ok(broker.GET("/v1/spaces"));

console.log(
  [
    created.name,
    one.count + two.count,
    holding === 1 << 20,
    failed.length,
    error?.code,
    page.subscriptions.map((s) => s.name.toUpperCase()),
    put.outcome,
    explained.predicates.filter((p) => p.holds).length,
    spaces.map((s) => s.name),
  ].join(" "),
);

// These are only compiled.
export function summary(line: paths["/v1/watch"]["get"]["responses"][200]["content"]["application/x-ndjson"]): string {
  switch (line.kind) {
    case "progress":
      return `${line.done / line.total}`;
    case "status":
      return `${line.pattern.holding}`;
    case "error":
      return line.detail;
    default:
      return line.cursor;
  }
}

export async function mistakes() {
  // @ts-expect-error: a limit is a number
  await broker.GET("/v1/subscriptions", { params: { query: { limit: "10" } } });
  // @ts-expect-error: a subscription needs a filter
  await broker.POST("/v1/subscriptions", { body: { name: "x" } });
  // @ts-expect-error: there is no such level
  await broker.PATCH("/v1/subscriptions/{name}", { params, body: { continuity: "twice" } });
}
