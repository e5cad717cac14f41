package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// diagnose says why a pattern found nothing.
func (a *app) diagnose(s *diagnose.Sample) {
	a.note("%s", s.Heading())
	for _, finding := range s.Findings() {
		a.note("  %s", finding)
	}
	if array := s.WrappedRecords(); array != "" {
		a.note("The input is a single object. To take the objects inside it one by one, read it with --records %q.", array)
	}
}

// A rangeSampler fills a sample from a query's range.
type rangeSampler struct {
	broker       *client.Client
	sample       *diagnose.Sample
	count, bytes int
}

// sampleRange fetches publications of a query's range, which ended at the
// position last. A journal holds one kind of data after another, so a long range
// is sampled in slices, from its start to its end.
//
// The sample only explains a result, so it gives up soon and quietly, with nil.
func sampleRange(ctx context.Context, broker *client.Client, pattern *language.Pattern, request client.WatchRequest, last uint64) *diagnose.Sample {
	const slices, sliceCount = 10, diagnose.SpreadCount / 10
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	r := rangeSampler{broker: broker, sample: diagnose.NewSample(pattern, diagnose.Run{Now: time.Now().UnixNano(), Journal: true})}
	for slice := 1; slice <= slices; slice++ {
		next, err := r.fetch(ctx, request, sliceCount, diagnose.SpreadBytes*slice/slices)
		if err != nil && r.count == 0 {
			return nil
		}
		if err != nil {
			break
		}
		if next == 0 || next > last {
			return r.sample
		}
		if left := uint64(slices - slice); left > 0 && last+1-next > left*sliceCount {
			next += (last+1-next)/left - sliceCount
			r.sample.Skipped()
		}
		request.From, request.Until = fmt.Sprintf("@%d", next), fmt.Sprintf("@%d", last)
	}
	r.sample.Skipped()
	return r.sample
}

// fetch adds the first count publications of a range, or fewer once the sample
// has upToBytes. It returns the position to go on from, or 0 at the range's end.
func (r *rangeSampler) fetch(ctx context.Context, within client.WatchRequest, count, upToBytes int) (next uint64, err error) {
	watch, err := r.broker.Watch(ctx, client.WatchRequest{Filter: "{[a, isPresent]} || {[a, isAbsent]}", From: within.From, Until: within.Until})
	if err != nil {
		return 0, err
	}
	for n, err := range watch.All() {
		if err != nil {
			return 0, err
		}
		if n.Kind != client.Match {
			continue
		}
		p := &n.Publications[0]
		if count == 0 || r.bytes > upToBytes {
			return p.Position, nil
		}
		r.sample.AddEvent(publication.Event{Position: p.Position, Time: p.Time.UnixNano(), Data: p.Data})
		r.count, r.bytes, count = r.count+1, r.bytes+len(p.Data), count-1
	}
	return 0, nil
}
