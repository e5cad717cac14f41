package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

func TestWhereDeadLettersGiveWay(t *testing.T) {
	for at, want := range map[level.Level]string{
		level.First:  "ann1 3+0 ann2 2+0 bob1 4+0 cat1 0+1",
		level.Latest: "ann1 2+1 ann2 2+0 bob1 4+0 cat1 1+0",
	} {
		alone(t, at, roomyQueues, func(w *world, n *node) {
			n.watched = true
			names := []string{"ann1", "ann2", "bob1", "cat1"}
			for _, name := range names {
				d := define(name, "[k,eq,a]", name)
				d.Policy.MaxAttempts = 1
				w.subscribe(name[:3], d)
			}
			w.store(4, `{"k":"a"}`)
			for i, count := range []int{3, 2, 4} {
				for range count {
					w.append(n.refuse(names[i]))
				}
			}
			// The first level stores no budget, so this entry goes round the journal.
			last := n.refuse("cat1")
			last.BudgetBytes = n.Stats().DeadLetterBytes
			n.watchingSnapshot(func() { n.Apply(w.header, last) })
			var got []string
			for _, name := range names {
				got = append(got, fmt.Sprintf("%s %d+%d", name, n.view(name).DeadLetters, n.view(name).DeadLettersDropped))
			}
			if strings.Join(got, " ") != want {
				failf("at level %d the letters kept and dropped are %s", at, got)
			}
		})
	}
}

func TestAWaitingChangeChecksTheInboxWhenItCompletes(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		number := w.subscribe("ann", define("anns", "[k,eq,a]", "old"))
		w.store(1, `{"k":"a"}`)
		acknowledgement := n.take("old", 1)
		if result := w.append(&entry.Change{
			Number: number, Base: 1, Owner: "ann", Spec: define("", "[k,eq,a]", "new").Spec, Handover: subscription.ExactlyOnce, Wait: time.Hour,
		}); !result.Waiting {
			failf("the change gives %+v", result)
		}
		w.subscribe("bob", define("bobs", "[k,eq,a]", "new"))
		n.restart(n.wholeSnapshot())
		if w.append(acknowledgement); len(n.resolutions) != 1 || n.view("anns").Consumer.Inbox != "old" {
			failf("the change ends with %+v, and leaves %+v", n.resolutions, n.view("anns"))
		}
		expectRefusal(n.resolutions[0].Err, problem.Forbidden)
		must(n.CheckInbox("new", "bob"))
	})
}

func TestAClaimThatDisagreesWithTheReplayStopsTheState(t *testing.T) {
	for _, lagging := range []bool{false, true} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			w.store(3, `{"k":"a"}`)
			d := define("s", "[k,eq,a]", "s")
			d.From = earliest
			run := entry.Run{Number: w.subscribe("", d), First: 1, Last: 2, Position: 3, Exact: true}
			if !lagging {
				n.scanAll()
			}
			n.Apply(w.header, &entry.Claim{Inbox: "s", Lease: time.Hour, Runs: []entry.Run{run}, AsOf: w.now})
			if lagging {
				must(n.Err())
				step := n.PlanScan(state.OrdinaryLane)
				step.Prepare()
				step.Run(w.events)
				n.FinishScan(step, 0)
			}
			if err := n.Err(); err == nil || !strings.Contains(err.Error(), "seq 2 for a match at position 3, and this replay puts it at 2") {
				failf("lagging: %t; the state's error is %v", lagging, err)
			}
		})
	}
}

func TestPartOfAClaimCanBeAcknowledged(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		part, none := define("part", "[k,eq,a]", "a"), define("none", "[k,eq,a]", "a")
		part.Policy.MaxAttempts, none.Policy.MaxAttempts = 1, 1
		w.subscribe("", part, none)
		w.store(3, `{"k":"a"}`)
		e := n.take("a", 6)
		e.Only = []entry.Part{{Subscription: "part", Through: 2}}
		must(w.append(e).Err)
		for name, want := range map[string]uint64{"part": 2, "none": 0} {
			if v := n.view(name); v.Acknowledged != want || v.Attempts != 0 || v.InDoubt != 0 {
				failf("%s is %+v", name, v)
			}
		}
		expect(n.peek("a", 6).Notifications(), "match 1 @1, match 2 @2, match 3 @3, match 3 @3")
	})
}

func TestACursorKeepsItsLevel(t *testing.T) {
	alone(t, level.First, roomyQueues, func(w *world, n *node) {
		w.store(2, `{"k":"a"}`)
		old := n.NewCursor(1, earliest, subscription.Bound{})
		w.append(&entry.Raise{Level: level.Latest})
		// That of the first level is stored as none, as the old release's cursors are.
		for want, cursor := range map[level.Level]state.Cursor{0: old, level.Latest: n.NewCursor(1, earliest, subscription.Bound{})} {
			for range 2 {
				var err error
				cursor, err = state.ParseCursor(n.query(subscription.Filter{Text: "[k,eq,a]"}, cursor)[0].Cursor)
				if must(err); cursor.Level() != want {
					failf("a cursor of level %d leads to one of level %d", want, cursor.Level())
				}
			}
		}
	})
}
