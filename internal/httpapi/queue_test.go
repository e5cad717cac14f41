package httpapi_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// queue starts a broker with the subscription s, which has one match for each letter of keys.
func queue(t *testing.T, policy client.Policy, keys string) *server {
	s := start(t)
	must(s.Create(t.Context(), client.Definition{Name: "s", Filter: "[k,isPresent]", Policy: policy}))
	var lines strings.Builder
	for _, key := range keys {
		fmt.Fprintf(&lines, "{\"k\":\"%c\"}\n", key)
	}
	if keys != "" {
		s.publish(lines.String())
	}
	return s
}

// pullSeqs pulls from s, and checks which seqs come. It waits only if some should.
func pullSeqs(t *testing.T, s *server, r client.PullRequest, want string) string {
	t.Helper()
	if r.Lease == 0 {
		r.Lease = client.Duration(time.Hour)
	}
	if want != "" {
		r.Wait = client.Duration(time.Minute)
	}
	pulled := must(s.Pull(t.Context(), "s", r))
	var got []string
	for _, n := range pulled.Notifications {
		if got = append(got, fmt.Sprint(n.Seq)); n.Kind == client.Gap {
			got[len(got)-1] = fmt.Sprintf("gap(%d-%d)", n.FirstSeq, n.Seq)
		}
	}
	equal(t, "pulled", strings.Join(got, " "), want)
	return pulled.Receipt
}

func TestAStuckJobHoldsUpOnlyItsKey(t *testing.T) {
	t.Parallel()
	const workers, keys, each = 8, 100, 5
	s, ctx := queue(t, client.Policy{OrderBy: "k"}, ""), t.Context()
	var lines strings.Builder
	for i := range keys * each {
		fmt.Fprintf(&lines, "{\"k\":%d}\n", i%keys)
	}
	s.publish(lines.String())
	stuck := pullSeqs(t, s, client.PullRequest{Max: 1}, "1")

	var mu sync.Mutex
	done := map[uint64][]uint64{}
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for r := (client.PullRequest{Lease: client.Duration(time.Hour)}); ; {
				pulled := must(s.Pull(ctx, "s", r))
				if r.Ack = pulled.Receipt; r.Ack == "" && pulled.CaughtUp {
					return
				}
				mu.Lock()
				for _, n := range pulled.Notifications {
					done[n.Seq%keys] = append(done[n.Seq%keys], n.Seq)
				}
				mu.Unlock()
			}
		})
	}
	pool.Wait()
	equal(t, "keys done", len(done), keys-1)
	for _, seqs := range done {
		if len(seqs) != each || !slices.IsSorted(seqs) {
			t.Errorf("a key's jobs came as %v", seqs)
		}
	}
	status := must(s.Get(ctx, "s"))
	equal(t, "acknowledged, backlog, in doubt", [3]uint64{status.Acknowledged, status.Backlog, status.InDoubt}, [3]uint64{0, each, 1})
	must(0, s.Ack(ctx, "s", pullSeqs(t, s, client.PullRequest{Ack: stuck}, "101 201 301 401")))
	equal(t, "acknowledged", must(s.Get(ctx, "s")).Acknowledged, keys*each)
}

func TestAFailureBringsBackOnlyItsKey(t *testing.T) {
	t.Parallel()
	s, ctx := queue(t, client.Policy{OrderBy: "k"}, "abab"), t.Context()
	failure := client.Failure{Subscription: "s", Seq: 1, Error: "no"}
	must(0, s.Ack(ctx, "s", pullSeqs(t, s, client.PullRequest{}, "1 2 3 4"), failure))
	receipt := pullSeqs(t, s, client.PullRequest{}, "1 3")
	s.do("POST /v1/inboxes/s/ack", `{"receipt":"`+receipt+`","failed":[{"subscription":"s","seq":2}]}`).refused(400, "invalid_request")
	s.do("POST /v1/inboxes/s/ack", `{"receipt":"`+receipt+`","failed":[{"subscription":"s","seq":1,"delay":"25h"}]}`).refused(400, "invalid_request")
	failure.Delay = client.Duration(time.Hour)
	must(0, s.Ack(ctx, "s", receipt, failure))
	s.do("GET /v1/subscriptions/s", "").want(200, `"attempts":2`, `"next_attempt"`, `"failing_since"`, `"backlog":2`)
	s.publish(`[{"k":"a"},{"k":"b"}]`)
	pullSeqs(t, s, client.PullRequest{}, "6")
}

func TestAnUnchargedReleaseCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for _, policy := range []client.Policy{{MaxAttempts: 1}, {MaxAttempts: 1, Ordered: client.No}} {
		s, ctx := queue(t, policy, "a"), t.Context()
		must(0, s.ReleaseUncharged(ctx, "s", pullSeqs(t, s, client.PullRequest{}, "1")))
		receipt := pullSeqs(t, s, client.PullRequest{}, "1")
		s.do("POST /v1/inboxes/s/release", `{"receipt":"`+receipt+`","charge":"no"}`).refused(400, "invalid_request")
		s.do("POST /v1/inboxes/s/release", `{"receipt":"`+receipt+`","charge":true}`).want(204)
		equal(t, "dead letters", must(s.Get(ctx, "s")).DeadLetters, 1)
	}
}

