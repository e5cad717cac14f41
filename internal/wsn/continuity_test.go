package wsn_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// The proposal's example: of two subscriptions on T1, one comes to cover T2 too.
func TestChangedSubscriptionSeesWhatItsTwinSees(t *testing.T) {
	inWorld(t, func(w *world) {
		steady, changing := w.pullPoint(), w.consumer()
		w.subscribe(steady, filter(topics("t:T1")))
		subscription := w.subscribe(changing.url, filter(topics("t:T1")), policy(continuity("ExactlyOnce", "n:Filter")))

		var published atomic.Int64
		var changed atomic.Bool
		var publishers sync.WaitGroup
		for range 3 {
			publishers.Go(func() {
				for after := 0; after < 5; {
					if changed.Load() {
						after++
					}
					id := published.Add(1)
					w.notify(on("t:T1", report(id)), on("t:T2", report(-id)))
				}
			})
		}
		testkit.Eventually(t, "some load", func() bool { return published.Load() > 20 })
		w.update(subscription, filter(topics("t:T1|t:T2"))).has("UpdateResourcePropertiesResponse")
		changed.Store(true)
		publishers.Wait()
		w.notify(on("t:T1", report("last")))

		testkit.Eventually(t, "the last message", func() bool { return slices.Contains(idsOf(changing.deliveries()), "last") })
		want, got := w.get(steady).values("id"), idsOf(changing.deliveries())
		w.equal("distinct T1 on the steady one", len(slices.Compact(slices.Sorted(slices.Values(want)))), published.Load()+1)
		// The change falls at one point: T1 alone before it, and both after.
		switchover := slices.IndexFunc(got, func(id string) bool { return id[0] == '-' }) - 1
		if switchover < 1 || switchover > len(want)-15 {
			t.Fatalf("T2 began at %d of %d", switchover, len(want))
		}
		expected := slices.Clone(want[:switchover])
		for _, id := range want[switchover : len(want)-1] {
			expected = append(expected, id, "-"+id)
		}
		w.equal("the changed one", got, append(expected, "last"))
	})
}

// inDoubt returns a subscription whose consumer may or may not have taken
// report 1, and which has report 2 behind it.
func (w *world) inDoubt(policies ...string) (subscription string, old *consumer) {
	old = w.consumer()
	old.status.Store(http.StatusInternalServerError)
	subscription = w.subscribe(old.url, policy(policies...))
	w.notify(on("", report(1)), on("", report(2)))
	old.await(w.t, 1)
	return subscription, old
}

func TestChangeOfConsumerAtLeastOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		subscription, _ := w.inDoubt(continuity("AtLeastOnce", "n:ConsumerReference"))
		next := w.consumer()
		w.update(subscription, consumerAt(next.url)).ok()
		w.equal("the new consumer", idsOf(next.await(t, 2)), "[1 2]")
	})
}

func TestChangeOfConsumerAtMostOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		subscription, _ := w.inDoubt(continuity("AtMostOnce", "n:ConsumerReference"))
		next := w.pullPoint()
		// The policy in force before the request is the one that counts.
		w.call(subscription, element("p:SetResourceProperties",
			element("p:Update", policy(continuity("AtLeastOnce"))), element("p:Update", consumerAt(next)))).ok()
		w.equal("the new consumer", w.get(next).has(`<tw:Notice kind="gap" seq="1"`, `firstSeq="1"`).values("id"), "[2]")
	})
}

func TestChangeOfConsumerExactlyOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		subscription, old := w.inDoubt(continuity("ExactlyOnce"))
		next := w.consumer()
		var change sync.WaitGroup
		change.Go(func() { w.update(subscription, consumerAt(next.url)).has("UpdateResourcePropertiesResponse") })
		testkit.Eventually(t, "the change to wait", func() bool { return w.status(subscription).Pending != nil })
		old.status.Store(http.StatusOK)
		change.Wait()
		taken := slices.DeleteFunc(old.deliveries(), func(m *message) bool { return m.status != http.StatusOK })
		w.equal("old and new", fmt.Sprint(idsOf(taken), idsOf(next.await(t, 1))), "[1] [2]")
	})
}

func TestExactlyOnceIsRefusedRatherThanWeakened(t *testing.T) {
	inWorld(t, func(w *world) {
		// Both weak levels together are the strong one.
		subscription, old := w.inDoubt(continuity("AtLeastOnce", "n:ConsumerReference"), continuity("AtMostOnce", "n:ConsumerReference", "n:Filter"))
		next := w.pullPoint()
		w.update(subscription, consumerAt(next)).fault("UpdateResourcePropertiesRequestFailed", "UnsupportedPolicyRequest").
			has(`Restored="true"`, "continuity_unavailable", "seq 1", "first set the SubscriptionPolicy")
		w.equal("the consumer", w.property(subscription, "n:ConsumerReference").value("Address"), old.url)

		w.update(subscription, policy(continuity("AtLeastOnce"))).ok()
		w.update(subscription, consumerAt(next)).ok()
		w.equal("the new consumer", w.get(next).values("id"), "[1 2]")
	})
}

func TestContinuityIsAdvertisedAndRequested(t *testing.T) {
	inWorld(t, func(w *world) {
		offered := w.property(w.url, "c:SubscriptionContinuityPolicy")
		w.equal("offered", fmt.Sprint(offered.values("Continuity"), len(offered.all("Property"))), "[AtLeastOnce AtMostOnce ExactlyOnce] 9")

		pullPoint := w.pullPoint()
		for requested, want := range map[string]string{
			continuity("AtMostOnce"): "{at-most-once at-most-once at-most-once}",
			continuity("AtLeastOnce", "n:Filter", "SubscriptionPolicy") + continuity("AtMostOnce", "n:Filter"):                                          "{exactly-once  at-least-once}",
			"<n:SubscriptionContinuityPolicy><n:Continuity> AtLeastOnce </n:Continuity></n:SubscriptionContinuityPolicy>":                               "{at-least-once at-least-once at-least-once}",
			"<SubscriptionContinuityPolicy><Property>n:ConsumerReference</Property><Continuity>ExactlyOnce</Continuity></SubscriptionContinuityPolicy>": "{ exactly-once }",
		} {
			subscription := w.subscribe(pullPoint, policy(requested))
			w.equal(requested, w.status(subscription).Policy.Continuity, want)
			readBack := w.property(subscription, "n:SubscriptionPolicy").all("SubscriptionPolicy")[0]
			w.update(subscription, string(readBack.Detach())).ok()
			w.equal("written back", w.status(subscription).Policy.Continuity, want)
		}
	})
}
