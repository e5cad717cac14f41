package simulation

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/testkit"
)

// enough is the number of worlds among which all that is expected happens.
const enough = 30

var (
	seeds = flag.Int("seeds", enough, "the number of random worlds")
	story = flag.Bool("story", false, "print all that happens")
)

// expected is what a run must have come across, or it has tested less than it seems to.
var expected = []string{
	"cut", "stall", "crash", "entry of an old leader", "fenced entry", "retention", "restore", "emptying", "backlog",
	"deletion", "links made at once", "refused for a cycle", "refused for two sites of one name",
	"refused store", "batches chosen again", "batch of everything",
	"paid: neighbour", "paid: new to a neighbour that is cut off", "paid: propagated", "paid: continuity", "paid: always",
	"gap for retention", "gap for restore", "gap for emptying", "gap for new path", "lost, with a gap or no path",
	"late and unheard, links: 1", "late and unheard, links: 2",
}

func TestPromisesHoldInRandomTrees(t *testing.T) {
	t.Parallel()
	first, seen := testkit.Seed(t), map[string]int{}
	worlds := *seeds
	if testing.Short() {
		worlds = min(worlds, 8)
	}
	for seed := range uint64(worlds) {
		if f := failureOf(func() { play(first+seed, seen) }); f != "" {
			t.Errorf("TIDINGS_TEST_SEED=%d with -seeds 1: %s", first+seed, f)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[what], what)
	}
	for _, what := range expected {
		if seen[what] == 0 && worlds >= enough {
			t.Errorf("no world had this: %s", what)
		}
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	t.Parallel()
	seed := testkit.Seed(t)
	var worlds [2]*world
	for i := range worlds {
		if f := failureOf(func() { worlds[i] = play(seed, map[string]int{}) }); f != "" {
			t.Fatal(f)
		}
	}
	if a, b := worlds[0], worlds[1]; a.now != b.now || a.traffic != b.traffic || !maps.Equal(a.seen, b.seen) {
		t.Errorf("two runs differ: %+v and %+v", a.traffic, b.traffic)
	}
}

func newCheckedWorld(seed uint64, seen map[string]int) *world {
	w := newWorld(seed, seen)
	w.model, w.tell = &model{w: w, records: map[*site]*record{}}, *story
	return w
}

// play makes a random tree, and has spells of trouble each followed by a calm. A world has
// only some kinds of trouble, so that the gaps of one kind do not excuse the losses of another.
func play(seed uint64, seen map[string]int) *world {
	w := newCheckedWorld(seed, seen)
	w.latency, w.jitter = pick[int64](w, 1, 5, 40)*millisecond, pick[int64](w, 1, 10, 60)*millisecond
	for i := range 2 + w.rand.IntN(6) {
		s := w.addSite(fmt.Sprint("s", i))
		s.subscribe(nil, w.randomFilter())
		if i > 0 {
			w.linkUp(s, w.sites[max(w.rand.IntN(i), w.rand.IntN(i))])
		}
	}
	var troubles []func()
	for _, trouble := range []func(){w.cutOne, w.stallOne, w.crashOne, w.churn} {
		if w.chance(60) {
			troubles = append(troubles, trouble)
		}
	}
	for i, trouble := range []func(){w.trimOne, w.restoreOne, w.emptyOne, w.rearrange} {
		if w.chance(30) {
			troubles, w.model.mayRearrange = append(troubles, trouble), w.model.mayRearrange || i > 0
		}
	}
	for range 3 {
		calm := w.now
		for range 120 {
			if w.useOne(); len(troubles) > 0 && w.chance(12) {
				pick(w, troubles...)()
			}
			w.run(w.upTo(pick(w, millisecond, 20*millisecond, 100*millisecond, second)))
			w.model.review(calm)
		}
		w.model.settle(calm)
	}
	return w
}

func (w *world) linkUp(a, b *site) {
	if w.chance(50) {
		a, b = b, a
	}
	k := &link{from: a, to: b, send: w.randomBound(), token: w.randomBound()}
	if w.chance(20) {
		k.direction = pick(w, federation.In, federation.Out)
	}
	if w.chance(15) {
		k.always = w.anyOf(w.randomBox())
	}
	w.put(k)
}

// useOne does what users and a broker's housekeeping do.
func (w *world) useOne() {
	switch s, n := pick(w, w.sites...), w.rand.IntN(100); {
	case s.down:
	case n < 60:
		for range 1 + w.rand.IntN(4) {
			s.publish(w.randomContent(), 0)
		}
	case n < 65:
		s.takeSnapshot()
	case n < 72:
		s.backUp()
	case len(s.subs) == 0 || n < 78 && len(s.subs) < 3:
		s.subscribe(nil, w.randomFilter())
	case n < 82:
		s.unsubscribe(pick(w, s.subs...))
	default:
		w.change(pick(w, s.subs...))
	}
}

// change widens, narrows or replaces a filter, while others publish.
func (w *world) change(sub *subscription) {
	kept := sub.current().boxes[0]
	sub.site.subscribe(sub, pick(w, w.anyOf(kept), w.anyOf(kept, w.randomBox()), w.randomFilter()))
	for range 3 {
		w.after(w.upTo(8*(w.latency+w.jitter)), func() {
			b := pick(w, sub.current().boxes...)
			pick(w, w.sites...).publish(content{max(b.topic, 0), b.least}, 0)
		})
	}
}
