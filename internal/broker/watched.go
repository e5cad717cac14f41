package broker

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// watchLinger is how long a filter is still asked for after its last watch, so that a reader can reconnect without a gap.
	watchLinger = 5 * time.Second
	// The filters of a member that does not serve are dropped after absentLinger.
	absentLinger = time.Minute
	// Beyond maxWatchedFilters in a space, a member asks for everything. Beyond maxWatchedBytes, a filter is widened.
	maxWatchedFilters = 4096
	maxWatchedBytes   = 16 << 10
)

// watchedFilters keeps the filters of this member's live watches in the journal, while the space has links.
type watchedFilters struct {
	// linked is a copy of the state's, for those who do not hold b.mu. It is false until the broker has started.
	linked  atomic.Bool
	started bool // under b.mu

	// mu is taken before b.mu. Entries are submitted under it, so a removal cannot overtake a later put.
	mu sync.Mutex
	// lingering says until when an ID is kept though no watch has it.
	lingering map[string]time.Time
	// removing holds the IDs whose removal may not have been applied.
	removing map[string]bool
	// due is when timer reconciles, or zero.
	due   time.Time
	timer *time.Timer
}

// startWatchedFilters lets the watches of this member's last run come back, before their filters go.
func (b *Broker) startWatchedFilters() {
	w := &b.watched
	w.mu.Lock()
	defer w.mu.Unlock()
	var stored []state.WatchedFilter
	b.locked(func(s *state.State) {
		stored, w.started = s.WatchedFilters(), true
		w.linked.Store(s.Linked())
	})
	for _, f := range stored {
		if id, member := f.Names(); member == b.log.Node() {
			b.linger(id)
		}
	}
}

// noticeLinks has the watches asked for when the first link comes, and no longer when the last goes. The caller holds b.mu.
func (b *Broker) noticeLinks() {
	if w := &b.watched; w.started && w.linked.Load() != b.state.Linked() {
		w.linked.Store(b.state.Linked())
		go b.reconcileWatched()
	}
}

// linger keeps an ID for a while. The caller holds b.watched.mu.
func (b *Broker) linger(id string) {
	w := &b.watched
	if w.lingering == nil {
		w.lingering = map[string]time.Time{}
	}
	w.lingering[id] = time.Now().Add(watchLinger)
	b.reconcileAt(w.lingering[id])
}

func (b *Broker) reconcileAt(at time.Time) {
	w := &b.watched
	if !w.due.IsZero() && !at.Before(w.due) {
		return
	}
	if w.due = at; w.timer == nil {
		w.timer = time.AfterFunc(time.Until(at), b.reconcileWatched)
	} else {
		w.timer.Reset(time.Until(at))
	}
}

// An askedWatch is what was done about a watch before it opened.
type askedWatch struct {
	// linked says that the space had links. id is "" if the watch needed nothing of them.
	linked bool
	id     string
	// needed is the id too, if the watch needed them while it was away, though its range may be over by now.
	needed string
}

// askForWatch returns once the journal has the filter of a watch that is about to open, if links must know of it.
func (b *Broker) askForWatch(ctx context.Context, filter subscription.Filter, resumes bool, start func(*state.State) state.Cursor) (askedWatch, error) {
	w := &b.watched
	asked := askedWatch{linked: w.linked.Load()}
	if !asked.linked {
		return asked, nil
	}
	var o state.WatchOutlook
	if b.locked(func(s *state.State) { o = s.Outlook(filter, start(s)) }); resumes && o.WasLive() {
		asked.needed = state.WatchedID(o.Filter)
	}
	if !o.Live(time.Now().UnixNano()) {
		return asked, nil
	}
	asked.id = state.WatchedID(o.Filter)
	wanted := watchedInterest(o.Filter)
	if err := b.reserve(growth{memoryBytes: resourceBytes + wanted.Bytes()}); err != nil {
		return asked, err
	}
	w.mu.Lock()
	b.linger(asked.id)
	put := b.submitWatched(map[string]interest.Set{asked.id: wanted})
	w.mu.Unlock()
	return asked, b.awaitAll(ctx, put)
}

// confirmWatch covers a watch that was so slow to open that a link came, or its filter went. The caller holds b.mu.
func (b *Broker) confirmWatch(s *state.State, asked askedWatch) {
	member := b.log.Node()
	lapsed := asked.id != "" && !s.IsWatched(asked.id, member) && !s.IsWatched(state.WatchedEverything, member)
	if s.Linked() && (!asked.linked || lapsed) {
		go b.reconcileWatched()
	}
}

func watchedInterest(filter subscription.Filter) interest.Set {
	builder := interest.Builder{MaxBytes: maxWatchedBytes}
	new(filterParser).add(filter, &builder)
	return builder.Set()
}

