package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

func TestFindingSubscriptions(t *testing.T) {
	s, ctx := start(t), t.Context()
	// So many that a listing takes several turns at the lock.
	many := make([]client.Definition, 10_000)
	for i := range many {
		many[i] = client.Definition{Name: fmt.Sprintf("bulk-%04d", i), Filter: fmt.Sprintf("[n,=,%d]", i)}
	}
	must(0, s.CreateAll(ctx, many))
	for _, body := range []string{
		`{"name": "acme-1", "filter": "[city,eq,Oslo]", "labels": {"team": "a", "tier": "gold,\"team\":\"b\""}}`,
		`{"name": "acme-2", "filter": "[a,=,1]", "labels": {"subteam": "a", "team": "b"}, "description": "For Zürich"}`,
		`{"name": "zeta", "filter": "[b,=,1]", "labels": {"team": "a", "tier": "x=y"}, "consumer": {"url": "https://ann:hunter2@zeta.example/hook"}}`,
	} {
		s.do("POST /v1/subscriptions", body).want(http.StatusCreated)
	}
	must(s.Pause(ctx, "acme-2"))
	s.publish(`{"city": "Oslo"}`)
	pulled := must(s.Pull(ctx, "acme-1", client.PullRequest{}))
	s.do("POST /v1/inboxes/acme-1/ack", `{"receipt": "`+pulled.Receipt+`", "failed": [{"subscription": "acme-1", "seq": 1}]}`).want(http.StatusNoContent)

	type query = client.SubscriptionQuery
	for _, c := range []struct {
		q           query
		after, want string
	}{
		{query{}, "", "acme-1 acme-2 more of 10003"},
		{query{}, "bulk-9999", "zeta of 10003"},
		{query{Prefix: "acme"}, "", "acme-1 acme-2 of 2"},
		{query{Prefix: "bulk-"}, "bulk-9000", "bulk-9001 bulk-9002 more of 10000"},
		{query{Prefix: "acme"}, "b", "of 2"},
		{query{Reverse: true}, "", "zeta bulk-9999 more of 10003"},
		{query{Reverse: true}, "bulk-0000", "acme-2 acme-1 of 10003"},
		{query{Reverse: true, Prefix: "bulk-"}, "", "bulk-9999 bulk-9998 more of 10000"},
		{query{Reverse: true, Prefix: "bulk-"}, "bulk-0001", "bulk-0000 of 10000"},
		{query{Reverse: true, State: "active"}, "bulk-0001", "bulk-0000 acme-1 of 10002"},
		{query{Search: "OSLO"}, "", "acme-1 of 1"},
		{query{Search: "ZÜR"}, "", "acme-2 of 1"},
		{query{Search: "zeta.example"}, "", "zeta of 1"},
		{query{Search: "hunter2"}, "", "of 0"},
		{query{State: "paused"}, "", "acme-2 of 1"},
		{query{State: "active"}, "", "acme-1 bulk-0000 more of 10002"},
		{query{Failing: true}, "", "acme-1 of 1"},
		{query{Owner: "nobody"}, "", "of 0"},
		{query{Labels: client.NewLabels(map[string]string{"team": "a"})}, "", "acme-1 zeta of 2"},
		{query{Labels: client.NewLabels(map[string]string{"team": "b"})}, "", "acme-2 of 1"},
		{query{Labels: client.NewLabels(map[string]string{"team": "a", "tier": "x=y"})}, "", "zeta of 1"},
	} {
		page := must(s.Find(ctx, c.q, c.after, 2))
		var got []string
		for _, found := range page.Subscriptions {
			got = append(got, found.Name)
		}
		if page.Next != nil {
			got = append(got, "more")
		}
		equal(t, fmt.Sprintf("%+v after %q", c.q, c.after), strings.Join(append(got, fmt.Sprint("of ", page.Total)), " "), c.want)
	}
	for _, bad := range []string{"state=asleep", "failing=maybe", "reverse=maybe", "label=team", "label==a", "prefix=a&prefix=b"} {
		s.do("GET /v1/subscriptions?"+bad, "").refused(http.StatusBadRequest, "invalid_request")
	}
}

