package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/membership"
)

// recover brings an empty state up to the end of the journal.
func (b *Broker) recover(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.healthy, cancel)() // a state that has failed is not tried again
	if err := b.log.Recover(ctx, b.loadAndReplay); err != nil {
		return cmp.Or(b.Err(), err)
	}
	// This comes before any entry is proposed, as the disk may be full of a
	// snapshot that the last run was writing.
	b.sweepSnapshots(ctx)
	b.followSettings()
	return nil
}

// loadAndReplay loads the latest snapshot, and applies the records after it.
func (b *Broker) loadAndReplay(ctx context.Context) error {
	began := time.Now()
	// In this order, a snapshot that another member takes meanwhile is never beyond the extent.
	unusable := b.loadSnapshot(ctx)
	first, last, err := b.journal.Extent(ctx)
	if err != nil {
		return err
	}
	if unusable != nil {
		outOfReach := errors.Is(unusable, membership.ErrNoMajority)
		if first > 1 || ctx.Err() != nil || outOfReach {
			return unusable
		}
		b.options.Logger.Warn("the snapshot is unusable, so the whole journal is replayed", "error", unusable)
	}
	tail := last - b.applied
	if err := b.replay(ctx, first, last); err != nil {
		return err
	}
	stats := b.Stats()
	if last > 0 {
		b.options.Logger.Info("recovered", "position", stats.Position, "subscriptions", stats.Subscriptions,
			"replayed_records", tail, "took", time.Since(began))
	}
	if ahead := time.Until(time.Unix(0, b.state.Now())); ahead > time.Second {
		b.options.Logger.Warn("the clock is behind log time, so leases, retries and windows wait until it has caught up", "by", ahead)
	}
	return nil
}

// replay applies the records after the snapshot, given the journal's extent.
func (b *Broker) replay(ctx context.Context, first, last uint64) error {
	if needed := b.firstNeeded(); first > needed {
		return &journal.Damage{First: needed, Last: first - 1, What: "the journal starts after them, and no snapshot stands in for them", Leading: true}
	}
	if last < b.applied {
		return &journal.Damage{First: last + 1, Last: b.applied, What: fmt.Sprintf("a snapshot covers them, and the journal ends at %d", last)}
	}
	if err := b.replayRecords(ctx, b.applied+1, last); err != nil {
		return err
	}
	_, _, err := b.journal.Extent(ctx) // applying counted the tail's bytes a second time
	return err
}

// firstNeeded returns the first record that a snapshot taken now would rely on.
func (b *Broker) firstNeeded() uint64 {
	if first, found := b.history.FirstRecord(); found {
		return first
	}
	return b.applied + 1
}
