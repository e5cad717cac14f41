package state_test

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

var seeds = flag.Uint64("seeds", 0, "how many seeds each simulation tries; 0 is 30, or 5 with -short")

func seedCount() uint64 {
	if testing.Short() {
		return cmp.Or(*seeds, 5)
	}
	return cmp.Or(*seeds, 30)
}

// simulate plays on three nodes, of which two have too little memory or time to
// keep their feeds live, and then has everything delivered. The journal's level
// rises on the way.
func simulate(seed uint64, tamper map[subscription.Level]subscription.Level) (seen map[string]int, err error) {
	w := newOldWorld(seed, roomyQueues, tinyQueues, 16<<10)
	w.nodes[2].recordWork, w.nodes[2].keepsNoPatterns = 20_000, seed%2 == 0
	w.nodes[2].options.ScannerBytes = int(seed % 3 * 2000)
	w.nodes[2].restart(nil)
	w.tamper, w.nodes[seed%3].watched = tamper, tamper == nil
	return w.seen, w.run(func() {
		before := pick(w, 0, 0, 100, 300, 600)
		if w.play(before); before < 600 && w.chance(25) {
			w.append(&entry.Raise{Level: level.Isolation})
			w.check()
			w.play(100)
			before += 100
		}
		w.append(&entry.Raise{Level: level.Latest})
		w.check()
		w.play(600 - before)
		w.finish()
	})
}

func (w *world) play(count int) {
	var moves []func()
	for _, m := range w.moves() {
		// Making some moves rare lets backlogs, lag and doubt build up.
		moves = append(moves, slices.Repeat([]func(){m.play}, m.weight*pick(w, 0, 1, 1, 1, 2, 2)+m.weight/8)...)
	}
	for range count {
		if w.chance(30) {
			w.header.Time += w.beats(-1, 3)
		}
		if len(w.ledgers) < 3 {
			w.create(w.someDefinition())
		}
		pick(w, moves...)()
	}
}

type move struct {
	weight int
	play   func()
}

func (w *world) moves() []move {
	someNode := func() *node { return pick(w, w.nodes...) }
	someLedger := func() *ledger { return pick(w, w.ledgers...) }
	return []move{
		{16, w.publishSome},
		{3, func() { w.wait(w.beats(0, 6)) }},
		{1, w.repeatRecord},
		{2, w.createOrDelete},
		{8, func() { w.changeSomething(someLedger()) }},
		{2, func() { w.pause(someLedger(), w.chance(30)) }},
		{2, func() { w.redriveSome(someLedger()) }},
		{24, func() { w.offerSome(someNode()) }},
		{8, w.claimSome},
		{16, w.settleSome},
		{24, func() { someNode().scan() }},
		{2, func() { someNode().scanAll() }},
		{1, w.trimSome},
		{12, func() { w.snapshotSome(someNode()) }},
		{1, func() {
			n := someNode()
			w.restart(n, pick(w, nil, n.lastWritten, n.lastWritten, someNode().lastWritten))
		}},
		{8, func() { w.watchSome(someNode()) }},
	}
}

func (w *world) repeatRecord() {
	w.journal = append(w.journal, pick(w, w.journal...))
	for _, n := range w.nodes {
		n.applyNext()
	}
	w.check()
}

// snapshotSome sometimes lets a scan run ahead of the snapshot, and often
// restarts from one that is complete.
func (w *world) snapshotSome(n *node) {
	if n.watched && w.chance(75) { // it writes all the pieces at once
		return
	}
	if n.writing != nil && w.chance(20) {
		n.scanAll()
	}
	if n.writeSnapshot(); n.writing == nil && w.chance(30) {
		w.restart(n, n.lastWritten)
	}
}

func (w *world) createOrDelete() {
	if len(w.ledgers) > w.rand.IntN(12) {
		w.delete(pick(w, w.ledgers...))
	}
	w.create(w.someDefinition())
}

func (w *world) changeSomething(l *ledger) {
	e := entry.Change{
		Number: l.number, Base: l.version, Spec: l.spec,
		Handover: pick(w, subscription.Levels()...), Wait: time.Duration(pick(w, 0, w.beats(1, 20), w.beats(1, 20))),
	}
	if w.chance(3) {
		e.Base--
	}
	if w.chance(50) {
		e.Spec.Consumer = w.someConsumer()
	}
	if w.chance(25) {
		e.Spec.Policy = w.somePolicy()
	}
	if w.chance(30) {
		e.Spec.Filter = w.someFilter()
		// Only at most once may a filter start empty, and some must.
		e.Fresh = w.chance(15) || mustStartEmpty(l.spec.Filter, e.Spec.Filter)
	}
	w.change(l, e)
}

func (w *world) redriveSome(l *ledger) {
	if len(l.letters) > 0 && w.chance(50) {
		w.redrive(l, pick(w, l.letters...).Seq)
	} else {
		w.redrive(l)
	}
}

// offerSome mostly claims at once. An offer that waits races with all else.
func (w *world) offerSome(n *node) {
	made := w.offerBurials(n)
	made = append(made, w.offer(n, pick(w, addresses...), pick(w, 1, 2, 5, 50), pick(w, 1, 1<<20, 1<<20))...)
	for _, o := range made {
		if w.chance(85) {
			w.claim(o, w.beats(1, 12))
		}
	}
}

func (w *world) claimSome() {
	switch {
	case len(w.offers) == 0:
	case w.chance(10):
		w.withdraw(pick(w, w.offers...))
	default:
		w.claim(pick(w, w.offers...), w.beats(1, 12))
	}
}

