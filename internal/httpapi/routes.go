package httpapi

import (
	"net/http"
	"slices"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
)

// A route is both served and described from one entry, so the two cannot drift.
type route struct {
	method, path string
	handle       handler
	status       int // of a success
	// public opens the route to requests with no token. It must show no data.
	public bool
	// process marks a route that needs no broker, and is served even where default is not open.
	process bool
	// allSpaces marks a route that, at the root, gives the operator every space. That too needs no broker.
	allSpaces bool
	// scope lets a request be refused before its body is read. The broker's own
	// check of each command does not depend on it.
	scope access.Scope

	id, summary    string
	query, headers []string
	replyHeaders   []string
	// request and reply give a value of the wire type for each media type.
	request, reply content
	optionalBody   bool
	// bulkReply is the wire type of the reply if the request has many bodies, as JSON Lines.
	bulkReply any
}

type content map[string]any

func asJSON(wire any) content { return content{typeJSON: wire} }

// PublicPatterns returns the http.ServeMux patterns of the routes that need no token.
func PublicPatterns() (patterns []string) {
	for _, r := range new(api).routes() {
		if r.public {
			patterns = append(patterns, r.method+" "+r.path)
		}
	}
	return patterns
}

func (a *api) routes() []route {
	return slices.Concat(a.coreRoutes(), a.endpointRoutes(), a.sourceRoutes(), a.tokenRoutes(), a.linkRoutes(), a.spaceRoutes(), a.clusterRoutes())
}

