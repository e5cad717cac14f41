package broker

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/commit"
	"github.com/tidings/tidings/internal/entry"
)

// Some records are slow to read and match, and others to apply, so a queue between
// the two keeps both cores busy. It holds so much, or else one record of any size.
const (
	aheadBytes    = 4 << 20
	aheadRecords  = 32
	aheadPreviews = 16
)

// replayRecords reads, decodes and matches records while earlier ones are applied.
func (b *Broker) replayRecords(ctx context.Context, first, last uint64) error {
	both, ctx := errgroup.WithContext(ctx)
	decoded, room := make(chan commit.Record[*proposal], aheadRecords), semaphore.NewWeighted(aheadBytes)
	both.Go(func() error {
		defer close(decoded)
		return b.journal.Read(ctx, first, last, func(number uint64, record []byte) (err error) {
			r := commit.Record[*proposal]{Number: number, Bytes: len(record)}
			if r.Header, r.Sealed, err = entry.Split(record); err == nil {
				r.Proposals, err = decodeEntries(r.Sealed)
			}
			if err != nil {
				return unreadable(number, err)
			}
			b.previewReplayed(r.Proposals)
			if err := room.Acquire(ctx, roomAhead(r)); err != nil {
				return err
			}
			decoded <- r // it has a place, as each record takes at least its share of the room
			return nil
		})
	})
	both.Go(func() error {
		for r := range decoded {
			taken := roomAhead(r)
			if err := b.applyRecord(r); err != nil {
				return err
			}
			room.Release(taken)
		}
		return nil
	})
	return both.Wait()
}

// roomAhead returns how much of aheadBytes a record takes until it has been applied.
func roomAhead(r commit.Record[*proposal]) int64 {
	bytes, previews := 0, 0
	for i, p := range r.Proposals {
		if bytes += r.Sealed[i].OpenBytes(); p.preview != nil {
			previews++
		}
	}
	return int64(min(max(bytes, previews*aheadBytes/aheadPreviews, aheadBytes/aheadRecords), aheadBytes))
}
