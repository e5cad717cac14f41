package state_test

import (
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

func TestALaggingFeedKeepsItsPlacesInTheLiveIndex(t *testing.T) {
	alone(t, level.Latest, 1<<10, func(w *world, n *node) {
		want := func(when string, terms, lagging int) {
			if n.scanAll(); n.Terms() != terms || n.Usage().Lagging != lagging {
				failf("%s the index has %d filters, and %d feeds lag", when, n.Terms(), n.Usage().Lagging)
			}
		}
		w.subscribe("", define("deleted", "[k,eq,a]", "deleted"))
		number := w.subscribe("", define("s", "[k,eq,a]", "s"))
		w.store(100, `{"k":"a"}`)
		want("with full queues", 2, 2)
		for version, filter := range []string{"[k,eq,b]", "[k,eq,c]"} {
			must(w.append(&entry.Change{Number: number, Base: uint32(version + 1), Spec: define("s", filter, "s").Spec}).Err)
		}
		want("after two changes", 4, 2)
		n.restart(n.wholeSnapshot())
		want("after a restart", 4, 2)
		must(w.append(&entry.Delete{Number: number - 1}).Err)
		want("after a deletion", 3, 1)

		n.options.QueueBytes = roomyQueues
		n.restart(n.wholeSnapshot())
		want("once it has caught up", 1, 0)
		if w.store(1, `{"k":"c"}`); n.view("s").Backlog != 101 {
			failf("in the end it is %+v", n.view("s"))
		}
	})
}

func TestFeedsThatFindNoRoomInAScannerTakeTurns(t *testing.T) {
	const count, publications = 200, 600
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.blockEvents, n.options.ScannerBytes = 2, 20<<10
		n.restart(nil)
		w.store(publications, `{"n":%[1]d}`)
		all := defineMany(count, "s", "[n,>=,0]")
		for i := range all {
			all[i].From = earliest
		}
		w.subscribe("", all...)
		lastHasBegun := false
		n.scanEvery(func() {
			if lastHasBegun = lastHasBegun || n.view(all[count-1].Name).Backlog > 0; !lastHasBegun && n.Stats().Scanning < count {
				failf("one has read everything before the last has begun")
			}
			if parsed := n.ParsedText() / len("[n,>=,0]"); lastHasBegun && parsed > count/4 {
				failf("%d are in the scanner at once", parsed)
			}
		})
		if s := n.Stats(); s.Scanning != 0 || s.Backlog != publications*count {
			failf("in the end the node has %+v", s)
		}
	})
}
