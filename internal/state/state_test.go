package state_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

func expectRefusal(err error, code problem.Code) {
	if !problem.Is(err, code) {
		failf("got %v, want %s", err, code)
	}
}

func TestAMissingRecordIsAnError(t *testing.T) {
	s := state.New(state.Options{})
	for _, c := range []struct {
		writer, counter uint64
		fresh, fails    bool
	}{{7, 1, true, false}, {7, 1, false, false}, {8, 1, true, false}, {7, 3, false, true}, {7, 2, true, false}} {
		if fresh, err := s.BeginRecord(entry.Header{Writer: c.writer, Counter: c.counter}); fresh != c.fresh || (err != nil) != c.fails {
			t.Errorf("%+v: got %t, %v", c, fresh, err)
		}
	}
}

func TestAnIdempotencyKeyLastsItsLifetime(t *testing.T) {
	tell(t, func(w *world) {
		publish := func(digest uint64) state.Result {
			e := &entry.Publish{Key: entry.Key{1, 2}, Digest: digest}
			e.Add([]byte(`{}`), nil)
			e.Add([]byte(`{}`), nil)
			return w.append(e)
		}
		publish(5)
		w.restart(w.nodes[1], w.nodes[0].wholeSnapshot())
		w.header.Time += int64(dedupe.KeyLifetime)
		if r := publish(5); r.Stored || r.First != 1 || r.Last != 2 || r.Err != nil {
			failf("a repeat gives %+v", r)
		}
		w.header.Time += int64(time.Second)
		if r := publish(6); !r.Stored || r.First != 3 {
			failf("a forgotten key gives %+v", r)
		}
		expectRefusal(publish(7).Err, problem.IdempotencyMismatch)
	})
}

func TestACreationIsWholeOrNothing(t *testing.T) {
	tell(t, func(w *world) {
		w.create(define("taken", "[k,eq,a]", "a"))
		err := w.append(&entry.Create{Definitions: []subscription.Definition{define("new", "[k,eq,a]", "a"), define("taken", "[k,eq,a]", "a")}}).Err
		if expectRefusal(err, problem.AlreadyExists); problem.From(err).Item != 2 {
			failf("%v is about item %d", err, problem.From(err).Item)
		}
		w.check()
	})
}

func TestOwnersKeepToTheirOwn(t *testing.T) {
	tell(t, func(w *world) {
		create := func(owner, name, inbox string) error {
			return w.append(&entry.Create{Owner: owner, Definitions: []subscription.Definition{define(name, "[k,eq,a]", inbox)}}).Err
		}
		must(create("ann", "a1", "anns"))
		must(create("ann", "a2", "anns"))
		must(create("bob", "b1", "bobs"))
		n := w.nodes[1]
		n.restart(n.wholeSnapshot())
		expectRefusal(create("bob", "b2", "anns"), problem.Forbidden)
		expectRefusal(w.append(&entry.Change{Number: 3, Base: 1, Owner: "bob", Spec: define("", "[k,eq,a]", "anns").Spec}).Err, problem.Forbidden)
		_, err := n.Lookup("a1", "bob")
		expectRefusal(err, problem.NotFound)

		for _, c := range []struct {
			after, owner, want string
		}{{"", "", "[a1 a2] true"}, {"a1", "", "[a2 b1] false"}, {"", "ann", "[a1 a2] false"}, {"", "bob", "[b1] false"}} {
			page, more := n.List(c.after, 2, c.owner)
			var names []string
			for _, status := range page {
				names = append(names, status.Name)
			}
			if got := fmt.Sprint(names, more); got != c.want {
				failf("%+v: got %s", c, got)
			}
		}
	})
}

func TestResourcesSurviveARestart(t *testing.T) {
	tell(t, func(w *world) {
		kept := entry.Resource{Key: "kept", Value: "2", Owner: "ann", Expires: w.now + beat}
		for _, e := range []entry.Resource{{Key: "kept", Value: "1"}, kept, {Key: "gone", Value: "1"}, {Key: "gone"}} {
			must(w.append(&e).Err)
		}
		n := w.nodes[0]
		if n.restart(n.wholeSnapshot()); *n.Resource("kept") != kept || n.Resource("gone") != nil {
			failf("the resources are %v and %v", n.Resource("kept"), n.Resource("gone"))
		}
	})
}

func TestAnInboxIsInLogOrder(t *testing.T) {
	tell(t, func(w *world) {
		for i := range 40 {
			w.create(define(fmt.Sprint("s", i), fmt.Sprintf("[n,>=,%d]", i%10), "a"))
		}
		w.stream(20)
		var positions []uint64
		for _, n := range w.drain(w.nodes[0], "a") {
			positions = append(positions, n.Position)
		}
		if len(positions) == 0 || !slices.IsSorted(positions) {
			failf("the positions are %d", positions)
		}
	})
}