func (a *api) coreRoutes() []route {
	const (
		get, post = http.MethodGet, http.MethodPost
		ok, empty = http.StatusOK, http.StatusNoContent
		one       = "/v1/subscriptions/{name}"
	)
	subscription, propagate := asJSON(client.Subscription{}), []string{propagateParameter}
	return []route{{
		method: post, path: "/v1/publications", handle: a.publish, status: ok, scope: access.Publish,
		id: "publish", summary: "Store all the publications of the body, or none",
		query: inputParameters, headers: []string{"Idempotency-Key", "Tidings-Producer", "Tidings-Sequence"},
		request: content{
			typeJSON: anyOf{object{}, []object{}}, typeJSONLines: object{}, "text/csv": "", "text/plain": "",
			typeCloudEvent: object{}, typeCloudEventBatch: []object{},
		},
		reply: asJSON(client.Imported{}),
	}, {
		method: post, path: "/v1/subscriptions", handle: a.create, status: http.StatusCreated, scope: access.Subscribe,
		id: "createSubscription", summary: "Create a subscription, or with JSON Lines many, all or none",
		query: propagate, headers: []string{"Idempotency-Key"}, replyHeaders: []string{"Location"},
		request: asJSON(client.Definition{}), reply: subscription, bulkReply: createdAll{},
	}, {
		method: get, path: "/v1/subscriptions", handle: a.list, status: ok, scope: access.Subscribe,
		id: "listSubscriptions", summary: "List subscriptions by name",
		query: []string{"after", "limit", "set", "prefix", "search", "state", "failing", "owner", "label", "reverse"}, reply: asJSON(client.SubscriptionPage{}),
	}, {
		method: get, path: one, handle: a.get, status: ok, scope: access.Subscribe,
		id: "getSubscription", summary: "Show a subscription", query: propagate, reply: subscription,
	}, {
		method: http.MethodPut, path: one, handle: a.put, status: ok, scope: access.Subscribe,
		id: "putSubscription", summary: "Create a subscription, or change it so that it agrees with the body",
		query: []string{dryRunParameter, propagateParameter}, headers: []string{"If-Match", "If-None-Match"},
		request: asJSON(subscriptionPut{}), reply: subscription,
	}, {
		method: http.MethodPatch, path: one, handle: a.update, status: ok, scope: access.Subscribe,
		id: "updateSubscription", summary: "Change a subscription by a JSON merge patch",
		query: propagate, headers: []string{"If-Match"},
		request: content{"application/merge-patch+json": subscriptionPatch{}, typeJSON: subscriptionPatch{}}, reply: subscription,
	}, {
		method: http.MethodDelete, path: one, handle: a.delete, status: empty, scope: access.Subscribe,
		id: "deleteSubscription", summary: "End a subscription", headers: []string{"If-Match"},
	}, {
		method: post, path: one + "/pause", handle: a.named(a.broker.Pause), status: ok, scope: access.Subscribe,
		id: "pauseSubscription", summary: "Stop deliveries, and lose nothing", reply: subscription,
	}, {
		method: post, path: one + "/resume", handle: a.named(a.broker.Resume), status: ok, scope: access.Subscribe,
		id: "resumeSubscription", summary: "Start deliveries again", reply: subscription,
	}, {
		method: get, path: one + "/held", handle: a.held, status: ok, scope: access.Subscribe,
		id: "listHeld", summary: "List the keys that a pattern holds, with their progress and deadlines",
		query: []string{"limit"}, reply: asJSON(client.Held{}),
	}, {
		method: get, path: one + "/dead-letters", handle: a.deadLetters, status: ok, scope: access.Subscribe,
		id: "listDeadLetters", summary: "List the notifications that ran out of attempts",
		query: []string{"after", "limit", "annotate"}, reply: asJSON(client.DeadLetterPage{}),
	}, {
		method: post, path: one + "/redrive", handle: a.redrive, status: ok, scope: access.Subscribe,
		id: "redrive", summary: "Send dead letters again",
		request: asJSON(client.RedriveRequest{}), optionalBody: true, reply: asJSON(client.Counted{}),
	}, {
		method: post, path: "/v1/inboxes/{name}/pull", handle: a.pull, status: ok, scope: access.Subscribe,
		id: "pull", summary: "Lease notifications from an inbox",
		request: asJSON(client.PullRequest{}), optionalBody: true, reply: asJSON(client.Pulled{}),
	}, {
		method: post, path: "/v1/inboxes/{name}/ack", handle: a.ack, status: empty, scope: access.Subscribe,
		id: "ack", summary: "Settle the notifications of a receipt", request: asJSON(client.AckRequest{}),
	}, {
		method: post, path: "/v1/inboxes/{name}/release", handle: a.release, status: empty, scope: access.Subscribe,
		id: "release", summary: "Hand the notifications of a receipt back", request: asJSON(client.ReleaseRequest{}),
	}, {
		method: post, path: "/v1/inboxes/{name}/extend", handle: a.extend, status: empty, scope: access.Subscribe,
		id: "extend", summary: "Lengthen the lease of a receipt", request: asJSON(client.ExtendRequest{}),
	}, {
		method: get, path: watchPath, handle: a.watch, status: ok, scope: access.Watch,
		id: "watch", summary: "Stream notifications, past and live, and store nothing",
		query: []string{"filter", "from", "until", "after", "progress", "annotate", "zone", "latest", "sites", "ticket"}, headers: []string{"Last-Event-ID"},
		reply:        content{typeJSONLines: anyOf{watchNotification{}, progressNotice{}, statusNotice{}, failureNotice{}}, typeEventStream: ""},
		replyHeaders: []string{warningsHeader, "Tidings-Ended"},
	}, {
		method: post, path: "/v1/tickets", handle: a.issueTicket, status: ok, scope: access.Watch,
		id: "createTicket", summary: "Make a ticket, which stands in for the token in the URL of a watch",
		request: asJSON(client.TicketRequest{}), optionalBody: true, reply: asJSON(client.Ticket{}),
	}, {
		method: post, path: "/v1/explain", handle: a.explain, status: ok,
		id: "explain", summary: "Say why a publication does or does not match a filter",
		request: asJSON(client.ExplainRequest{}), reply: asJSON(client.Explanation{}),
	}, {
		method: get, path: "/v1/capabilities", handle: a.capabilities, status: ok,
		id: "capabilities", summary: "List the levels of continuity, the limits and the journal's level", reply: asJSON(client.Capabilities{}),
	}, {
		method: get, path: "/v1/backup", handle: a.backup, status: ok, scope: access.Admin, allSpaces: true,
		id: "backup", summary: "Stream a consistent copy of the space, or at the root with the broker's own token, of all",
		query: []string{"spaces"}, reply: content{typeBinary: ""},
	}, {
		method: get, path: "/healthz", handle: a.alive, status: ok, public: true, process: true,
		id: "health", summary: "Succeed while the process lives", reply: asJSON(health{}),
	}, {
		method: get, path: "/readyz", handle: a.ready, status: ok, public: true, process: true,
		id: "ready", summary: "Succeed if the broker can serve", reply: asJSON(health{}),
	}, {
		method: get, path: "/metrics", handle: a.serveMetrics, status: ok, allSpaces: true,
		id: "metrics", summary: "Report to Prometheus", reply: content{"text/plain": ""},
	}, {
		method: get, path: "/openapi.json", handle: a.openAPI, status: ok,
		id: "openAPI", summary: "Describe this API", reply: asJSON(object{}),
	}}
}
