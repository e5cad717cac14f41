package webhook_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/webhook"
)

func TestABacklogCostsOneRecordForEachRequest(t *testing.T) {
	t.Parallel()
	for _, batch := range []int{1, 3} {
		const requests = 50
		n := start(t, t.TempDir(), webhook.Options{})
		e := listen(t, func(_ http.ResponseWriter, _ *http.Request, got []client.Notification) {
			if s := must(n.Get(t.Context(), "s")); s.Acknowledged+1 != got[0].Seq || int(s.InDoubt) != len(got) {
				t.Errorf("seq %d came with %d acknowledged and %d claimed", got[0].Seq, s.Acknowledged, s.InDoubt)
			}
		})
		n.subscribe("s", client.Consumer{URL: e.url, Batch: batch}, client.Policy{})
		before := n.broker.Stats().Records
		n.publish(requests * batch)
		n.awaitAcknowledged("s", uint64(requests*batch))
		// The other two hold the publications and the first claim.
		if records := n.broker.Stats().Records - before; records != requests+2 || e.requests.Load() != requests {
			t.Errorf("%d requests took %d records", e.requests.Load(), records)
		}
	}
}

func TestACommandTakesEffectBetweenTwoDeliveriesOfABacklog(t *testing.T) {
	t.Parallel()
	move := func(level client.Level) func(*node, string) {
		return func(n *node, url string) {
			change := client.Change{Consumer: client.Consumer{URL: url}, Continuity: level}
			if level != client.ExactlyOnce {
				must(n.Update(t.Context(), "s", change))
				return
			}
			go func() { _, _ = n.Update(t.Context(), "s", change) }() // the endpoints show what it did
			n.await("s", "the change to wait", func(s client.Subscription) bool { return s.Pending != nil })
		}
	}
	for name, c := range map[string]struct {
		command func(n *node, otherURL string)
		// moved is what the other endpoint gets.
		moved string
	}{
		"pause":         {func(n *node, _ string) { must(n.Pause(t.Context(), "s")) }, "[]"},
		"delete":        {func(n *node, _ string) { must(0, n.Delete(t.Context(), "s")) }, "[]"},
		"at least once": {move(client.AtLeastOnce), "[[3] [4] [5]]"},
		"at most once":  {move(client.AtMostOnce), "[[3] [4] [5]]"}, // the first is a gap
		"exactly once":  {move(client.ExactlyOnce), "[[4] [5]]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, other := start(t, t.TempDir(), webhook.Options{}), listen(t, accept)
			commanded := make(chan struct{})
			e := listen(t, func(_ http.ResponseWriter, _ *http.Request, got []client.Notification) {
				if got[0].Seq == 3 {
					<-commanded
				}
			})
			n.subscribe("s", client.Consumer{URL: e.url}, client.Policy{})
			n.publish(5)
			testkit.Eventually(t, "the third request", func() bool { return e.requests.Load() == 3 })
			c.command(n, other.url)
			before := n.broker.Stats().Records
			close(commanded)
			if c.moved != "[]" {
				n.awaitAcknowledged("s", 5)
			}
			testkit.Eventually(t, "its settlement", func() bool { return n.broker.Stats().Records > before })
			n.stop()
			e.want(t, "[[1] [2] [3]]")
			other.want(t, c.moved)
		})
	}
}

func TestABacklogLetsTheOtherSubscriptionsOfItsEndpointIn(t *testing.T) {
	t.Parallel()
	const subscriptions, backlog = 100, 20 // more than an endpoint's window
	n := start(t, t.TempDir(), webhook.Options{})
	e := listen(t, accept)
	n.subscribeMany(subscriptions, func(int) string { return e.url })
	n.publish(backlog)
	testkit.Eventually(t, "every delivery", func() bool { return n.broker.Stats().Acknowledged == subscriptions*backlog })
	e.mu.Lock()
	defer e.mu.Unlock()
	firsts := 0
	for _, seqs := range e.seqs[:len(e.seqs)/2] {
		if seqs[0] == 1 {
			firsts++
		}
	}
	if firsts != subscriptions || len(e.seqs) != subscriptions*backlog {
		t.Errorf("halfway through %d requests, %d subscriptions had been served", len(e.seqs), firsts)
	}
}

func TestBusyEndpointsKeepTheirConnections(t *testing.T) {
	const endpoints, backlog = 800, 8
	n := start(t, t.TempDir(), webhook.Options{})
	e := listen(t, accept)
	n.subscribeMany(endpoints, func(i int) string { return fmt.Sprint(e.url, "/", i) })
	n.publish(backlog)
	testkit.Eventually(t, "every delivery", func() bool { return n.broker.Stats().Acknowledged == endpoints*backlog })
	// A request that finds none idle dials, even if another comes free before that ends.
	if opened := e.opened.Load(); opened > 2*endpoints || e.requests.Load() != endpoints*backlog {
		t.Errorf("%d requests opened %d connections", e.requests.Load(), opened)
	}
}

func TestBacklogsAtMoreEndpointsThanSlotsAllArriveInOrder(t *testing.T) {
	const endpoints, backlog = 1200, 5
	n := start(t, t.TempDir(), webhook.Options{})
	var last [endpoints]atomic.Uint64
	e := listen(t, func(_ http.ResponseWriter, r *http.Request, got []client.Notification) {
		if before := last[must(strconv.Atoi(r.URL.Path[1:]))].Swap(got[0].Seq); got[0].Seq != before+1 {
			t.Errorf("%s got seq %d after %d", r.URL.Path, got[0].Seq, before)
		}
	})
	n.subscribeMany(endpoints, func(i int) string { return fmt.Sprint(e.url, "/", i) })
	n.publish(backlog)
	testkit.Eventually(t, "every delivery", func() bool { return n.broker.Stats().Acknowledged == endpoints*backlog })
}