func TestAnInboxOutlastsManyMembers(t *testing.T) {
	tell(t, func(w *world) {
		w.create(define("stays", "[k,eq,a]", "a"))
		for range 100 {
			l := w.create(define("goes", "[k,eq,b]", "a"))
			w.publish(`{"k":"b"}`)
			w.delete(l)
			if len(w.events) == 20 {
				w.publish(`{"k":"a"}`)
			}
		}
		expect(w.drain(w.nodes[0], "a"), "match 1 @21")
	})
}

func TestAFailedBatchIsTriedOneByOne(t *testing.T) {
	onEachNode(t, func(w *world, n *node) {
		const url = "http://one.test/"
		d := define("s", "[k,eq,a]", url)
		d.Consumer.Webhook.Batch, d.Policy.MaxAttempts = 10, 1
		l := w.create(d)
		w.publishEach(3, `{"k":"a"}`)
		if ready := n.ReadyEndpoints(); !slices.Equal(ready, []string{url}) {
			failf("the ready endpoints are %q", ready)
		}
		try := func(want string, verdict entry.Verdict) {
			h := w.pull(n, url, 1)[0]
			expect(h.notifications, want)
			w.settle(h, entry.Settle{Verdict: verdict, Error: "400"}, nil)
		}
		try("match 1 @1, match 2 @2, match 3 @3", entry.Refused)
		try("match 1 @1", entry.Taken)
		try("match 2 @2", entry.Refused)
		w.claim(w.offerBurials(n)[0], 0)
		try("match 3 @3", entry.Taken)

		letters, _ := n.DeadLetters(l.number, 0, 10, 1<<20)
		if expect(letters, "match 2 @2"); letters[0].Error != "400" || letters[0].Subscription != "s" {
			failf("the dead letter is %+v", letters[0])
		}
		expectRefusal(w.append(&entry.Redrive{Number: l.number, Seqs: []uint64{2, 3}}).Err, problem.NotFound)
		w.trim(3)
		w.redrive(l)
		try("match 4 @2", entry.Taken)
	})
}

func TestAWrongFailureAcknowledgesNothing(t *testing.T) {
	tell(t, func(w *world) {
		w.create(define("s", "[k,eq,a]", "a"))
		w.publishEach(2, `{"k":"a"}`)
		h := w.pull(w.nodes[0], "a", 2)[0]
		for _, failure := range []entry.Failure{{Subscription: "s", Seq: 3}, {Subscription: "t", Seq: 1}} {
			expectRefusal(w.append(&entry.Settle{Receipt: h.receipt, Inbox: "a", Failed: []entry.Failure{failure}}).Err, problem.InvalidRequest)
		}
		must(w.append(&entry.Settle{Receipt: h.receipt, Inbox: "another"}).Err)
		w.check()
	})
}

func TestTheThreeLevelsWithTwoInDoubt(t *testing.T) {
	for level, want := range map[subscription.Level]string{
		subscription.AtLeastOnce: "match 1 @1, match 2 @2, match 3 @3",
		subscription.AtMostOnce:  "gap 1-2 @1-2, match 3 @3",
		subscription.ExactlyOnce: "match 3 @3",
	} {
		onEachNode(t, func(w *world, n *node) {
			l := w.create(define("s", "[k,eq,a]", "old"))
			w.publishEach(3, `{"k":"a"}`)
			h := w.pull(n, "old", 2)[0]
			w.restart(n, nil)
			w.wait(100 * beat)
			move := entry.Change{Number: l.number, Base: 1, Spec: define("s", "[k,eq,a]", "new").Spec, Handover: level}
			if result := w.change(l, move); level == subscription.ExactlyOnce {
				expectRefusal(result.Err, problem.ContinuityUnavailable)
				move.Wait = time.Minute
				w.change(l, move)
				expect(w.pull(n, "old", 10)[0].notifications, "match 1 @1")
				expect(w.drain(n, "new"), "")
			}
			w.settle(h, entry.Settle{}, nil)
			expect(w.drain(n, "old"), "")
			expect(w.drain(n, "new"), want)
		})
	}
}

// The allocator's next size would cost a million subscriptions 16 MB more.
func TestASubscriptionStaysSmall(t *testing.T) {
	if size := state.SubBytes; size > 128 {
		t.Errorf("it takes %d bytes", size)
	}
}
