package broker

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tidings/tidings/internal/timing"
)

// A lead is whether this member led the space when that was last asked.
type lead struct {
	here    atomic.Bool
	changed timing.Signal
}

// Leader names the member that leads the space, and reports whether that is this
// one. During an election it names none. A standalone broker leads, and has no name.
func (b *Broker) Leader() (name string, here bool) {
	// Every answer is noted, so that the end of even a brief lead is told to whoever relied on it.
	if here = b.log.IsLeader(); b.lead.here.Swap(here) != here {
		b.lead.changed.Raise()
	}
	return b.log.Leader(), here
}

// LeadChanged returns a channel that is closed within a heartbeat of this member's
// gaining or losing the lead. Take it before asking Leader.
func (b *Broker) LeadChanged() <-chan struct{} { return b.lead.changed.Next() }

// followMembers notices, at each heartbeat of a cluster, who leads and who serves.
func (b *Broker) followMembers(ctx context.Context) {
	serving := b.waiters.senders // only this goroutine changes it
	b.log.WatchMembers(ctx, func() {
		b.Leader()
		if now := b.log.Serving(); !slices.Equal(now, serving) {
			serving = now
			b.shareEndpoints(serving)
		}
	})
}