func TestOnlyTheMatchThatKillsWorkersBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	for _, policy := range []client.Policy{{MaxAttempts: 1}, {MaxAttempts: 1, OrderBy: "k"}, {MaxAttempts: 1, Ordered: client.No}} {
		s, ctx := queue(t, policy, "aba"), t.Context()
		die := func(want string) {
			must(0, s.Extend(ctx, "s", pullSeqs(t, s, client.PullRequest{}, want), time.Nanosecond))
		}
		die("1 2 3")
		must(0, s.Ack(ctx, "s", pullSeqs(t, s, client.PullRequest{}, "1")))
		die("2")
		must(0, s.Ack(ctx, "s", pullSeqs(t, s, client.PullRequest{}, "3")))
		testkit.Eventually(t, "all to be settled", func() bool { return must(s.Get(ctx, "s")).Acknowledged == 3 })
		equal(t, "dead letters", must(s.Get(ctx, "s")).DeadLetters, 1)
		s.do("GET /v1/subscriptions/s/dead-letters", "").want(200, `"seq":2`, "the lease ran out")
	}
}

func TestAChangeOfOrderIsAChangeOfConsumer(t *testing.T) {
	t.Parallel()
	for continuity, want := range map[string]string{"at-least-once": "1 2 4 5", "at-most-once": "gap(1-2) gap(4-4) 5"} {
		s := queue(t, client.Policy{Ordered: client.No}, "abcde")
		pullSeqs(t, s, client.PullRequest{Max: 2}, "1 2")
		pullSeqs(t, s, client.PullRequest{Max: 1, Ack: pullSeqs(t, s, client.PullRequest{Max: 1}, "3")}, "4")
		const change = `{"policy":{"ordered":true},"wait":"0s","continuity":%q}`
		s.do("PATCH /v1/subscriptions/s", fmt.Sprintf(change, "exactly-once")).refused(409, "continuity_unavailable", "3 of the notifications with seq 1 to 4")
		s.do("PATCH /v1/subscriptions/s", fmt.Sprintf(change, continuity)).want(200)
		receipt := pullSeqs(t, s, client.PullRequest{}, want)
		s.publish(`{"k":"f"}`)
		pullSeqs(t, s, client.PullRequest{}, "")
		pullSeqs(t, s, client.PullRequest{Ack: receipt}, "6")
	}
}

func TestAnOrderThatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	const create = `{"filter":"[user.id,eq,$U]","policy":{%s}}`
	for _, policy := range []string{`"order_by":"a, b"`, `"order_by":"a, eq, 1] [b"`, `"order_by":"$"`, `"order_by":"$V"`, `"order_by":"a","ordered":false`} {
		s.do("POST /v1/subscriptions", fmt.Sprintf(create, policy)).refused(400, "invalid_request", "order_by")
	}
	for _, policy := range []string{`"order_by":"$U"`, `"order_by":"U"`, `"order_by":"user.id"`, `"order_by":"lower(user.'e.mail')"`} {
		s.do("POST /v1/subscriptions", fmt.Sprintf(create, policy)).want(201)
	}
	s.do("POST /v1/subscriptions", `{"name":"s","filter":"[a,eq,$U]","policy":{"order_by":"$U"}}`).want(201)
	s.do("PATCH /v1/subscriptions/s", `{"filter":"[a,eq,$V]"}`).refused(400, "invalid_request", "order_by")
	s.do("PATCH /v1/subscriptions/s", `{"policy":{"ordered":false}}`).want(200, `"ordered":false`)
	s.do("PATCH /v1/subscriptions/s", `{"policy":{"order_by":"a"}}`).want(200, `"order_by":"a"`)
}

func TestDeadLettersNeverCountAsDelivered(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]client.Policy{"ordered": {MaxAttempts: 1}, "unordered": {MaxAttempts: 1, Ordered: client.No}} {
		s, ctx := start(t), t.Context()
		must(s.Create(ctx, client.Definition{Name: name, Filter: "[n, isPresent]", Policy: policy}))
		s.publish(`{"n": 1} {"n": 2} {"n": 3}`)
		settle := func(fails bool) {
			pulled := must(s.Pull(ctx, name, client.PullRequest{Max: 1, Wait: client.Duration(time.Minute)}))
			var failed []client.Failure
			if fails {
				failed = append(failed, client.Failure{Subscription: name, Seq: pulled.Notifications[0].Seq})
			}
			must(0, s.Ack(ctx, name, pulled.Receipt, failed...))
		}
		want := func(when string, delivered uint64, letters int) {
			testkit.Eventually(t, name+" "+when, func() bool { return must(s.Get(ctx, name)).DeadLetters == letters })
			equal(t, name+" "+when, must(s.Get(ctx, name)).Delivered, delivered)
		}
		settle(true)
		settle(false)
		settle(true)
		want("with dead letters", 1, 2)
		s.do("POST /v1/subscriptions/"+name+"/redrive", `{"seqs": [1]}`).want(http.StatusOK)
		want("after a redrive", 1, 1)
		must(s.DiscardDeadLetters(ctx, name))
		want("after a discard", 1, 0)
		settle(false)
		want("after the redriven one", 2, 0)
	}
}
