package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

const (
	recoveryPause = time.Second
	// A purge, or a replica that has yet to get the latest snapshot, looks like
	// damage for up to this long.
	purgePatience = 30 * time.Second
)

// replicated is the Log of a member of a cluster. Its own records come back
// through Follow, as every other member's do.
type replicated struct {
	store   *store.Store
	replica *journal.Replica
	roll    *membership.Roll
	left    atomic.Bool
}

func (l *replicated) Append(ctx context.Context, header entry.Header, record []byte) error {
	_, err := l.replica.Append(ctx, fmt.Sprintf("%x.%x", header.Writer, header.Counter), record)
	return err
}

func (l *replicated) Follow(ctx context.Context, after uint64, apply func(uint64, []byte) error) error {
	return l.replica.Follow(ctx, after, apply)
}

func (l *replicated) Barrier(ctx, lost context.Context) error {
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lost, cancel)()
	err := l.replica.Barrier(limited)
	if _, damaged := errors.AsType[*journal.Damage](err); err != nil && !damaged {
		err = ErrNoMajority
	}
	return cmp.Or(l.replica.Err(), err)
}

// Recover allows for a journal that moves meanwhile, and may be out of reach.
func (l *replicated) Recover(ctx context.Context, attempt func(context.Context) error) error {
	for began := time.Now(); ; {
		err := attempt(ctx)
		damage, damaged := errors.AsType[*journal.Damage](err)
		if err == nil || ctx.Err() != nil || damaged && (!damage.Leading || time.Since(began) > purgePatience) {
			return err
		}
		if broken := l.replica.Err(); broken != nil {
			return broken
		}
		if !damaged {
			began = time.Now()
		}
		l.store.Logger().Warn("catching up with the cluster failed, and will be tried again", "error", l.AsLeftBehind(err))
		if !timing.Pause(ctx, recoveryPause) {
			return ctx.Err()
		}
	}
}

func (*replicated) AsLeftBehind(err error) error {
	if damage, ok := errors.AsType[*journal.Damage](err); ok && damage.Leading {
		return fmt.Errorf("%w: records %d to %d are purged", ErrLeftBehind, damage.First, damage.Last)
	}
	return err
}

func (*replicated) WatchMembers(ctx context.Context, look func()) {
	for look(); timing.Pause(ctx, membership.UntilNextBeat()); {
		look()
	}
}

func (l *replicated) Leave() {
	l.left.Store(true)
	l.replica.SetServing(false)
}

func (l *replicated) AwaitAgreedLevel(ctx context.Context) level.Level {
	return membership.LowestLevel(l.roll.CallAll(ctx))
}

func (l *replicated) ClusterStats() *ClusterStats {
	return &ClusterStats{Live: len(l.Serving()), Leader: l.IsLeader(), InContact: l.InContact()}
}

func (l *replicated) Node() string                       { return l.store.Node() }
func (l *replicated) IsLeader() bool                     { return !l.left.Load() && l.roll.IsLeader() }
func (l *replicated) Leader() string                     { return l.roll.Leader() }
func (l *replicated) InContact() bool                    { return l.replica.InContact() }
func (l *replicated) SetServing(serving bool)            { l.replica.SetServing(serving) }
func (l *replicated) Serving() []string                  { return l.roll.Serving() }
func (l *replicated) Silent(span time.Duration) []string { return l.roll.Silent(span) }
func (l *replicated) Need(first uint64)                  { l.replica.Need(first) }
func (l *replicated) Needed() uint64                     { return l.replica.Needed() }
func (l *replicated) AgreedLevel() level.Level           { return l.roll.AgreedLevel() }
