package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// expect compares notifications with an outline such as "gap 1-3, match 4 @9, end 5".
func expect(batch []notification.Notification, want string) {
	if got := outline(batch); got != want {
		failf("got %q, want %q", got, want)
	}
}

func outline(batch []notification.Notification) string {
	var parts []string
	for _, n := range batch {
		switch n.Kind {
		case notification.Match:
			parts = append(parts, fmt.Sprintf("match %d @%d", n.Seq, n.Position))
		case notification.Gap:
			parts = append(parts, fmt.Sprintf("gap %d-%d @%d-%d", n.FirstSeq, n.Seq, n.FirstPosition, n.LastPosition))
		case notification.End:
			parts = append(parts, fmt.Sprint("end ", n.Seq))
		default:
			parts = append(parts, string(n.Kind))
		}
	}
	return strings.Join(parts, ", ")
}

func (w *world) publishEach(count int, data string) {
	for range count {
		w.header.Time += beat
		w.publish(data)
	}
}

// onEachNode tells a story twice: delivered by a live node, and by a lagging one.
func onEachNode(t *testing.T, story func(w *world, n *node)) {
	t.Helper()
	tell(t, func(w *world) { story(w, w.nodes[0]) })
	tell(t, func(w *world) { story(w, w.nodes[1]) })
}

func TestTrimsGiveOneGapToWhoeverLostSomething(t *testing.T) {
	onEachNode(t, func(w *world, n *node) {
		w.create(define("behind", "[k,eq,a]", "behind"), define("idle", "[k,eq,b]", "idle"), define("prompt", "[k,eq,a]", "prompt"),
			define("waiting", "{[k,eq,a]} -> {[k,eq,b]}", "waiting"))
		w.publishEach(30, `{"k":"a"}`)
		w.drain(n, "prompt")
		w.trim(10)
		w.trim(29)
		w.restart(n, n.wholeSnapshot())
		w.publish(`{"k":"b"}`)
		expect(w.drain(n, "behind"), "gap 1-29 @1-29, match 30 @30")
		expect(w.drain(n, "idle"), "match 1 @31")
		expect(w.drain(n, "prompt"), "")
		expect(w.drain(n, "waiting"), "match 1 @31")
	})
}

func TestAFeedThatLagsWithNothingToLoseGetsNoGap(t *testing.T) {
	onEachNode(t, func(w *world, n *node) {
		w.publishEach(5, `{"k":"a"}`)
		d := define("idle", "[k,eq,b]", "idle")
		d.From = earliest
		w.create(d)
		w.trim(5)
		if _, settled := n.Trimmed(); settled {
			failf("history may go, though a feed has yet to read it")
		}
		expect(w.drain(n, "idle"), "")
		if _, settled := n.Trimmed(); !settled {
			failf("history may not go, though every feed has passed it")
		}
	})
}

func TestAPatternThatStoppedWithinTheLastTrimmedPublicationGetsOneGap(t *testing.T) {
	alone(t, level.Latest, tinyQueues, func(w *world, n *node) {
		w.subscribe("", define("s", "{[k,eq,a]} -> {[k,eq,b]} by ts late 1s", "s"))
		w.store(50, fmt.Sprintf(`{"k":"a","ts":%d}`, 1_700_000_000_000))
		w.store(50, fmt.Sprintf(`{"k":"b","ts":%d}`, 1_700_000_000_001))
		n.scanAll()
		w.store(1, fmt.Sprintf(`{"k":"a","ts":%d}`, 1_700_000_005_000)) // which lets all the others be matched
		w.trimThrough(101)
		for range 2 {
			expect(n.peek("s", 10).Notifications(), "")
			n.restart(n.wholeSnapshot())
		}
		n.peek("s", 10)
		n.scanAll()
		expect(n.peek("s", 10).Notifications(), "gap 1-2500 @101-101")
	})
}

func TestARangeThatStartsTooEarlyStartsWithAGap(t *testing.T) {
	onEachNode(t, func(w *world, n *node) {
		w.publishEach(4, `{"k":"a"}`)
		w.trim(3)
		at := func(kind subscription.BoundKind, value int64) subscription.Bound {
			return subscription.Bound{Kind: kind, Value: value}
		}
		for from, want := range map[subscription.Bound]string{
			earliest:                                   "match 1 @4",
			at(subscription.AtPosition, 4):             "match 1 @4",
			at(subscription.AtPosition, 2):             "gap 1-1 @2-3, match 2 @4",
			at(subscription.AtTime, w.trimmed.Time+1):  "match 1 @4",
			at(subscription.AtTime, w.trimmed.Time):    "gap 1-1 @1-3, match 2 @4",
			at(subscription.Relative, -1_000_000*beat): "gap 1-1 @1-3, match 2 @4",
		} {
			d := define("s", "[k,eq,a]", "a")
			d.From = from
			l := w.create(d)
			expect(w.drain(n, "a"), want)
			w.delete(l)
			expect(n.query(d.Filter, n.NewCursor(1, from, subscription.Bound{})), want+", caught-up")
		}
	})
}

func TestAnOpeningGapJoinsThatOfALaterTrim(t *testing.T) {
	onEachNode(t, func(w *world, n *node) {
		w.publishEach(6, `{"k":"a"}`)
		w.trim(2)
		d := define("s", "[k,eq,a]", "a")
		d.From = subscription.Bound{Kind: subscription.AtPosition, Value: 1}
		w.create(d)
		n.scanAll()
		w.trim(5)
		expect(w.drain(n, "a"), "gap 1-4 @1-5, match 5 @6")
	})
}

func TestAWatchResumesAcrossATrim(t *testing.T) {
	for _, c := range []struct{ filter, all, afterFirst, afterGap string }{
		{
			"[k,eq,a]",
			"caught-up, match 1 @1, gap 2-3 @2-3, match 4 @5, match 5 @6",
			"gap 2-2 @2-4, match 3 @5, match 4 @6, caught-up", "match 4 @5, match 5 @6, caught-up",
		},
		{
			// What a pattern held can no longer be computed, and the gap says so.
			"[k,eq,a] once",
			"caught-up, match 1 @1, gap 2-3 @2-3, match 4 @5, match 5 @6",
			"gap 2-2 @1-4, match 3 @5, match 4 @6, caught-up", "gap 4-4 @1-4, match 5 @5, match 6 @6, caught-up",
		},
	} {
		onEachNode(t, func(w *world, n *node) {
			filter := subscription.Filter{Text: c.filter}
			r := w.watch(n, filter, subscription.Bound{}, subscription.Bound{})
			w.publishEach(1, `{"k":"a"}`)
			first := w.readAll(r)
			w.publishEach(2, `{"k":"a"}`)
			w.publishEach(1, `{"k":"b"}`)
			w.publishEach(2, `{"k":"a"}`)
			w.trim(4)
			all := slices.Concat(first, w.readAll(r))
			expect(all, c.all)
			for i, want := range map[int]string{1: c.afterFirst, 2: c.afterGap} {
				cursor, err := state.ParseCursor(all[i].Cursor)
				must(err)
				expect(n.query(filter, cursor), want)
			}
		})
	}
}
