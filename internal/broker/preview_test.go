package broker_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/broker"
)

// Publishers match their own requests ahead, and are answered before the rest of their record.
func TestASubscriptionMadeAmongLargeRequestsGetsAllThatFollow(t *testing.T) {
	const publishers, each, rounds, requestsBetween = 4, 400, 6, 30
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("first", "[n,eq,0][other,eq,1]", "")))
	publications := slices.Repeat([]string{`{"n":0,"padding":"enough of it to make the matching worth a preview, with a little to spare, and then some more, and a little more after that"}`}, each)
	publications[each/2] = `{"n":1}`

	var (
		running  sync.WaitGroup
		stopped  atomic.Bool
		answered = make(chan struct{})
	)
	for range publishers {
		running.Go(func() {
			for !stopped.Load() {
				published := must(b.Publish(ctx, batchOf(publications...), broker.RequestID{}))
				if seen := b.Stats().Position; seen < published.Last {
					t.Errorf("position %d was answered, and the broker is at %d", published.Last, seen)
				}
				select {
				case answered <- struct{}{}:
				default:
				}
			}
		})
	}
	var starts []uint64
	for round := range rounds {
		for range requestsBetween {
			<-answered
		}
		starts = append(starts, must(b.Create(ctx, define(fmt.Sprint("s", round), "[n,eq,1]", ""))).Position)
	}
	stopped.Store(true)
	running.Wait()

	for round, start := range starts {
		var got, want []uint64
		for _, n := range must(b.Pull(ctx, broker.PullRequest{Inbox: fmt.Sprint("s", round), Max: 10_000})).Notifications() {
			got = append(got, n.Position)
		}
		for position := start + each/2 + 1; position <= b.Stats().Position; position += each {
			want = append(want, position)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the one made at %d got %v, want %v", start, got, want)
		}
	}
}

// A replay matches each record while earlier ones, which may make a subscription, are applied.
func TestAReplayOfLargeRequestsFindsWhatTheBrokerDid(t *testing.T) {
	const each, rounds, requestsBetween = 400, 3, 25
	ctx, logger := operator(t), slog.New(slog.DiscardHandler)
	dir := t.TempDir()
	b := must(broker.Open(t.Context(), broker.Options{Dir: dir, Logger: logger}))
	defer func() { must(0, b.Close()) }()
	publications := slices.Repeat([]string{`{"n":0,"padding":"` + strings.Repeat("x", 200) + `"}`}, each)
	publications[each/2] = `{"n":1}`
	for round := range rounds {
		must(b.Create(ctx, define(fmt.Sprint("s", round), "[n,eq,1]", "")))
		for range requestsBetween {
			must(b.Publish(ctx, batchOf(publications...), broker.RequestID{}))
		}
	}
	replayed := openCrashed(t, dir)

	for round := range rounds {
		var got, want []uint64
		for _, n := range must(replayed.Pull(ctx, broker.PullRequest{Inbox: fmt.Sprint("s", round), Max: 10_000})).Notifications() {
			got = append(got, n.Position)
		}
		for request := round * requestsBetween; request < rounds*requestsBetween; request++ {
			want = append(want, uint64(request*each+each/2+1))
		}
		if !slices.Equal(got, want) {
			t.Errorf("s%d got %v, want %v", round, got, want)
		}
	}
}