func TestDeletingObeysIfMatch(t *testing.T) {
	s, ctx := start(t), t.Context()
	first := must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,=,1]"}))
	second := must(s.Update(ctx, "s", client.Change{Filter: "[a,=,2]"}))
	equal(t, "an earlier version", problemOf(t, s.DeleteIfMatch(ctx, "s", first.ETag())).Status, http.StatusPreconditionFailed)
	must(0, s.DeleteIfMatch(ctx, "s", second.ETag()))
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,=,1]"}))
	equal(t, "an earlier subscription", problemOf(t, s.DeleteIfMatch(ctx, "s", first.ETag())).Status, http.StatusPreconditionFailed)
	must(0, s.DeleteIfMatch(ctx, "s", "*"))
}

func TestCreatingObeysIdempotencyKey(t *testing.T) {
	s, ctx := start(t), t.Context()
	s.do("POST /v1/publications", `{}`, "Idempotency-Key: k").want(http.StatusOK)
	d := client.Definition{Filter: "[a,=,1]", Policy: client.Policy{Expires: "1h"}}
	first := must(s.CreateOnce(ctx, d, "k"))
	equal(t, "the repeat", must(s.CreateOnce(ctx, d, "k")).ID, first.ID)
	s.do("POST /v1/subscriptions", `{"filter": "[a,=,2]"}`, "Idempotency-Key: k").refused(http.StatusUnprocessableEntity, "idempotency_mismatch")
	for range 2 {
		s.do("POST /v1/subscriptions", `{"name": "a", "filter": "[a,=,2]"}`+"\n"+`{"filter": "[a,=,3]"}`,
			"Idempotency-Key: many", "Content-Type: application/x-ndjson").want(http.StatusCreated, `"count":2`)
	}
	equal(t, "subscriptions", must(s.List(ctx, "", 0)).Total, 3)

	// A refusal does not use a key up.
	s.do("POST /v1/subscriptions", `{"name": "a", "filter": "[a,=,4]"}`, "Idempotency-Key: again").refused(http.StatusConflict, "already_exists")
	must(0, s.Delete(ctx, "a"))
	s.do("POST /v1/subscriptions", `{"name": "a", "filter": "[a,=,4]"}`, "Idempotency-Key: again").want(http.StatusCreated)

	must(0, s.Delete(ctx, first.Name))
	_, err := s.CreateOnce(ctx, d, "k")
	equal(t, "a repeat after a deletion", problemOf(t, err).Status, http.StatusNotFound)
}

func TestBadTestsAndReplaysAreRefused(t *testing.T) {
	s := start(t)
	must(s.Create(t.Context(), client.Definition{Name: "s", Filter: "[a,=,1]"}))
	for _, c := range [][3]string{
		{"POST /v1/subscriptions/s/test", `{}`, "publication"},
		{"POST /v1/subscriptions/s/test", `{"publication": 1}`, "JSON object"},
		{"POST /v1/subscriptions/s/test", `{"publication": {}}`, "no url"},
		{"POST /v1/subscriptions/s/replay", `{}`, "from"},
		{"POST /v1/subscriptions/s/replay", `{"from": "soon"}`, "soon"},
		{"POST /v1/subscriptions/s/replay", `{"from": "@5", "until": "@2"}`, "later"},
		{"DELETE /v1/subscriptions/s/dead-letters", `{"seqs": [1]}`, "seqs"},
	} {
		s.do(c[0], c[1]).refused(http.StatusBadRequest, "invalid_request", c[2])
	}
	s.do("GET /v1/subscriptions/s/attempts", "").want(http.StatusOK, `{"attempts":[]}`)
}
