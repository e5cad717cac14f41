package simulation

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/testkit"
)

// stage plays a scene that random worlds would seldom come across, some number of times.
func stage(t *testing.T, times uint64, scene func(w *world)) {
	t.Helper()
	first := testkit.Seed(t)
	for seed := range times {
		if f := failureOf(func() { scene(newCheckedWorld(first+seed, map[string]int{})) }); f != "" {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %s", first+seed, f)
		}
	}
}

func TestAThousandChangesASecondStarveNoLink(t *testing.T) {
	t.Parallel()
	stage(t, 1, func(w *world) {
		w.latency = 20 * millisecond
		near, far := w.addSite("near"), w.addSite("far")
		w.put(&link{from: near, to: far})
		steady := box{0, 0, sizes - 1}
		near.subscribe(nil, w.anyOf(steady))
		w.model.settle(w.now)
		for i := range 2000 {
			text := fmt.Sprintf("{%v} || {[other, eq, %d]}", steady, i)
			near.subscribe(near.subs[0], w.parse(text, steady))
			far.publish(content{}, 0)
			w.run(millisecond)
			if w.model.review(0); len(w.model.debts) > 500 {
				w.failf("%v is half a second late", w.model.debts[0])
			}
		}
		w.model.settle(w.now)
	})
}

// No site is an end of two of the new links, so none can see the ring by itself.
func TestOfLinksThatTogetherCloseARingOneIsRefused(t *testing.T) {
	t.Parallel()
	stage(t, 8, func(w *world) {
		w.latency, w.jitter = 20*millisecond, 20*millisecond
		chains := make([][]*site, 2+w.rand.IntN(2))
		for i := range chains {
			for j := range 3 + w.rand.IntN(3) {
				if chains[i] = append(chains[i], w.addSite(fmt.Sprint("s", len(w.sites)))); j > 0 {
					w.put(&link{from: chains[i][j], to: chains[i][j-1]})
				}
			}
		}
		w.model.settle(w.now)
		for i, chain := range chains {
			w.after(w.upTo(4*w.latency), func() { w.put(&link{from: chain[len(chain)-1], to: chains[(i+1)%len(chains)][0]}) })
		}
		w.model.settle(w.now)
		if refused := w.seen["refused for a cycle"]; refused != 1 {
			w.failf("%d links are refused", refused)
		}
	})
}

// The heartbeats all arrive, but the sender cannot read its history.
func TestALinkThatIsBehindIsUnheard(t *testing.T) {
	t.Parallel()
	stage(t, 1, func(w *world) {
		near, far := w.addSite("near"), w.addSite("far")
		w.put(&link{from: near, to: far})
		near.subscribe(nil, w.anyOf(box{0, 0, sizes - 1}))
		w.model.settle(w.now)
		far.unreadableUntil = w.now + 2*federation.UnheardAfter
		far.publish(content{}, 0)
		for _, want := range [][]string{nil, {"far"}} {
			if w.run(federation.UnheardAfter * 7 / 10); !slices.Equal(near.ledger.Unheard(), want) {
				w.failf("the unheard are %v, want %v", near.ledger.Unheard(), want)
			}
		}
		w.model.settle(w.now)
	})
}

// The heartbeats all arrive, but the link carries nothing until its probe is back from a site that is cut off.
func TestALinkIsUnheardUntilItIsAdmittedAfterARestore(t *testing.T) {
	t.Parallel()
	stage(t, 1, func(w *world) {
		near, middle, far := w.addSite("near"), w.addSite("middle"), w.addSite("far")
		first, next := &link{from: near, to: middle}, &link{from: middle, to: far}
		w.put(first)
		w.put(next)
		w.model.settle(w.now)
		w.model.mayRearrange = true
		near.backUp()
		w.cut(next, 20*second)
		near.crash()
		w.restore(near, near.backups[0])
		near.start()
		w.run(3 * second)
		if state := stateAt(near, first); state != federation.Pending || !slices.Contains(near.ledger.Unheard(), "middle") {
			w.failf("the link's state is %d, and the unheard are %v", state, near.ledger.Unheard())
		}
		w.model.settle(w.now)
	})
}
