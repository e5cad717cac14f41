package broker_test

import (
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
)

func TestAWatchedMatchAllocatesNothingOfItsOwn(t *testing.T) {
	const matches = 1000
	b, ctx := open(t, broker.Options{}), operator(t)
	var watches []*broker.Watch
	for range 11 {
		w := must(b.Watch(ctx, broker.WatchRequest{Filter: "[n,eq,1]"}))
		defer w.Close()
		must(w.Next(ctx)) // it has caught up
		watches = append(watches, w)
	}
	must(b.Publish(ctx, batchOf(slices.Repeat([]string{`{"n":1}`}, matches)...), broker.RequestID{}))
	var encoder notification.Encoder
	var line []byte
	allocations := testing.AllocsPerRun(len(watches)-1, func() {
		batch := must(watches[0].Next(ctx))
		if watches = watches[1:]; len(batch.Events) != matches || !batch.Drained {
			t.Errorf("one turn at the state took %d matches", len(batch.Events))
		}
		for n, cursor := range batch.All() {
			line = encoder.AppendWatched(line[:0], n, cursor)
		}
	})
	if allocations > matches/10 {
		t.Errorf("%d matches took %.0f allocations", matches, allocations)
	}
}
