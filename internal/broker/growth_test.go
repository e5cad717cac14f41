package broker_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func setFilter(text string) broker.Change {
	return broker.Change{Edit: func(spec *subscription.Spec) error {
		spec.Filter.Text = text
		return nil
	}}
}

func setPolicy(edit func(*subscription.Policy)) broker.Change {
	return broker.Change{Edit: func(spec *subscription.Spec) error {
		edit(&spec.Policy)
		return nil
	}}
}

func TestAtTheMemoryLimitOnlyGrowthIsRefused(t *testing.T) {
	runtime.GC() // of what earlier tests have left
	b, ctx := openRaised(t, broker.Options{MemoryBytes: 256 << 20}), operator(t)
	d := define("s", "[n,>,0][n,<,100]", "")
	d.Policy.MaxAttempts = 1
	must(b.Create(ctx, d))
	must(0, b.PutResource(ctx, broker.PullPoint, "p", broker.Resource{Value: "value"}))
	must(b.Publish(ctx, batchOf(`{"n":1}`, `{"n":2}`), broker.RequestID{Key: "old"}))
	must(0, b.Release(ctx, "s", must(b.Pull(ctx, broker.PullRequest{Inbox: "s", Max: 1, Wait: time.Minute})).Receipt))
	must(b.Publish(ctx, batchOf(`{"n":3}`), broker.RequestID{Producer: "old", Sequence: 1}))
	ballast := make([]byte, 128<<20)
	defer runtime.KeepAlive(ballast)
	testkit.Eventually(t, "a refusal", func() bool {
		runtime.GC()
		return b.PutResource(ctx, broker.PullPoint, "p", broker.Resource{Value: "value"}) != nil
	})

	for what, err := range map[string]error{
		"create":          errorOf(b.Create(ctx, define("more", "[n,>,0]", ""))),
		"create many":     errorOf(b.CreateAll(ctx, []subscription.Definition{define("more", "[n,>,0]", "")})),
		"a longer filter": errorOf(b.Update(ctx, "s", setFilter("[n,>,0][n,<,1000]"))),
		"a longer policy": errorOf(b.Update(ctx, "s", setPolicy(func(p *subscription.Policy) { p.Details = "more" }))),
		"a resource":      b.PutResource(ctx, broker.PullPoint, "q", broker.Resource{Value: "value"}),
		"a redrive":       errorOf(b.Redrive(ctx, "s", nil)),
		"a watch":         errorOf(b.Watch(ctx, broker.WatchRequest{Filter: "[n,>,0]"})),
		"a new key":       errorOf(b.Publish(ctx, batchOf(`{"n":4}`), broker.RequestID{Key: "new"})),
		"a new producer":  errorOf(b.Publish(ctx, batchOf(`{"n":4}`), broker.RequestID{Producer: "new"})),
	} {
		wantCode(t, what, err, problem.LimitReached)
	}
	if repeat := must(b.Publish(ctx, batchOf(`{"n":1}`, `{"n":2}`), broker.RequestID{Key: "old"})); repeat.First != 1 {
		t.Errorf("a repeat got %+v", repeat)
	}
	must(b.Publish(ctx, batchOf(`{"n":4}`), broker.RequestID{Producer: "old", Sequence: 2}))
	must(b.Publish(ctx, batchOf(`{"n":5}`), broker.RequestID{}))
	must(0, b.Ack(ctx, "s", must(b.Pull(ctx, broker.PullRequest{Inbox: "s", Wait: time.Minute})).Receipt, nil))
	must(b.Update(ctx, "s", setFilter("[n,>,0]")))
	must(b.Update(ctx, "s", setPolicy(func(p *subscription.Policy) { p.MaxHolding = 1 << 20 })))
	must(b.Update(ctx, "s", setPolicy(func(p *subscription.Policy) { p.Expires = subscription.Latest })))
	must(b.Pause(ctx, "s"))
	must(0, b.PutResource(ctx, broker.PullPoint, "p", broker.Resource{}))
	must(0, b.Delete(ctx, "s"))
}

