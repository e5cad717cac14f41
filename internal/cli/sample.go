package cli

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/client"
)

// A sample is part of the input, in order, kept to explain a lack of matches.
type sample struct {
	publications [][]byte
	bytes        int
	// partial is set if the input has more than the sample.
	partial bool
}

const sampleCount, sampleBytes = 10_000, 8 << 20

func (s *sample) add(data []byte) {
	if len(s.publications) == sampleCount || s.bytes > sampleBytes {
		s.partial = true
		return
	}
	s.publications, s.bytes = append(s.publications, bytes.Clone(data)), s.bytes+len(data)
}

// sampleRange fetches publications of a query's range, which ended at the
// position last. A journal holds one kind of data after another, so a long range
// is sampled in slices, from its start to its end.
//
// The sample only explains a result, so it gives up soon and quietly, with nil.
func sampleRange(ctx context.Context, broker *client.Client, request client.WatchRequest, last uint64) *sample {
	const slices, sliceCount = 10, sampleCount / 10
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	some := new(sample)
	for slice := 1; slice <= slices; slice++ {
		next, err := some.fetch(ctx, broker, request, sliceCount, sampleBytes*slice/slices)
		if err != nil && len(some.publications) == 0 {
			return nil
		}
		if err != nil || next == 0 || next > last {
			some.partial = some.partial || err != nil
			return some
		}
		if left := uint64(slices - slice); left > 0 && last+1-next > left*sliceCount {
			next, some.partial = next+(last+1-next)/left-sliceCount, true
		}
		request.From, request.Until = fmt.Sprintf("@%d", next), fmt.Sprintf("@%d", last)
	}
	some.partial = true
	return some
}

// fetch adds the first count publications of a range, or fewer once the sample
// has upToBytes. It returns the position to go on from, or 0 at the range's end.
func (s *sample) fetch(ctx context.Context, broker *client.Client, within client.WatchRequest, count, upToBytes int) (next uint64, err error) {
	watch, err := broker.Watch(ctx, client.WatchRequest{Filter: "{[a, isPresent]} || {[a, isAbsent]}", From: within.From, Until: within.Until})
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
		if count == 0 || s.bytes > upToBytes {
			return n.Publications[0].Position, nil
		}
		s.add(n.Publications[0].Data)
		count--
	}
	return 0, nil
}
