package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const (
	upkeepInterval = time.Second
	maxTrimStep    = time.Hour
	// A cut is ignored for a subscription that has just changed, which must not keep a round going.
	maxCutsPerRound = 16
	sweepInterval   = 10 * time.Second
	// After a snapshot fails, the next waits twice as long as the last did, up to
	// this. If it did not fit, the wait is also ten times what the attempt took.
	maxSnapshotBackoff = time.Minute
)

// An upkeep trims, snapshots and purges, in that order, so that a record is
// deleted only when neither a feed nor a restart can need it.
type upkeep struct {
	*Broker
	nextTrim, nextSweep, nextSnapshot time.Time
	// sweepUntil is how long after a snapshot there may be something to sweep.
	sweepUntil time.Time
	// seen is the last record applied, and lastRetain the retention, in the previous round.
	seen       uint64
	lastRetain time.Duration
	// cutAt is when the feeds that are behind the trim will be cut; zero if none is.
	cutAt           time.Time
	snapshotBackoff time.Duration
	// dropped is the position through which history has been forgotten, and
	// purged the record before which the journal has been.
	dropped, purged uint64
	// reclaim asks for a snapshot, if that lets anything be purged.
	reclaim bool
}

func (b *Broker) keepUp(ctx context.Context) {
	u := &upkeep{Broker: b, purged: 1}
	if b.options.Cluster == nil {
		u.nextSweep = time.Now().Add(sweepInterval) // recovery has just made one
	}
	for {
		err := u.round(ctx)
		if err != nil && ctx.Err() == nil && !b.failIfDamaged(err) {
			b.options.Logger.Warn("upkeep failed, and will be tried again", "error", err)
			timing.Pause(ctx, upkeepInterval)
		}
		select {
		case <-u.nextRound(err != nil):
		case <-b.waiters.upkeep:
		case <-ctx.Done():
			return
		}
	}
}

// nextRound returns nil if there will be nothing to do until a record is applied or
// a request is refused. A member is not told when the others change, so it keeps looking.
func (u *upkeep) nextRound(failed bool) <-chan time.Time {
	interval := max(min(upkeepInterval, u.trimStep()/2), 10*time.Millisecond)
	if failed || u.options.Cluster != nil || u.reclaim || time.Now().Before(u.sweepUntil) {
		return time.After(interval)
	}
	var asleep, retains bool
	u.locked(func(s *state.State) {
		trimmed, settled := s.Trimmed()
		asleep = u.applied == u.seen && settled && trimmed == u.dropped && !u.room.refused.Load() &&
			!u.snapshots.due() && u.snapshots.firstNeeded <= u.purged
		u.seen, u.waiters.upkeepAsleep, retains = u.applied, asleep, trimmed < s.Position()
	})
	if !asleep {
		return time.After(interval)
	}
	oldest, _, found := u.history.BlockAt(u.dropped + 1)
	if retain := u.retain(); retain > 0 && retains && found {
		expiry := time.Until(time.Unix(0, oldest.FirstTime).Add(retain))
		return time.After(max(interval, time.Until(u.nextTrim), min(expiry, maxTrimStep)))
	}
	return nil
}

func (b *Broker) trimStep() time.Duration {
	return min(maxTrimStep, cmp.Or(b.retain()/10, maxTrimStep))
}

func (u *upkeep) round(ctx context.Context) error {
	retain := u.retain()
	if retain != u.lastRetain {
		u.lastRetain, u.nextTrim = retain, time.Time{}
	}
	full, isLeader := u.room.refused.Swap(false), u.log.IsLeader()
	if err := u.raiseLevel(ctx, u.log.AgreedLevel()); err != nil {
		return err
	}
	trims := retain > 0 && (full || isLeader && time.Now().After(u.nextTrim))
	if err := u.cutLaggards(ctx, trims); err != nil {
		return err
	}
	if now := time.Now(); trims {
		if err := u.trim(ctx, now.Add(-retain).UnixNano()); err != nil {
			return err
		}
		u.nextTrim = now.Add(u.trimStep())
	}
	u.dropTrimmed()
	u.announceNeeds()
	if !isLeader {
		return nil
	}
	if full || time.Now().After(u.nextSweep) {
		u.sweepSnapshots(ctx)
		u.nextSweep = time.Now().Add(sweepInterval)
	}

	var wanted bool
	u.locked(func(*state.State) {
		u.reclaim = (u.reclaim || full) && u.firstNeeded() > max(u.snapshots.firstNeeded, 1)
		wanted = u.reclaim || u.snapshots.due()
	})
	if wanted && time.Now().After(u.nextSnapshot) && u.hasRoomForSnapshot() {
		if err := u.snapshotOrBackOff(ctx); err != nil {
			return err
		}
	}
	return u.purge(ctx)
}

