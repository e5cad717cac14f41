package broker

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
)

func TestWatchesShareABoundOnLatestValues(t *testing.T) {
	ctx := access.AsOperator(t.Context())
	b, err := Open(ctx, Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	batch := new(Batch)
	for i := range 3 * latestValuesStep {
		if err := batch.Add(fmt.Appendf(nil, `{"many":%d,"few":%d}`, i, i%latestValuesStep)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := b.Publish(ctx, batch, RequestID{}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name    string
		others  int64
		refused bool
	}{{"many", 0, false}, {"many", maxSharedLatestValues - latestValuesStep, true}, {"few", maxSharedLatestValues, false}} {
		b.shares.latestValues.Set(c.others)
		w, err := b.Watch(ctx, WatchRequest{Filter: "[many,>=,0]", Latest: c.name})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Next(ctx); (err != nil) != c.refused || c.refused && !problem.Is(err, problem.LimitReached) {
			t.Errorf("%+v: %v", c, err)
		}
		if w.Close(); b.shares.latestValues.Used() != c.others || b.Stats().Watches != 0 {
			t.Errorf("%+v left %d values and %d watches", c, b.shares.latestValues.Used(), b.Stats().Watches)
		}
	}
}
