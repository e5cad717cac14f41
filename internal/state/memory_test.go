package state_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

func TestAPublicationIsKeptOnce(t *testing.T) {
	const patterns, size = 50, 100_000
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.subscribe("", defineMany(patterns, "s", "{[k,eq,a]} -> {[k,eq,b]}")...)
		text := strings.Repeat("z", size)
		w.store(1, `{"k":"a","text":"`+text+`"}`)
		n.scanAll()
		w.store(1, `{"k":"b"}`)
		for _, when := range []string{"before", "after"} {
			n.scanAll()
			s := n.Stats()
			if s.Holding != patterns || s.Backlog != patterns || s.HoldingBytes/size != 1 || s.QueuedBytes/size != 1 {
				failf("%s a restore the node has %+v", when, s)
			}
			if one, other := n.Queued(1)[0].Events[0], n.Queued(patterns)[0].Events[0]; &one.Data[0] != &other.Data[0] {
				failf("%s a restore two queues have a copy each", when)
			}
			stored := n.wholeSnapshot()
			if copies := bytes.Count(stored.data.Bytes(), []byte(text)); copies != 1 {
				failf("%s a restore a snapshot has %d copies", when, copies)
			}
			n.restart(stored)
		}
	})
}

func TestUnreadSubscriptionsLeaveAReaderItsRoom(t *testing.T) {
	const count, queueBytes = 10_000, 6 << 20
	for name, readOnce := range map[string]bool{"never read": false, "abandoned": true} {
		t.Run(name, func(t *testing.T) {
			alone(t, level.Latest, queueBytes, func(w *world, n *node) {
				unread := defineMany(count, "s", "[n,>=,0]")
				w.subscribe("", append(unread, define("reader", "[k,eq,a]", "reader"))...)
				for i := 0; readOnce && i < count; i++ {
					n.peek(unread[i].Name, 1)
				}
				w.store(100, `{"n":1}`)
				n.scanAll()
				if queued := n.Stats().QueuedBytes; queued > queueBytes || readOnce != (queued > queueBytes*3/4) {
					failf("the unread queues take %d bytes of %d", queued, queueBytes)
				}
				w.elapse(5 * time.Second)
				n.peek("reader", 1)
				w.store(count, `{"n":1,"k":"a"}`)
				n.scanAll()
				if got := len(n.peek("reader", count).Notifications()); got != count {
					failf("the reader gets %d in a pull", got)
				}
			})
		})
	}
}

func TestARewoundQueueGivesTheSameMatches(t *testing.T) {
	alone(t, level.Latest, 16<<10, func(w *world, n *node) {
		n.watched = true
		unread := defineMany(50, "s", "[k,eq,a]")
		w.create(append(unread, define("reader", "[k,eq,b]", "reader"))...)
		for _, d := range unread {
			w.drain(n, d.Name)
		}
		for range 30 {
			w.publish(`{"k":"a"}`)
		}
		before := n.Stats().Backlog
		w.wait(10 * beat)
		w.drain(n, "reader")
		for range 10 {
			w.publish(`{"k":"b"}`)
		}
		if n.scanAll(); n.Stats().Backlog >= before {
			failf("the backlog was %d, and is %d", before, n.Stats().Backlog)
		}
		w.restart(n, n.wholeSnapshot())
		for _, d := range unread {
			if got := w.drain(n, d.Name); len(got) != 30 {
				failf("%s gets %s", d.Name, outline(got))
			}
		}
	})
}

func TestAWatchThatHoldsTooMuchEndsWithAnError(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.firstAllowance, n.options.HoldingBytes = 1000, 20_000
		n.restart(nil)
		filter := subscription.Filter{Text: "{[k,eq,a]} -> {[k,eq,b]}"}
		watch, err := n.OpenWatch(filter, parse(filter), n.NewCursor(1, subscription.Bound{}, subscription.Bound{}))
		must(err)
		w.store(1, `{"k":"a"}`)
		w.store(1, `{"k":"b"}`)
		w.store(1000, `{"k":"a"}`)
		for n.allowDue {
			if held := n.Stats().HoldingBytes; held > n.options.HoldingBytes {
				failf("the watch holds %d bytes", held)
			}
			if n.allowDue = false; n.PlanAllowances() != nil {
				failf("a watch needs an entry")
			}
			n.scanAll()
		}
		expectRefusal(watch.Err(), problem.TooLarge)
		expect(n.ReadWatch(watch, 10, 1<<20), "caught-up, match 1 @2")
		n.CloseWatch(watch)
		n.checkEmpty()
	})
}

func TestPassingOverHistoryDoesNotMoveTheGapsOfALowerLimit(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, live *node) {
		w.store(1, `{"k":"c"}`)
		d := define("s", "{[k,eq,a]} -> {[k,eq,b]}", "s")
		d.From = earliest
		number := w.subscribe("", d)
		live.scanAll()
		w.store(5, `{"k":"a"}`)
		d.Policy.MaxHolding = 600
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: d.Spec}).Err)
		for range 20 { // the second gap falls due among these
			w.elapse(time.Second)
			w.store(1, `{"k":"c"}`)
		}
		want := live.Queued(number)
		expect(want, "gap 1-1 @2-2, gap 2-2 @3-4")
		for range 20 { // each node passes over other stretches
			late := w.addNode(roomyQueues)
			if late.scanAll(); !reflect.DeepEqual(late.Queued(number), want) {
				failf("a replay gives %+v, and the live path %+v", late.Queued(number), want)
			}
		}
	})
}
