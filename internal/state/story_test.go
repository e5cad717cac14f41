package state_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// This file is for stories that are too large for the model, or beyond it. They
// append entries directly, and check for themselves.

// alone tells a story on one node, at a level.
func alone(t *testing.T, at level.Level, queueBytes int, story func(w *world, n *node)) {
	t.Helper()
	w := newOldWorld(testkit.Seed(t), queueBytes)
	w.append(&entry.Raise{Level: at})
	if err := w.run(func() { story(w, w.nodes[0]) }); err != nil {
		t.Fatal(err)
	}
}

// subscribe returns the number of the last subscription.
func (w *world) subscribe(owner string, definitions ...subscription.Definition) uint64 {
	must(w.append(&entry.Create{Owner: owner, Definitions: definitions}).Err)
	w.created += uint64(len(definitions))
	return w.created
}

// defineMany gives each subscription an inbox of the same name.
func defineMany(count int, prefix, filter string) (all []subscription.Definition) {
	for i := range count {
		all = append(all, define(fmt.Sprint(prefix, i), filter, fmt.Sprint(prefix, i)))
	}
	return all
}

// store publishes one request. Each publication is format, given its index as operand 1.
func (w *world) store(count int, format string) {
	e := &entry.Publish{}
	for i := range count {
		e.Add(fmt.Appendf(nil, "%[2]s"+format, i, ""), nil)
	}
	first := w.append(e).First
	w.events = slices.AppendSeq(w.events, e.Events(first, w.now))
}

func (w *world) elapse(length time.Duration) {
	w.header.Time += int64(length)
	w.append(&entry.Tick{})
}

func (w *world) trimThrough(position uint64) {
	w.append(&entry.Trim{Position: position, Time: w.events[position-1].Time})
}

func (n *node) view(name string) state.View {
	view, err := n.Lookup(name, "")
	must(err)
	return view
}

// peek returns what one pull would get.
func (n *node) peek(inbox string, limit int) *state.Offer {
	o := n.OfferInbox(inbox, limit, 1<<30, state.Share{})
	n.Withdraw(o)
	n.fill(o.Notifications())
	return o
}

// take claims what one pull would get, and returns the entry that acknowledges it.
func (n *node) take(inbox string, limit int) *entry.Settle {
	o := n.OfferInbox(inbox, limit, 1<<30, state.Share{})
	defer n.Withdraw(o)
	result := n.world.append(&entry.Claim{Inbox: inbox, Lease: time.Hour, Runs: o.Runs, AsOf: o.AsOf})
	if len(o.Runs) == 0 || len(result.Lost) > 0 {
		failf("%s offers %+v, and loses %v", inbox, o.Runs, result.Lost)
	}
	return &entry.Settle{Receipt: result.Time, Inbox: inbox}
}

// refuse fails the next notification of a subscription that allows one attempt,
// and returns the entry that makes it a dead letter.
func (n *node) refuse(inbox string) *entry.Bury {
	refusal := n.take(inbox, 1)
	refusal.Verdict = entry.Refused
	n.world.append(refusal)
	o := n.OfferDeadLetters(1)
	n.Withdraw(o)
	n.fill(o.Notifications())
	return &entry.Bury{Run: o.Runs[0], Letter: &o.Notifications()[0], AsOf: o.AsOf}
}
