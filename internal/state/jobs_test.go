package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// subscribeWith makes the subscription s, to all that has a k.
func (w *world) subscribeWith(policy subscription.Policy) uint64 {
	d := define("s", "[k,isPresent]", "s")
	d.From, d.Policy = earliest, policy
	return w.subscribe("", d)
}

func (n *node) learnKeys(name string, webhook bool) (learned bool) {
	lookup := n.LookUpKeys(name, webhook)
	if lookup != nil {
		n.fill(lookup.Notifications())
		lookup.Read()
		n.LearnKeys(lookup)
	}
	return lookup != nil
}

func TestAWorkQueueGoesOnlySoFarAhead(t *testing.T) {
	for _, policy := range []subscription.Policy{{Unordered: true}, {OrderBy: "k"}} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			w.subscribeWith(policy)
			w.store(state.MaxSettledAhead+3, `{"k":%[1]d}`)
			peek := func() *state.Offer {
				for n.scanAll(); n.learnKeys("s", false); {
					continue
				}
				return n.peek("s", 1000)
			}
			peek()
			stuck := n.take("s", 1)
			for len(peek().Runs) > 0 {
				w.append(n.take("s", 1000))
			}
			n.restart(n.wholeSnapshot())
			if view := n.view("s"); view.Backlog != 3 || view.InDoubt != 1 || n.Stats().Backlog != 3 || len(peek().Runs) > 0 {
				failf("with the first stuck, %d are left and %d in doubt", view.Backlog, view.InDoubt)
			}
			w.append(stuck)
			expect(peek().Notifications(), "match 10002 @10002, match 10003 @10003")
		})
	}
}

func TestAPullLeavesWorkForThoseWhoWait(t *testing.T) {
	for name, subscribe := range map[string]func(w *world){
		"by key":    func(w *world) { w.subscribeWith(subscription.Policy{OrderBy: "k"}) },
		"unordered": func(w *world) { w.subscribeWith(subscription.Policy{Unordered: true}) },
		"by subscription": func(w *world) {
			for i := range 8 {
				w.subscribe("", define(fmt.Sprint("s", i), fmt.Sprintf("[k,eq,%d]", i), "s"))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
				subscribe(w)
				for range 3 {
					w.store(8, `{"k":%[1]d}`)
				}
				n.scanAll()
				n.learnKeys("s", false)
				for others := 3; others >= 0; others-- {
					if o := n.OfferInbox("s", 100, 1<<20, state.Share{Others: others}); len(o.Notifications()) != 6 {
						failf("with %d others waiting, a pull gets %s", others, outline(o.Notifications()))
					}
				}
			})
		})
	}
}

func TestACutLeavesAWorkQueueWhatItHasSettled(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, behind *node) {
		ahead := w.addNode(roomyQueues)
		w.store(6, `{"k":%[1]d}`)
		w.subscribeWith(subscription.Policy{OrderBy: "k"})
		ahead.scanAll()
		ahead.learnKeys("s", false)
		released := ahead.take("s", 2)
		w.append(ahead.take("s", 1))
		held := ahead.take("s", 1)
		released.Verdict = entry.Unsent
		w.append(released)
		w.trimThrough(6)
		w.append(behind.PlanCut())
		w.store(1, `{"k":0}`)
		for _, n := range w.nodes {
			n.scanAll()
			n.learnKeys("s", false)
			expect(n.peek("s", 10).Notifications(), "gap 1-2 @1-6, gap 5-5 @1-6")
		}
		w.append(behind.take("s", 10))
		w.append(held)
		for _, n := range w.nodes {
			expect(n.peek("s", 10).Notifications(), "match 6 @7")
		}
	})
}

func TestAFailedMatchComesBackAtOnceAndThenAfterPauses(t *testing.T) {
	for _, policy := range []subscription.Policy{{}, {Unordered: true}} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			w.subscribeWith(policy)
			w.store(1, `{"k":1}`)
			n.scanAll()
			for _, c := range []struct{ delay, pause time.Duration }{
				{0, 0}, {0, 500 * time.Millisecond}, {0, time.Second}, {time.Hour, time.Hour}, {entry.AtOnce, 0}, {0, 8 * time.Second},
			} {
				e := n.take("s", 1)
				e.Failed = []entry.Failure{{Subscription: "s", Seq: 1, Delay: c.delay}}
				if w.append(e); c.pause > 0 {
					if due, _ := n.NextDue(); due != w.now+int64(c.pause) || n.view("s").NextAttempt != due {
						failf("it is due after %s, want %s", time.Duration(due-w.now), c.pause)
					}
					expect(n.peek("s", 1).Notifications(), "")
					w.elapse(c.pause + time.Millisecond)
				}
			}
		})
	}
}

func TestASubscriptionThatKeepsFailingIsPaused(t *testing.T) {
	for _, unordered := range []bool{false, true} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			number := w.subscribeWith(subscription.Policy{Unordered: unordered, PauseAfter: time.Hour})
			w.store(2, `{"k":1}`)
			n.scanAll()
			fail := func(after time.Duration) state.View {
				w.elapse(after)
				e := n.take("s", 1)
				e.Verdict, e.Error = entry.Refused, "no"
				w.append(e)
				return n.view("s")
			}
			fail(0)
			if w.append(n.take("s", 1)); n.view("s").FailingSince != 0 {
				failf("it is failing after a success")
			}
			since := fail(2 * time.Hour).FailingSince
			n.restart(n.wholeSnapshot())
			if view := fail(59 * time.Minute); since == 0 || view.FailingSince != since || view.State != subscription.Active {
				failf("within the hour it is %s, and failing since %d, not %d", view.State, view.FailingSince, since)
			}
			if view := fail(2 * time.Minute); view.State != subscription.Paused || !strings.HasSuffix(view.PauseReason, "1h: no") {
				failf("after the hour it is %s: %s", view.State, view.PauseReason)
			}
			if w.append(&entry.Pause{Number: number}); fail(0).State != subscription.Active {
				failf("it is paused again at its first failure")
			}
		})
	}
}

func TestASettlementCanMakeADeadLetterAtOnce(t *testing.T) {
	for _, policy := range []subscription.Policy{{}, {Unordered: true}} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			number := w.subscribeWith(policy)
			w.store(2, `{"k":1}`)
			n.scanAll()
			e := n.take("s", 1)
			e.Verdict, e.Error, e.Bury = entry.Refused, "hopeless", true
			w.append(e)
			n.restart(n.wholeSnapshot())
			o := n.OfferDeadLetters(1 << 20)
			n.Withdraw(o)
			n.fill(o.Notifications())
			w.append(&entry.Bury{Run: o.Runs[0], Letter: &o.Notifications()[0], AsOf: o.AsOf})
			if letters, _ := n.DeadLetters(number, 0, 10, 1<<20); len(letters) != 1 || letters[0].Error != "hopeless" {
				failf("the dead letters are %+v", letters)
			}
			expect(n.peek("s", 10).Notifications(), "match 2 @2")
		})
	}
}
