package broker_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/testkit"
)

func openRaised(t *testing.T, o broker.Options) *broker.Broker {
	b := open(t, o)
	must(0, broker.RaiseToLatest(t.Context(), b))
	return b
}

// subscribeToTriples gives an inbox matches of three publications, and of one.
// Each has one attempt, so a wasted attempt is a dead letter.
func subscribeToTriples(t *testing.T, b *broker.Broker, rounds int) {
	for name, filter := range map[string]string{"triples": "{[step,eq,1][id,eq,$I]} -> {[step,eq,2][id,eq,$I]} -> {[step,eq,3][id,eq,$I]}", "singles": "[step,eq,2]"} {
		d := define(name, filter, "box")
		d.Policy.MaxAttempts = 1
		must(b.Create(operator(t), d))
	}
	var batch []string
	for i := range 3 * rounds {
		batch = append(batch, fmt.Sprintf(`{"id":%d,"step":%d}`, i/3, i%3+1))
	}
	must(b.Publish(operator(t), batchOf(batch...), broker.RequestID{}))
}

func TestConsumingCostsNoAttemptForWhatWasNotSent(t *testing.T) {
	const rounds = 12
	for _, at := range []level.Level{level.First, level.Isolation} {
		b, ctx, r := openRaised(t, broker.Options{}), operator(t), testkit.Rand(t)
		subscribeToTriples(t, b, rounds)
		got := map[string][]uint64{}
		testkit.Eventually(t, "every message", func() bool {
			var sent []notification.Notification
			maxMessages, room, messages := 1+r.IntN(9), 1+r.IntN(4), 0
			must(0, broker.ConsumeAt(ctx, b, at, "box", maxMessages, func(ready []notification.Notification) int {
				sent = ready[:min(room, len(ready))]
				return len(sent)
			}))
			for _, n := range sent {
				for _, event := range n.Events {
					got[n.Subscription], messages = append(got[n.Subscription], event.Position), messages+1
				}
			}
			if messages > maxMessages {
				t.Fatalf("%d messages, of at most %d", messages, maxMessages)
			}
			return len(got["triples"])+len(got["singles"]) >= 4*rounds || b.Stats().Retries > 0
		})
		var triples, singles []uint64
		for i := range uint64(rounds) {
			triples, singles = append(triples, 3*i+1, 3*i+2, 3*i+3), append(singles, 3*i+2)
		}
		if stats := b.Stats(); !slices.Equal(got["triples"], triples) || !slices.Equal(got["singles"], singles) || stats.Retries > 0 || stats.Acknowledged != 2*rounds {
			t.Errorf("level %d: got %v, with %+v", at, got, stats)
		}
	}
}

func TestConsumingGoesOnFromABookmarkOfTheFirstLevel(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	subscribeToTriples(t, b, 1)
	must(0, b.Delete(ctx, "singles"))
	must(0, broker.StoreResource(ctx, b, "/wsn/bookmarks/box/"+must(b.Get(ctx, "triples")).ID+"/1", "2"))
	testkit.Eventually(t, "the match", func() bool { return must(b.Get(ctx, "triples")).Backlog == 1 })

	leaving, leave := context.WithCancel(ctx)
	err := b.Consume(leaving, "box", 5, func(ready []notification.Notification) int {
		leave()
		return len(ready)
	})
	wantCode(t, "a client that left", err, problem.Unavailable)
	must(0, b.Consume(ctx, "box", 5, func(ready []notification.Notification) int {
		if len(ready) != 1 || len(ready[0].Events) != 1 || ready[0].Events[0].Position != 3 || ready[0].Attempt != 1 {
			t.Errorf("got %+v", ready)
		}
		return len(ready)
	}))
}
