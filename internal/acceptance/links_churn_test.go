package acceptance

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// churn changes filters as fast as the site allows, each time to one that no other covers, until stop is called.
func (s site) churn(changes *atomic.Int64) (stop func()) {
	const writers = 16 // they share each fsync
	var stopped atomic.Bool
	var all sync.WaitGroup
	for i := range writers {
		name := s.subscribe(client.Definition{Name: fmt.Sprint("churn", i), Filter: "[key, eq, 0]"}).Name
		all.Go(func() {
			for !stopped.Load() {
				if _, err := s.Update(s.t.Context(), name, client.Change{Filter: fmt.Sprintf("[key, eq, %d]", changes.Add(1))}); err != nil {
					s.t.Error(err)
					return
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		all.Wait()
	}
}

func TestConstantChangesStarveNoLink(t *testing.T) {
	t.Parallel()
	far, middle, near := serveSite(t, "far"), serveSite(t, "middle"), serveSite(t, "near")
	far.linkTo(middle, client.Link{})
	near.linkTo(middle, client.Link{})
	near.subscribeEverywhere("steady", "[wanted, eq, true]")

	var changes atomic.Int64
	stop := near.churn(&changes)
	defer stop()
	// The changes go on until each publication is through, so it cannot have waited for a lull.
	n := 0
	for ; n < 10 || changes.Load() < 1000; n++ {
		far.publish(`{"wanted":false,"n":-1} {"wanted":true,"n":%d}`, n)
		near.expect("steady", fmt.Sprint("far ", n))
	}
	near.subscribeEverywhere("late", "[late, eq, true]")
	far.publish(`{"late":true,"n":1}`)
	near.expect("late", "far 1")
	stop()

	testkit.Eventually(t, "only what is wanted to cross again", func() bool {
		n++
		far.publish(`{"wanted":false,"n":%d} {"wanted":true,"n":%[1]d}`, n)
		near.expect("steady", fmt.Sprint("far ", n))
		crossed := middle.query(client.WatchRequest{Filter: fmt.Sprintf("[wanted, eq, false][n, eq, %d]", n), From: "earliest", Until: "now"})
		return !slices.Contains(story(crossed), fmt.Sprint("far ", n))
	})
}

func TestASubscriptionHoldsForANeighbourOnceItIsAnswered(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.linkTo(centre, client.Link{})
	centre.subscribeEverywhere("busy", "[busy, eq, true]")
	flow := north.stream(`"busy":true`) // so that batches are under way when the interest grows
	defer flow.stop()
	const rounds = 30
	for n := range rounds {
		centre.subscribe(client.Definition{Name: fmt.Sprint("s", n), Filter: fmt.Sprintf("[key, eq, %d]", n)})
		north.publish(`{"key":%d,"n":%[1]d}`, n)
	}
	centre.expect("busy", flow.finish()...)
	for n := range rounds {
		centre.expect(fmt.Sprint("s", n), fmt.Sprint("north ", n))
	}
}