// releaseWatch starts the time for which a closing watch's filter is still asked for.
func (b *Broker) releaseWatch(watch *state.Watch) {
	if !b.watched.linked.Load() {
		return
	}
	var o state.WatchOutlook
	b.locked(func(s *state.State) { o = s.OutlookOf(watch) })
	id, live := state.WatchedID(o.Filter), o.Live(time.Now().UnixNano())
	b.watched.mu.Lock()
	defer b.watched.mu.Unlock()
	if live {
		b.linger(id)
	} else {
		b.reconcileAt(time.Now().Add(watchLinger)) // it may have been live once
	}
}

// submitWatched proposes those of some filters that the journal lacks. The caller holds b.watched.mu.
func (b *Broker) submitWatched(wanted map[string]interest.Set) (proposals []*proposal) {
	w, member := &b.watched, b.log.Node()
	room, hasAll := 0, false
	b.locked(func(s *state.State) {
		stored := func(id string, _ interest.Set) bool { return s.IsWatched(id, member) && !w.removing[id] }
		if maps.DeleteFunc(wanted, stored); len(wanted) > 0 {
			room, hasAll = maxWatchedFilters-s.CountWatched(), stored(state.WatchedEverything, interest.Set{})
		}
	})
	for id, set := range wanted {
		if len(proposals) >= room {
			if b.linger(state.WatchedEverything); hasAll {
				return proposals
			}
			return append(proposals, b.submit(newProposal(state.PutWatched(state.WatchedEverything, member, interest.Everything()))))
		}
		proposals = append(proposals, b.submit(newProposal(state.PutWatched(id, member, set))))
	}
	return proposals
}

// reconcileWatched brings the journal in line with this member's watches.
func (b *Broker) reconcileWatched() {
	if b.lifetime.Err() != nil {
		return
	}
	w := &b.watched
	w.mu.Lock()
	w.due = time.Time{}
	puts, removed := b.planWatched()
	proposals := b.submitWatched(puts)
	for id, removal := range removed {
		if w.removing == nil {
			w.removing = map[string]bool{}
		}
		w.removing[id], proposals = true, append(proposals, b.submit(newProposal(removal)))
	}
	w.mu.Unlock()

	err := b.awaitAll(b.lifetime, proposals)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		maps.DeleteFunc(w.removing, func(id string, _ bool) bool { return removed[id] != nil })
	}
	if err != nil || len(w.lingering) > 0 {
		b.reconcileAt(time.Now().Add(time.Second))
	}
}

// planWatched returns, by ID, what the journal lacks and what it should lose. The caller holds b.watched.mu.
func (b *Broker) planWatched() (puts map[string]interest.Set, removed map[string]*entry.Resource) {
	w, now := &b.watched, time.Now()
	var (
		open   []state.WatchOutlook
		stored []state.WatchedFilter
	)
	b.locked(func(s *state.State) {
		if stored = s.WatchedFilters(); s.Linked() {
			for watch := range b.waiters.watches {
				open = append(open, s.OutlookOf(watch))
			}
			for watch := range b.waiters.followers {
				open = append(open, s.OutlookOf(watch))
			}
		}
	})
	maps.DeleteFunc(w.lingering, func(_ string, until time.Time) bool { return !until.After(now) })
	puts, removed = map[string]interest.Set{}, map[string]*entry.Resource{}
	for _, f := range stored {
		if id, member := f.Names(); member == b.log.Node() {
			removed[id] = f.Removal()
		}
	}
	needed := map[subscription.Filter]bool{}
	for _, o := range open {
		if needed[o.Filter] || !o.Live(now.UnixNano()) {
			continue
		}
		needed[o.Filter] = true
		id := state.WatchedID(o.Filter)
		if removed[id] == nil || w.removing[id] {
			puts[id] = watchedInterest(o.Filter)
		}
		delete(removed, id)
	}
	if len(puts) > 0 && removed[state.WatchedEverything] != nil {
		// It stands in for those, until they are stored.
		delete(removed, state.WatchedEverything)
		b.reconcileAt(now.Add(watchLinger))
	}
	maps.DeleteFunc(removed, func(id string, _ *entry.Resource) bool { return !w.lingering[id].IsZero() })
	return puts, removed
}

// dropAbsentMembersWatches removes the filters of members that have died or left, whose watches have ended.
func (b *Broker) dropAbsentMembersWatches(ctx context.Context) {
	lastServed, looked := map[string]time.Time{}, time.Now()
	for timing.Pause(ctx, watchLinger) {
		now := time.Now()
		for _, member := range b.log.Serving() {
			lastServed[member] = now
		}
		if now.Sub(looked) < absentLinger {
			continue
		}
		var stored []state.WatchedFilter
		b.locked(func(s *state.State) { stored = s.WatchedFilters() })
		var removals []*proposal
		for _, f := range stored {
			if _, member := f.Names(); member != b.log.Node() && lastServed[member].Before(looked) {
				removals = append(removals, b.submit(newProposal(f.Removal())))
			}
		}
		looked = now
		_ = b.awaitAll(ctx, removals) // what is left is tried again
	}
}
