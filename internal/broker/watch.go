package broker

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/latest"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

// A WatchRequest asks for a stream of notifications.
type WatchRequest struct {
	Filter      string
	From, Until subscription.Bound
	// After is a notification's cursor, which stands in for From and Until.
	After string
	// Latest is a name or a variable. History then gives only the last match for
	// each of its values, and From is the earliest by default.
	Latest string
	// Trace has an aggregate's values recorded, for Status.
	Trace bool
	// wake is set for a Follower. counted says that it takes the place of one among its token's watches.
	wake    func()
	counted bool
}

// A Watch is a subscription that lives only while it is read, by one goroutine.
type Watch struct {
	broker  *Broker
	feed    *state.Watch
	ready   timing.Bell
	pattern *language.Pattern
	// trace is nil unless it was asked for.
	trace *annotate.Trace
	// batch is what Next returned last. If drained, there is no more until ready rings.
	batch   *WatchBatch
	drained bool
	// memory is for the batch. If that is empty for want of room, lacking is how much the next notification needs.
	memory  StreamMemory
	lacking int
	// history is how many publications it had to pass when it opened, until Progress has said so.
	history uint64
	// latest is nil unless it is still giving the latest matches.
	latest *latestPhase
	// uncount takes it off its token's watches.
	uncount func()
}

// Watch starts a watch, which must be closed.
func (b *Broker) Watch(ctx context.Context, r WatchRequest) (*Watch, error) {
	caller, err := access.Require(ctx, access.Watch)
	if err != nil {
		return nil, err
	}
	latestDue, err := r.prepareLatest()
	if err != nil {
		return nil, err
	}
	filter := subscription.Filter{Text: r.Filter, Scope: caller.Filter().String()}
	err = b.stampFilter(&filter, subscription.Filter{})
	var cursor state.Cursor
	if err == nil && r.After != "" {
		cursor, err = state.ParseCursor(r.After)
		if filter.Level = cursor.Level(); err == nil && cursor.Space != b.tag {
			err = invalid("the cursor is from another space, or from a deleted one of this name")
		}
	}
	if err != nil {
		return nil, err
	}
	pattern, err := b.checkFilter(filter, access.MaxRegexpWork(ctx))
	if err = cmp.Or(err, context.Cause(b.serving)); err != nil {
		return nil, err
	}
	var table *latest.Table
	if r.Latest != "" {
		if table, err = latest.New(r.Latest, pattern, rand.Uint64()); err != nil {
			return nil, err
		}
	}
	if err := b.reserve(growth{memoryBytes: watchBytes + 2*compiledBytes(&filter) + indexBytes(nil, pattern)}); err != nil {
		return nil, err
	}
	if r.Until = onClock(r.Until); r.After == "" && b.needsClock(pattern, r.Until) {
		// Its "now" must be the clock's, and log time stands still on an idle broker.
		_, err = b.propose(ctx, &entry.Tick{})
	}
	if err != nil {
		return nil, err
	}
	uncount := func() {}
	if !r.counted {
		if uncount, err = b.tokens.usage.openWatch(caller); err != nil {
			return nil, err
		}
	}
	startIn := func(s *state.State) state.Cursor {
		if r.After != "" {
			return cursor
		}
		fresh := s.NewCursor(rand.Uint64(), onClock(r.From), r.Until)
		fresh.Space = b.tag
		return fresh
	}
	asked, err := b.askForWatch(ctx, filter, r.After != "", startIn)
	if err != nil {
		uncount()
		return nil, err
	}
	var w *Watch
	err = b.read(ctx, func(s *state.State) (err error) {
		if err := s.CheckHolding(caller.Owner()); err != nil && !pattern.Plain() {
			return err
		}
		cursor = startIn(s)
		b.confirmWatch(s, asked)
		shown := cursor
		shown.Traced = r.Trace && pattern.Having != nil
		shown.Lapsed = asked.needed != "" && !s.WatchedSince(asked.needed, cursor)
		if r.wake != nil {
			w, err = b.openFollowed(s, filter, pattern, shown, r.wake)
			return err
		}
		if w, err = b.openWatch(s, caller, filter, pattern, shown); err != nil || !latestDue {
			return err
		}
		// Opened in the same turn, the two catch up at the same place.
		w.latest = &latestPhase{table: table}
		if w.latest.survey, err = b.openWatch(s, caller, filter, pattern, cursor); err != nil {
			w.closeIn(s)
		}
		return err
	})
	if err != nil {
		uncount()
		return nil, err
	}
	w.uncount = uncount
	return w, nil
}

func (b *Broker) openWatch(s *state.State, caller *access.Principal, filter subscription.Filter, pattern *language.Pattern, cursor state.Cursor) (*Watch, error) {
	if b.reportUsage(); !b.shares.watches.Fits(1) {
		return nil, problem.New(problem.LimitReached, "this broker has its limit of %d watches open", len(b.waiters.watches))
	}
	feed, err := s.OpenWatch(filter, pattern, cursor)
	if err != nil {
		return nil, err
	}
	if feed.InHistory() && b.waiters.watchesInHistory() >= maxScanningWatches {
		s.CloseWatch(feed)
		return nil, problem.New(problem.LimitReached, "this broker has its limit of %d watches reading history", maxScanningWatches)
	}
	s.OwnWatch(feed, caller.Owner())
	w := &Watch{broker: b, feed: feed, ready: timing.NewBell(), pattern: pattern, memory: b.NewStreamMemory(caller)}
	if cursor.Traced {
		w.startTrace()
	}
	b.waiters.watches[feed] = w.ready
	_, w.history = s.Progress(feed)
	return w, nil
}

// needsClock reports whether it matters to a new watch what time it is. With links, that tells a query from a live watch.
func (b *Broker) needsClock(pattern *language.Pattern, until subscription.Bound) bool {
	return pattern.Timed() || len(rangesOf(pattern)) > 0 || b.watched.linked.Load() && until.Kind == subscription.AtTime
}

// onClock fixes a bound that counts from now.
func onClock(b subscription.Bound) subscription.Bound {
	if b.Kind != subscription.Relative {
		return b
	}
	return subscription.Bound{Kind: subscription.AtTime, Value: subscription.Nanos(time.Now().Add(time.Duration(b.Value)))}
}

func (w *waiters) watchesInHistory() (count int) {
	if len(w.watches) < maxScanningWatches {
		return 0
	}
	for watch := range w.watches {
		if watch.InHistory() {
			count++
		}
	}
	return count
}

// Ended reports whether the end notice has been returned, by this watch or by
// the one that it resumes.
func (w *Watch) Ended() (ended bool) {
	w.broker.locked(func(*state.State) { ended = w.feed.Ended() })
	return ended
}

// Progress returns how many publications of history the watch has passed, and
// how many there are. Both are 0 once it is live.
func (w *Watch) Progress() (done, total uint64) {
	if total, w.history = w.history, 0; total > 0 {
		return 0, total // however fast the scan is, its reader hears that there was one
	}
	w.broker.locked(func(s *state.State) {
		if done, total = s.Progress(w.feed); w.latest != nil {
			done, total = w.latest.progress(s, done, total)
		}
	})
	return done, total
}

// Close ends the watch, and any scan for it.
func (w *Watch) Close() {
	w.endLatest()
	w.memory.Set(0)
	w.broker.releaseWatch(w.feed)
	w.broker.locked(w.closeIn)
	if w.uncount != nil {
		w.uncount()
	}
}

func (w *Watch) closeIn(s *state.State) {
	s.CloseWatch(w.feed)
	delete(w.broker.waiters.watches, w.feed)
	delete(w.broker.waiters.followers, w.feed)
}
