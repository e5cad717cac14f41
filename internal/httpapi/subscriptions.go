package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// However short a subscription is, it counts as this much in flight.
const leastDefinitionBytes = 128

func (a *api) create(w http.ResponseWriter, r *http.Request) error {
	wait, err := propagationWait(r)
	if err != nil {
		return err
	}
	if contentType(r).isJSONLines() {
		return a.createAll(w, r, wait)
	}
	var definition subscription.Definition
	ctx := r.Context()
	err = a.readJSON(w, r, func(root field) error {
		ctx = broker.WithIdempotencyKey(ctx, r.Header.Get("Idempotency-Key"), root.raw)
		return readDefinition(root, time.Now(), &definition)
	})
	if err != nil {
		return err
	}
	status, err := a.broker.Create(ctx, definition)
	if err != nil {
		return err
	}
	a.awaitPropagation(r, &status, wait)
	w.Header().Set("Location", "/v1/subscriptions/"+status.Name)
	return a.replyStatus(w, http.StatusCreated, &status, definitionWarnings(parsedOrNil(status.Filter.Text), status.Consumer.Webhook))
}

type createdAll struct {
	Count      int              `json:"count"`
	Propagated *bool            `json:"propagated,omitempty"`
	Warnings   []client.Warning `json:"warnings,omitempty"`
}

func (a *api) createAll(w http.ResponseWriter, r *http.Request, wait time.Duration) error {
	count, warnings, err := a.createLines(w, r)
	if err != nil {
		return err
	}
	var propagated *bool
	if wait > 0 {
		limit.DoneWithBody(r.Context())
		propagated = new(a.broker.Federation().AwaitAllPropagated(r.Context(), wait))
	}
	return a.reply(w, http.StatusCreated, createdAll{count, propagated, warnings})
}

func (a *api) createLines(w http.ResponseWriter, r *http.Request) (count int, warnings []client.Warning, err error) {
	body := newBuffer()
	defer recycle(body)
	text, err := a.readText(w, r, body)
	if err != nil {
		return 0, nil, err
	}
	most := min(bytes.Count(text, []byte("\n")), len(text)/len(`{"filter":"[a,=,1]"}`)) + 1
	if err := limit.Reserve(r.Context(), int64(most)*leastDefinitionBytes); err != nil {
		return 0, nil, err
	}
	definitions, lines, err := readDefinitions(text, most)
	if err != nil {
		return 0, nil, err
	}
	patterns, err := a.broker.CreateAll(broker.WithIdempotencyKey(r.Context(), r.Header.Get("Idempotency-Key"), text), definitions)
	if err != nil {
		if item := problem.From(err).Item; item > 0 {
			return 0, nil, at(err, lines[item-1], item)
		}
		return 0, nil, err
	}
	return len(definitions), bulkWarnings(patterns, definitions), nil
}

// readDefinitions reads JSON Lines, and says which line each definition is on.
func readDefinitions(text []byte, most int) (definitions []subscription.Definition, lines []int, err error) {
	definitions, lines = make([]subscription.Definition, 0, most), make([]int, 0, most)
	var compact bytes.Buffer
	now, number := time.Now(), 0
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		definitions, lines = append(definitions, subscription.Definition{}), append(lines, number)
		root, err := parseJSON(line, &compact)
		if err == nil {
			err = readDefinition(root, now, &definitions[len(definitions)-1])
		}
		if err != nil {
			return nil, nil, at(err, number, len(definitions))
		}
	}
	if len(definitions) == 0 {
		return nil, nil, invalid("the body holds no subscription; write one JSON object a line")
	}
	return definitions, lines, nil
}

func (a *api) list(w http.ResponseWriter, r *http.Request) error {
	query := queryOf(r)
	most, err := pageLimit(query)
	if err != nil {
		return err
	}
	q, err := readQuery(query)
	if err != nil {
		return err
	}
	listing, err := a.broker.List(r.Context(), q, query.Get("after"), most)
	if err != nil {
		return err
	}
	defer listing.Close()
	statuses := listing.Page
	page := client.SubscriptionPage{Subscriptions: make([]client.Subscription, len(statuses)), Total: listing.Total}
	for i := range statuses {
		page.Subscriptions[i] = wireStatus(&statuses[i])
		if listing.More {
			page.Next = &statuses[i].Name
		}
	}
	return a.reply(w, http.StatusOK, &page)
}

// named serves a call that takes only a subscription's name.
func (a *api) named(call func(context.Context, string) (subscription.Status, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := a.readFields(w, r, nil, nil); err != nil {
			return err
		}
		status, err := call(r.Context(), r.PathValue("name"))
		if err != nil {
			return err
		}
		return a.replyStatus(w, http.StatusOK, &status, nil)
	}
}

func (a *api) delete(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.broker.DeleteIfMatch(r.Context(), r.PathValue("name"), ifMatch(r.Header.Values("If-Match"))))
}

func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
