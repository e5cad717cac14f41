package state_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

func TestAnUnreadFeedPassesATrimThatCannotCutIt(t *testing.T) {
	alone(t, level.First, tinyQueues, func(w *world, n *node) {
		w.subscribe("", define("s", "[k,eq,a]", "s"))
		w.store(100, `{"k":"a"}`)
		w.trimThrough(100)
		n.scanAll()
		if _, settled := n.Trimmed(); !settled {
			failf("retention waits for a reader")
		}
		expect(n.Queued(1), "gap 1-100 @1-100")
	})
}

func TestACutDoesNotRepeatARedrive(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, behind *node) {
		ahead := w.addNode(roomyQueues)
		w.store(1, `{"k":"a"}`)
		d := define("s", "[k,eq,a]", "s")
		d.From, d.Policy.MaxAttempts = earliest, 1
		number := w.subscribe("", d)
		ahead.scanAll()
		w.append(ahead.refuse("s"))
		w.store(2, `{"k":"b"}`)
		w.append(&entry.Redrive{Number: number})
		w.append(ahead.take("s", 1))
		w.trimThrough(1)
		w.append(behind.PlanCut())
		w.store(1, `{"k":"a"}`)
		for _, n := range w.nodes {
			n.scanAll()
			expect(n.Queued(number), "gap 3-3 @1-3, match 4 @4")
		}
	})
}

func TestARangeThatACutPassesEndsAtTheCut(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.store(3, `{"k":"a"}`)
		d := define("s", "[k,eq,a]", "s")
		d.From, d.Until = earliest, subscription.Bound{Kind: subscription.AtPosition, Value: 2}
		number := w.subscribe("", d)
		w.trimThrough(3)
		w.append(n.PlanCut())
		w.store(2, `{"k":"a"}`)
		w.append(n.take("s", 1))
		n.scanAll()
		if got := n.Queued(number); outline(got) != "end 2" || got[0].Position != 3 || got[0].Time != w.events[2].Time {
			failf("after the gap comes %+v", got)
		}
	})
}

func TestAnEndedFeedWithAFullQueuePassesATrim(t *testing.T) {
	alone(t, level.Latest, tinyQueues, func(w *world, n *node) {
		w.store(1, `{"k":"b"}`)
		w.store(1, `{"k":"b"}`)
		d := define("s", "[k,eq,a]", "s")
		d.From, d.Until = earliest, subscription.Bound{Kind: subscription.AtPosition, Value: 1}
		number := w.subscribe("", d)
		// A change that comes during its last step keeps it lagging after its end.
		step := n.PlanScan(state.OrdinaryLane)
		n.runStep(step)
		w.append(&entry.Change{Number: number, Base: 1, Spec: d.Spec})
		n.FinishScan(step, 0)
		n.restart(n.wholeSnapshot())
		w.trimThrough(2)
		n.peek("s", 1)
		n.scanAll()
		expect(n.Queued(number), "end 1")
	})
}

func TestACutDoesNotReviveWhatEndedBeforeAChange(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.store(1, `{"k":"a"}`)
		w.elapse(time.Minute)
		d := define("s", "[k,eq,a][_end_time,eq,-2s]", "s")
		d.From = earliest
		number := w.subscribe("", d)
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: define("s", "[k,eq,a]", "s").Spec, Fresh: true}).Err)
		w.store(1, `{"k":"a"}`)
		w.trimThrough(2)
		w.append(n.PlanCut())
		w.store(1, `{"k":"a"}`)
		w.append(n.take("s", 1))
		n.scanAll()
		expect(n.Queued(number), "end 2")
	})
}

func TestACutsGapCoversWhatTheClockWouldHaveCompleted(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.blockEvents = 1
		w.store(1, `{"k":"a"}`)
		w.elapse(time.Minute)
		w.store(1, `{"k":"c"}`)
		d := define("s", "{[k,eq,a]} -> !{[k,eq,b]} within 1s", "s")
		d.From = earliest
		number := w.subscribe("", d)
		n.scanLane(state.OrdinaryLane)
		n.finishSteps()
		w.trimThrough(2)
		w.append(n.PlanCut())
		expect(n.Queued(number), "gap 1-1 @1-2")
	})
}

func TestACutDoesNotReviveWhatHasEndedAndMetAChange(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.store(1, `{"k":"b"}`)
		w.elapse(time.Minute)
		d, next := define("s", "[k,eq,a][_end_time,eq,-2s]", "s"), define("s", "[k,eq,b]", "s").Spec
		d.From = earliest
		number := w.subscribe("", d)
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: next}).Err)
		// A change that comes during its last step keeps it lagging after its end.
		step := n.PlanScan(state.OrdinaryLane)
		n.runStep(step)
		must(w.append(&entry.Change{Number: number, Base: 2, Spec: next}).Err)
		n.FinishScan(step, 0)
		for range 2 { // the second cut comes before it has met the marks of the first
			w.store(1, `{"k":"b"}`)
			w.trimThrough(n.Position())
			w.append(n.PlanCut())
		}
		w.store(1, `{"k":"b"}`)
		w.append(n.take("s", 1))
		n.scanAll()
		expect(n.Queued(number), "end 2")
	})
}