func (w *world) settleSome() {
	w.handouts = slices.DeleteFunc(w.handouts, func(h *handout) bool { return h.over && w.chance(80) || h.lapsed && w.chance(10) })
	if len(w.handouts) == 0 {
		return
	}
	switch h := pick(w, w.handouts...); {
	case w.chance(60):
		w.settle(h, entry.Settle{}, nil)
	case h.sender != "":
		w.settle(h, entry.Settle{
			Verdict: pick(w, entry.Refused, entry.InDoubt, entry.Unsent), Error: "no",
			RetryAfter: time.Duration(w.beats(0, 4)), Pause: w.chance(10),
		}, nil)
	case w.chance(20):
		w.extend(h, w.beats(1, 12))
	case w.chance(50):
		w.settle(h, entry.Settle{Verdict: entry.Refused}, nil)
	default:
		failed := pick(w, h.notifications...)
		w.settle(h, entry.Settle{}, &failed)
	}
}

func (w *world) trimSome() {
	if head := uint64(len(w.events)); head > w.trimmed.Position {
		w.trim(w.between(w.trimmed.Position+1, head))
	}
}

func (w *world) watchSome(n *node) {
	if len(w.readers) < 2 {
		from, until := w.someRange()
		w.watch(n, w.someFilter(), from, until)
		return
	}
	switch r := pick(w, w.readers...); {
	case w.chance(5):
		w.closeWatch(r)
	case w.chance(20):
		r.node.CloseWatch(r.watch)
		w.reconnect(r, n)
	default:
		w.read(r, pick(w, 1, 3, 50))
	}
}

// finish has one node deliver all that is owed, and then checks that no node
// keeps anything for what has been deleted.
func (w *world) finish() {
	for len(w.offers) > 0 {
		w.withdraw(w.offers[0])
	}
	for _, l := range slices.Clone(w.ledgers) {
		w.pause(l, false)
	}
	w.wait(100 * beat)
	w.wait(1000 * beat)
	for n, busy := pick(w, w.nodes...), true; busy; {
		n.scanAll()
		burials := w.offerBurials(n)
		for _, o := range burials {
			w.claim(o, 0)
		}
		busy = len(burials) > 0
		for _, to := range addresses {
			busy = len(w.drain(n, to)) > 0 || busy
		}
		n.scanAll()
		busy = busy || n.buryDue
	}
	for len(w.readers) > 0 {
		w.readAll(w.readers[0])
		w.closeWatch(w.readers[0])
	}
	for len(w.ledgers) > 0 {
		if l := w.ledgers[0]; l.acked != uint64(len(l.owed)) {
			failf("%s never got %s", l.name, describe(&l.owed[l.acked].Notification))
		}
		w.delete(w.ledgers[0])
	}
	for _, n := range w.nodes {
		n.checkEmpty()
	}
}

func (n *node) checkEmpty() {
	n.scanAll()
	s := n.Stats()
	gauges := state.Stats{
		Subscriptions: s.Subscriptions, Watches: s.Watches, Scanning: s.Scanning, Backlog: s.Backlog,
		QueuedBytes: s.QueuedBytes, DeadLetters: s.DeadLetters, DeadLetterBytes: s.DeadLetterBytes, Holding: s.Holding,
		HoldingBytes: s.HoldingBytes,
	}
	_, settled := n.Trimmed()
	if _, due := n.NextDue(); due || !settled || gauges != (state.Stats{}) {
		failf("an empty node has %+v; a deadline: %t; has settled its trim: %t", gauges, due, settled)
	}
}

func TestSimulationKeepsEveryGuarantee(t *testing.T) {
	total := map[string]int{}
	for first, i := testkit.Seed(t), uint64(0); i < seedCount(); i++ {
		seen, err := simulate(first+i, nil)
		if err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
		for what, count := range seen {
			total[what] += count
		}
	}
	t.Log(total)
	for _, what := range []string{
		string(notification.Match), string(notification.Gap), string(notification.End), "dead letter", "redrive",
		"at-least-once in doubt", "at-most-once in doubt", "refusal", "waited", "lost race", "void receipt",
		"late acknowledgement", "resumed watch",
	} {
		if total[what] == 0 && seedCount() >= 20 {
			t.Errorf("the simulation never reached: %s", what)
		}
	}
}

func TestSimulationNoticesABrokenHandover(t *testing.T) { wantBrokenHandoversNoticed(t, simulate) }

// wantBrokenHandoversNoticed has a simulation's changes made at another level than they ask for.
func wantBrokenHandoversNoticed(t *testing.T, simulate func(uint64, map[subscription.Level]subscription.Level) (map[string]int, error)) {
	for _, c := range []struct {
		asked, given subscription.Level
		want         string
	}{
		{subscription.ExactlyOnce, subscription.AtLeastOnce, "duplicate:"},
		{subscription.ExactlyOnce, subscription.AtMostOnce, "loss:"},
		{subscription.AtMostOnce, subscription.AtLeastOnce, "duplicate:"},
		{subscription.AtLeastOnce, subscription.AtMostOnce, "loss:"},
	} {
		t.Run(c.given.String()+" for "+c.asked.String(), func(t *testing.T) {
			for first, i := testkit.Seed(t), uint64(0); i < 100; i++ {
				_, err := simulate(first+i, map[subscription.Level]subscription.Level{c.asked: c.given})
				if err != nil && strings.HasPrefix(err.Error(), c.want) {
					return
				}
			}
			t.Errorf("no run failed with %q", c.want)
		})
	}
}
