package httpapi_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

func TestPullReleaseExtendAck(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,>,0]"}))
	s.do("POST /v1/inboxes/s/pull", "").want(200, `{"notifications":[],"caught_up":true,"subscriptions":1}`)
	s.publish(`[{"z":1.0,"a":1},{"a":2},{"a":3}]`)

	first := must(s.Pull(ctx, "s", client.PullRequest{Max: 2}))
	equal(t, "pulled", len(first.Notifications), 2)
	equal(t, "data", string(first.Notifications[0].Publications[0].Data), `{"z":1.0,"a":1}`)
	must(0, s.Extend(ctx, "s", first.Receipt, time.Minute))
	must(0, s.Release(ctx, "s", first.Receipt))

	again := must(s.Pull(ctx, "s", client.PullRequest{Max: 2, Lease: client.Duration(time.Minute)}))
	equal(t, "seq after a release", again.Notifications[0].Seq, 1)
	last := must(s.Pull(ctx, "s", client.PullRequest{Ack: again.Receipt}))
	equal(t, "seq after an ack", last.Notifications[0].Seq, 3)
	for range 2 {
		s.do("POST /v1/inboxes/s/ack", `{"receipt":"`+last.Receipt+`"}`).want(204)
	}
	equal(t, "backlog", must(s.Get(ctx, "s")).Backlog, 0)
}

func TestDeadLettersArePagedAndRedriven(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,>,0]", Policy: client.Policy{MaxAttempts: 1}}))
	s.publish(`[{"a":1},{"a":2}]`)
	patient := client.PullRequest{Wait: client.Duration(time.Minute)}
	for seq := uint64(1); seq <= 2; seq++ {
		must(0, s.Ack(ctx, "s", must(s.Pull(ctx, "s", patient)).Receipt, client.Failure{Subscription: "s", Seq: seq, Error: "no \"good\""}))
	}
	testkit.Eventually(t, "two dead letters", func() bool { return must(s.Get(ctx, "s")).DeadLetters == 2 })
	s.do("GET /v1/subscriptions/s/dead-letters?limit=1", "").want(200, `"seq":1`, `"next":"1"`)
	s.do("GET /v1/subscriptions/s/dead-letters?after=1", "").want(200, `"seq":2`, `"next":null`)
	for n, err := range s.DeadLetters(ctx, "s") {
		equal(t, "error", must(n, err).Error, `no "good"`)
	}

	s.do("POST /v1/subscriptions/s/redrive", `{"seqs":[]}`).refused(400, "invalid_request")
	equal(t, "redriven", must(s.Redrive(ctx, "s", 2)), 1)
	n := must(s.Pull(ctx, "s", patient)).Notifications[0]
	equal(t, "seq and redrive_of", [2]uint64{n.Seq, n.RedriveOf}, [2]uint64{3, 2})
	equal(t, "redriven", must(s.Redrive(ctx, "s")), 1)
}

func TestLargeRepliesAreWholeAndPagesBounded(t *testing.T) {
	t.Parallel()
	s := start(t)
	const count = 300
	definitions := make([]client.Definition, count)
	for i := range definitions {
		definitions[i] = client.Definition{Filter: "[a,neq," + strings.Repeat("y", 60<<10) + "]", Consumer: client.Consumer{Inbox: "all"}}
	}
	must(0, s.CreateAll(t.Context(), definitions[:count/2]))
	must(0, s.CreateAll(t.Context(), definitions[count/2:]))
	s.publish(`{"a":"` + strings.Repeat("x", 20<<10) + `"}`)
	pulled := must(s.Pull(t.Context(), "all", client.PullRequest{Max: count}))
	equal(t, "notifications", len(pulled.Notifications), count)
	must(0, s.Ack(t.Context(), "all", pulled.Receipt))

	var first, second client.SubscriptionPage
	must(0, json.Unmarshal([]byte(s.do("GET /v1/subscriptions?limit=10000", "").want(200).body), &first))
	if first.Next == nil {
		t.Fatal("18 MiB came in one page")
	}
	must(0, json.Unmarshal([]byte(s.do("GET /v1/subscriptions?limit=10000&after="+*first.Next, "").want(200).body), &second))
	equal(t, "subscriptions", len(first.Subscriptions)+len(second.Subscriptions), count)
}