// storeFromNorth journals a batch with one retained message, over the link of admitNorth.
func storeFromNorth(t *testing.T, b *broker.Broker, topic, payload string) error {
	var batch entry.Publish
	data, o := retainedMessage(topic, payload)
	batch.Add(data, o.Append(nil))
	store := &federation.Store{Count: batch.Count, Body: batch.Body}
	must(0, b.Federation().Look(operator(t), func(v broker.SiteView) {
		north := v.Ledger.Named("north")
		store.Fence, store.Widening = federation.Fence{Link: north.ID, Session: north.Session}, v.Ledger.Widenings()
	}))
	return errorOf(b.Federation().Propose(operator(t), store))
}

func TestAtTheMemoryLimitALinkAddsNoRetainedMessage(t *testing.T) {
	runtime.GC() // of what earlier tests have left
	b := openRaised(t, broker.Options{MemoryBytes: 256 << 20})
	admitNorth(t, b)
	must(0, storeFromNorth(t, b, "door", "open"))
	ballast := make([]byte, 128<<20)
	defer runtime.KeepAlive(ballast)
	testkit.Eventually(t, "a refusal", func() bool {
		runtime.GC()
		return b.PutResource(operator(t), broker.PullPoint, "p", broker.Resource{Value: "value"}) != nil
	})

	wantCode(t, "a new topic", storeFromNorth(t, b, "window", "open"), problem.LimitReached)
	must(0, storeFromNorth(t, b, "door", "shut"))
	wantRetained(t, b, 2, "door=shut")
	must(0, storeFromNorth(t, b, "door", ""))
	wantRetained(t, b, 3)
}

func TestMemoryThatIsFreedCanBeUsedAgain(t *testing.T) {
	b, ctx := open(t, broker.Options{MemoryBytes: 256 << 20}), operator(t)
	long := define("", "[a,eq,1] "+strings.Repeat(" ", 60_000), "")
	wantCode(t, "too many at once", errorOf(b.CreateAll(ctx, slices.Repeat([]subscription.Definition{long}, 1000))), problem.LimitReached)

	ballast := make([]byte, 128<<20)
	runtime.GC()
	testkit.Eventually(t, "a refusal", func() bool { return errorOf(b.Create(ctx, define("", "[a,eq,1]", ""))) != nil })
	runtime.KeepAlive(ballast)
	testkit.Eventually(t, "room", func() bool { return errorOf(b.Create(ctx, long)) == nil })
}

func TestAMemoryLimitBoundsTheNumberOfSubscriptions(t *testing.T) {
	const memoryBytes, most = 195 << 20, 100 << 20 / 1000
	openSpace, ctx := spaceOpener(t, broker.Options{MemoryBytes: memoryBytes}), operator(t)
	large, small := openSpace("large"), openSpace("small")
	create := func(b *broker.Broker, count int) error {
		return errorOf(b.CreateAll(ctx, slices.Repeat([]subscription.Definition{define("", "[a,eq,1]", "all")}, count)))
	}
	must(small.Create(ctx, define("first", "[a,eq,1]", "")))
	must(large.Create(ctx, define("first", "[a,eq,1]", "")))
	for left := most - 2; left > 0; left -= 5000 {
		testkit.Eventually(t, "garbage to go", func() bool { return create(large, min(left, 5000)) == nil })
	}
	if err := create(large, 1); err == nil || !strings.Contains(err.Error(), "enough for 104857 subscriptions") {
		t.Fatalf("one more gets %v", err)
	}
	must(0, large.Delete(ctx, "first"))
	testkit.Eventually(t, "room for one", func() bool { return create(large, 1) == nil })
	testkit.Eventually(t, "room in the smaller space", func() bool { return create(small, 100) == nil })
}
