package deliver

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/timing"
)

// cursorsAtOnce is how many sessions share their reads of history, and an fsync.
const cursorsAtOnce = 64

// A cursorKeeper moves the cursors of absent clients up to their first message. Otherwise
// retention would pass them, and they would be told of a loss though nothing was for them.
type cursorKeeper struct {
	broker *broker.Broker
	// lastAll is when it last looked at every session, and trimmed how far retention had come at its last round.
	lastAll time.Time
	trimmed uint64
	// waiting holds the sessions that are known to stand before a message or a loss.
	waiting map[session.Fence]bool
}

// round looks at all sessions four times in the time of retention, and after each
// trim at those in the older half of history. It returns the number of sessions.
func (k *cursorKeeper) round(ctx context.Context) (count int) {
	retain := time.Duration(k.broker.Settings().RetainNanos)
	all := retain > 0 && time.Since(k.lastAll) >= min(retain/4, time.Hour)
	var (
		sessions     []*session.Session
		head, before uint64
	)
	_ = k.broker.Sessions().Look(ctx, func(v broker.SessionView) { // the operator is not refused
		if count = v.Ledger.Stats().Sessions; all || v.Trimmed != k.trimmed {
			sessions, head, before, k.trimmed = v.Ledger.Sessions(), v.Position, (v.Trimmed+v.Position+1)/2, v.Trimmed
		}
	})
	if all {
		k.lastAll, before = time.Now(), head
	}
	if sessions == nil {
		return count
	}
	var idle []*session.Session
	waiting := map[session.Fence]bool{}
	for _, s := range sessions {
		if k.waiting[s.Fence] {
			waiting[s.Fence] = true
		} else if s.Closed != 0 && s.Cursor < before {
			idle = append(idle, s)
		}
	}
	for chunk := range slices.Chunk(idle, cursorsAtOnce) {
		var moving sync.WaitGroup
		stopped := make([]bool, len(chunk))
		for i, s := range chunk {
			moving.Go(func() { stopped[i] = k.move(ctx, s, head) })
		}
		moving.Wait()
		for i, s := range chunk {
			if stopped[i] {
				waiting[s.Fence] = true
			}
		}
	}
	k.waiting = waiting
	return count
}

// move reports whether the cursor can go no further until its client is back. What fails is left for the next time.
func (k *cursorKeeper) move(ctx context.Context, s *session.Session, head uint64) (stopped bool) {
	var targets []*target
	for _, version := range s.Subscriptions {
		t, err := parseTarget(version.Filter, version.Where)
		if err != nil {
			return true
		}
		if !t.pulled() {
			targets = append(targets, &t)
		}
	}
	if len(targets) == 0 {
		return true
	}
	var scope *access.Filter
	if s.Scope != "" {
		scope, _ = access.ParseFilter(s.Scope) // without it, the cursor only stops sooner
	}
	reader := access.As(ctx, access.NewPrincipal(s.Owner, access.Watch, scope))
	cursor, stopped := k.skip(reader, superset(targets), s.Cursor, head)
	if cursor > s.Cursor {
		// If the client has come back, the fence refuses this.
		_, _ = k.broker.Sessions().Propose(ctx, &session.Deliver{Fence: s.Fence, Cursor: cursor})
	}
	return stopped
}

// skip returns how far from a cursor a filter matches nothing, and whether a match or a loss comes next.
func (k *cursorKeeper) skip(ctx context.Context, filter string, cursor, head uint64) (through uint64, stopped bool) {
	ready := timing.NewBell()
	follower, err := k.broker.Follow(ctx, filter, cursor, ready.Ring)
	if err != nil {
		return cursor, false
	}
	defer follower.Close()
	for {
		match, lost := uint64(0), false
		followed, err := follower.Take(ctx, 1, batchBytes, new(broker.StreamMemory),
			func(e *publication.Event) { match = e.Position }, func(*notification.Notification) { lost = true })
		switch {
		case err != nil || lost:
			return cursor, err == nil
		case match != 0:
			return match - 1, true
		case followed.Through >= head:
			return followed.Through, false
		case followed.Drained:
			ready.Wait(ctx)
		}
	}
}
