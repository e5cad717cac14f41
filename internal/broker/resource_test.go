package broker_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
)

var counters = broker.ResourceKind{Prefix: "/counters/", Scope: access.Subscribe, Noun: "counter", MaxBytes: 32, MaxCount: 2}

func parseCounter(_ string, r broker.Resource) (int, error) { return strconv.Atoi(r.Value) }

func TestOneOfManySwapsOfAResourceWins(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	for _, step := range [][2]string{{"", "1"}, {"1", "2"}, {"2", ""}} {
		var wins atomic.Int32
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				if err := b.SwapResource(ctx, counters, "c", step[0], broker.Resource{Value: step[1]}); err == nil {
					wins.Add(1)
				} else {
					wantCode(t, "a swap that lost", err, problem.VersionMismatch)
				}
			})
		}
		if all.Wait(); wins.Load() != 1 {
			t.Errorf("%d swaps of %q won", wins.Load(), step)
		}
	}
}

func TestAKindOfResourceHasItsOwnBoundsAndList(t *testing.T) {
	b, ctx, red := openRaised(t, broker.Options{}), operator(t), tenant(t, "red", nil)
	one := broker.Resource{Value: "1"}
	must(0, b.PutResource(ctx, broker.PullPoint, "p", one))
	must(0, b.PutResource(ctx, counters, "a", one))
	must(0, b.PutResource(ctx, counters, "expired", broker.Resource{Value: "1", Expires: 1}))
	must(0, b.SwapResource(red, counters, "b", "", one))
	must(0, b.PutResource(ctx, counters, "a", broker.Resource{Value: "2"}))
	wantCode(t, "one too many", b.PutResource(ctx, counters, "c", one), problem.LimitReached)
	wantCode(t, "a large one", b.PutResource(ctx, counters, "a", broker.Resource{Value: fmt.Sprintf("%32d", 1)}), problem.TooLarge)
	if got := fmt.Sprint(must(b.Resources(ctx, counters)), must(b.Resources(red, counters))); got != "map[a:{2 0} b:{1 0}] map[b:{1 0}]" {
		t.Errorf("listed %s", got)
	}
}

func TestACacheOfResourcesFollowsTheJournal(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	must(0, b.PutResource(ctx, counters, "a", broker.Resource{Value: "1"}))
	cache := broker.CacheResources(b, counters, parseCounter)
	want := func(text string) {
		t.Helper()
		value, found, err := cache.Get("a")
		if got := fmt.Sprint(value, found, err != nil, cache.Names()); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
	want("1 true false [a]")
	for _, step := range []struct {
		to   broker.Resource
		want string
	}{
		{broker.Resource{Value: "2"}, "2 true false [a]"}, {broker.Resource{Value: "x"}, "0 true true [a]"},
		{broker.Resource{Value: "3", Expires: 1}, "0 false false [a]"}, {broker.Resource{}, "0 false false []"},
	} {
		changed := cache.Changed()
		must(0, b.PutResource(ctx, broker.PullPoint, "a", broker.Resource{Value: "9"}))
		if changed != cache.Changed() {
			t.Error("another kind's change was reported")
		}
		must(0, b.PutResource(ctx, counters, "a", step.to))
		<-changed
		want(step.want)
	}
}
