package state_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// Every way of computing a pattern's matches must give the same ones. Each is
// checked against the model too, so they cannot agree on a wrong answer.
func TestEveryPathGivesTheSameMatches(t *testing.T) {
	matches := 0
	for first, i := testkit.Seed(t), uint64(0); i < 2*seedCount(); i++ {
		w := newWorld(first+i, roomyQueues, tinyQueues)
		if err := w.run(func() { matches += w.comparePaths() }); err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
	}
	if matches == 0 {
		t.Error("no pattern matched anything")
	}
}

func (w *world) comparePaths() (matches int) {
	live, lagging := w.nodes[0], w.nodes[1]
	w.stream(10)
	d := define("s", w.someComposite(), "a")
	d.Filter.Level = w.filterLevel()
	d.From, d.Until = w.someRange()
	w.create(d)
	start := live.NewCursor(1, d.From, d.Until)
	liveWatch := w.watch(live, d.Filter, d.From, d.Until)

	var snapshots []*snapshot
	for range 6 {
		live.scanAll()
		w.stream(6)
		snapshots = append(snapshots, pick(w, live, lagging).wholeSnapshot())
	}
	w.wait(1000 * beat)

	watched := w.readAll(liveWatch)
	want := describeAll(watched)
	same := func(path string, got []notification.Notification, want []string) {
		if !slices.Equal(describeAll(got), want) {
			failf("%s gives\n%q\nand a live watch\n%q", path, describeAll(got), want)
		}
	}
	same("a later watch", lagging.query(d.Filter, start), want)
	for _, i := range w.rand.Perm(len(watched))[:min(len(watched), 25)] {
		cursor, err := state.ParseCursor(watched[i].Cursor)
		must(err)
		same("a watch resumed after "+describe(&watched[i]), pick(w, live, lagging).query(d.Filter, cursor), describeAll(watched[i+1:]))
	}
	for i, from := range append(snapshots, nil) {
		restarted := &node{world: w, options: state.Options{QueueBytes: roomyQueues}}
		restarted.restart(from)
		restarted.scanAll()
		offer := restarted.OfferInbox("a", 1<<20, 1<<30, state.Share{})
		same(fmt.Sprint("restart ", i), offer.Notifications(), want)
	}
	same("a lagging node", w.drain(lagging, "a"), want)
	return len(want)
}

// stream publishes, with pauses and with scans that are left half done.
func (w *world) stream(requests int) {
	for range requests {
		w.header.Time += w.beats(0, 3)
		if w.publishSome(); w.chance(30) {
			w.wait(w.beats(0, 8))
		}
		pick(w, w.nodes...).scan()
	}
}

// query reads all that a watch has so far, outside the model.
func (n *node) query(filter subscription.Filter, cursor state.Cursor) (all []notification.Notification) {
	watch, err := n.OpenWatch(filter, parse(filter), cursor)
	must(err)
	defer n.CloseWatch(watch)
	for {
		n.scanAll()
		batch := n.ReadWatch(watch, 1000, 1<<20)
		if n.fill(batch); len(batch) == 0 && !n.scan() {
			return all
		}
		all = append(all, batch...)
	}
}

func describeAll(batch []notification.Notification) (texts []string) {
	for i := range batch {
		if batch[i].Kind != notification.CaughtUp {
			texts = append(texts, describe(&batch[i]))
		}
	}
	return texts
}

func TestAnEquivalentFilterChangesOnlyTheVersion(t *testing.T) {
	for first, i := testkit.Seed(t), uint64(0); i < seedCount(); i++ {
		w := newWorld(first+i, roomyQueues, tinyQueues)
		err := w.run(func() {
			text := w.someComposite()
			kept, twin := define("kept", text, "a"), define("changing", text, "b")
			kept.Filter.Level, twin.Filter.Level = w.filterLevel(), w.filterLevel()
			changing := w.create(kept, twin)
			for range 10 {
				w.stream(4)
				e := entry.Change{Number: changing.number, Base: changing.version, Spec: changing.spec}
				e.Spec.Filter.Text += " "
				w.change(changing, e)
			}
			w.wait(1000 * beat)
			want, got := w.drain(w.nodes[0], "a"), w.drain(w.nodes[1], "b")
			for i := range got {
				got[i].Version = 1
			}
			if !slices.Equal(describeAll(got), describeAll(want)) {
				failf("with changes\n%q\nand without\n%q", describeAll(got), describeAll(want))
			}
		})
		if err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
	}
}

func TestAThousandSubscriptionsFromEarliestShareOneRead(t *testing.T) {
	const publications = 2000
	tell(t, func(w *world) {
		for i := range publications {
			w.publish(fmt.Sprintf(`{"n":%d}`, i%1000))
		}
		definitions := make([]subscription.Definition, 1000)
		for i := range definitions {
			definitions[i] = define(fmt.Sprint("s", i), fmt.Sprintf("[n,eq,%d]", i), "a")
			definitions[i].From = earliest
		}
		w.create(definitions...)
		for _, n := range w.nodes {
			if n.scanAll(); n.reads > publications || n.Stats().Scanning != 0 || n.Stats().Backlog != publications {
				failf("%d publications are read, which leaves %+v", n.reads, n.Stats())
			}
		}
	})
}

func TestScansThatStartApartMerge(t *testing.T) {
	const publications, subscriptions = 10_000, 20
	w := newWorld(testkit.Seed(t), roomyQueues)
	w.blockEvents = 100
	err := w.run(func() {
		for range publications / 100 {
			w.publish(slices.Repeat([]string{`{"n":1}`}, 100)...)
		}
		n := w.nodes[0]
		for i := range subscriptions {
			d := define(fmt.Sprint("s", i), "[n,eq,1]", "a")
			d.From = earliest
			w.create(d)
			n.scan()
			n.scan()
		}
		if n.scanAll(); n.reads > 3*publications {
			failf("%d subscriptions read %d publications of %d", subscriptions, n.reads, publications)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