// snapshotOrBackOff keeps a snapshot that cannot fit from being written over and over.
func (u *upkeep) snapshotOrBackOff(ctx context.Context) error {
	began := time.Now()
	defer func() { u.sweepUntil = time.Now().Add(3 * sweepInterval) }()
	if err := u.takeSnapshot(ctx); err != nil {
		u.snapshotBackoff = min(max(2*u.snapshotBackoff, upkeepInterval), maxSnapshotBackoff)
		wait := u.snapshotBackoff
		if errors.Is(err, journal.ErrNoRoom) {
			wait = max(wait, 10*time.Since(began))
		}
		u.nextSnapshot = time.Now().Add(wait)
		return err
	}
	u.reclaim, u.snapshotBackoff = false, 0
	return nil
}

// trim gives up the publications that were stored by a log time.
func (u *upkeep) trim(ctx context.Context, through int64) error {
	last, err := u.history.LastThrough(ctx, through)
	var trimmed uint64
	u.locked(func(s *state.State) { trimmed, _ = s.Trimmed() })
	if err == nil && last.Position > trimmed {
		_, err = u.propose(ctx, &entry.Trim{Position: last.Position, Time: last.Time})
	}
	return err
}

// cutLaggards cuts the feeds that are still behind the latest trim, if the next
// is about to be made. A node that does not make trims waits as long as there
// is between two.
func (u *upkeep) cutLaggards(ctx context.Context, trims bool) error {
	var settled bool
	u.locked(func(s *state.State) { _, settled = s.Trimmed() })
	switch {
	case settled:
		u.cutAt = time.Time{}
		return nil
	case u.cutAt.IsZero():
		u.cutAt = time.Now().Add(u.trimStep())
	}
	if !trims && time.Now().Before(u.cutAt) {
		return nil
	}
	for range maxCutsPerRound {
		var e *entry.Cut
		if u.locked(func(s *state.State) { e = s.PlanCut() }); e == nil {
			break
		}
		if _, err := u.propose(ctx, e); err != nil {
			return err
		}
	}
	u.cutAt = time.Time{}
	u.dropTrimmed()
	return nil
}

func (u *upkeep) dropTrimmed() {
	var (
		position uint64
		settled  bool
	)
	u.locked(func(s *state.State) { position, settled = s.Trimmed() })
	if settled && position > u.dropped {
		u.retained.Lock()
		defer u.retained.Unlock()
		u.history.DropThrough(position)
		u.dropped, u.reclaim = position, true
	}
}

// announceNeeds keeps the leader from purging what this node may yet read.
func (u *upkeep) announceNeeds() {
	var first uint64
	if u.backups.TryLock() {
		u.backups.Unlock()
		u.locked(func(*state.State) { first = u.firstNeeded() })
	}
	u.log.Need(first)
}

func (u *upkeep) purge(ctx context.Context) error {
	var own snapshots
	u.locked(func(*state.State) { own = u.snapshots })
	before := min(own.firstNeeded, u.log.Needed())
	if before <= u.purged || !u.backups.TryLock() {
		return nil
	}
	defer u.backups.Unlock()
	// A later snapshot, from a previous leader, may rely on more records. If there
	// is one, nothing is purged until this node has taken another.
	if latest, err := u.journal.IsLatestSnapshot(ctx, own.number); err != nil || !latest {
		u.locked(func(*state.State) { u.snapshots.firstNeeded, u.reclaim = 0, true })
		return err
	}
	if err := u.journal.Purge(ctx, before); err != nil {
		return err
	}
	u.purged = before
	return nil
}
