package state

import (
	"slices"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
)

// On the live path a feed runs while its entry is applied, with the state
// locked. So each record has a budget of work, of which a feed may spend a
// quarter of what is left. One that would spend more falls behind instead.
const (
	recordWork = 50_000_000
	// Even when nothing is left, a feed may take a few plain matches. Falling
	// behind would cost more.
	minShareWork = 15 * feed.HitWork
)

// A subFeed is a subscription's feed, with what the state knows of it while it is lent.
type subFeed struct {
	stats      engine.Stats
	correlates bool
	// costly: its latest slice had an operation too heavy for the live path.
	costly bool
	feed.Feed
	places
}

const reasonBeforeRetained = "the range starts before the earliest publication retained"

// start sets a new feed going, live or from the past. It covers nothing before
// floor, and earliest is the position after which "earliest" begins.
func (s *State) start(sub *sub, pattern *language.Pattern, floor feed.Point, earliest uint64) {
	f := sub.newFeed(sub.settings(), 0)
	if err := f.Compile(&s.feeds, pattern); err != nil {
		s.fail(err)
		return
	}
	s.activate(sub).feed, f.correlates = f, f.MayCorrelate()
	if firstLost := f.Start(s.head, s.trimmed, floor, earliest); firstLost != 0 {
		// It is older than what follows it, and must go with any trim that takes that.
		gap := &feed.Notice{Queued: s.trimmed.Time + 1, Notification: notification.Notification{
			Kind: notification.Gap, Reason: reasonBeforeRetained, Version: sub.version,
			Position: s.trimmed.Position, Time: s.trimmed.Time, FirstPosition: firstLost, LastPosition: s.trimmed.Position,
		}}
		s.enqueue(sub, gap.Item())
	}
	// A range that is over by position needs none of history.
	if f.Position < s.head.Position && !f.OverAt(feed.Point{Position: f.Position}) {
		s.setLag(sub, &lag{position: f.Position, settings: f.Settings})
		if !f.OverAt(s.here()) { // or else it will never be live
			f.handles = s.addSuspended(sub, f.Pattern())
		}
	} else {
		s.goLive(sub)
	}
	s.refresh(sub)
}

func (sub *sub) newFeed(settings feed.Settings, position uint64) *subFeed {
	return &subFeed{Feed: feed.Feed{Range: sub.covers(), Settings: settings, Position: position}}
}

// goLive puts a feed that has nothing more to see of history on the live path.
func (s *State) goLive(sub *sub) {
	if s.addToIndex(sub); sub.feed != nil {
		s.endLive(sub, s.worker.CatchUp(&sub.feed.Feed, s.beginLive(sub, sub.feed.Position), s.now))
	}
}

// addToIndex replaces any terms that a feed has there. It drops the feed, if the index alone can stand for it.
func (s *State) addToIndex(sub *sub) {
	defer s.removePlaces(sub.feed.takePlaces()) // last, so that what the old and the new share is not built again
	switch f := sub.feed; {
	case sub.ended:
	case f.Redundant(s.here()):
		sub.feed = nil
		s.addBare(sub, f.Filters()[0])
	default:
		f.handles = engine.AddTerms(s.index, f.Pattern(), sub.slot, nil)
		if last := f.LastPosition(); last > s.head.Position {
			s.positionEnds.add(int64(last), sub.number, sub)
		}
	}
}

func (s *State) addBare(sub *sub, filter *language.Filter) {
	sub.handle = s.index.Add(filter, engine.Tag(sub.slot, 0)|engine.TagBare)
}

// unindex takes a feed off the live path for good.
func (s *State) unindex(sub *sub) {
	switch f := sub.feed; {
	case sub.ended:
	case f == nil:
		s.index.Remove(sub.handle)
	default:
		s.removePlaces(f.takePlaces())
		s.forgetPositionEnd(sub)
	}
}

func (s *State) forgetPositionEnd(sub *sub) {
	s.positionEnds.remove(int64(sub.feed.LastPosition()), sub.number)
}

// giveFeed is for a subscription that the index alone has served.
func (sub *sub) giveFeed(settings feed.Settings) {
	sub.active().feed = sub.newFeed(settings, 0)
	sub.feed.handles = []index.Handle{sub.handle}
}

// workLeftFor returns how much more of this record's budget a feed may spend.
func (s *State) workLeftFor(sub *sub) int {
	if sub.spentIn != s.record {
		sub.spentIn, sub.spent = s.record, 0
	}
	return max(minShareWork, (s.recordWork-s.recordSpent)/4) - int(sub.spent)
}

// spend follows workLeftFor.
func (s *State) spend(sub *sub, work int) {
	sub.spent += int32(min(work, recordWork))
	sub.cpu += int64(work)
	s.recordSpent += work
}

// beginLive returns the slice for one operation on a live feed that has seen a position.
func (s *State) beginLive(sub *sub, position uint64) *feed.Slice {
	sl := &s.scratch.slice
	*sl = feed.Slice{Items: sl.Items[:0], Allowance: s.allowanceOf(sub), MaxOperationWork: feed.CostlyWork}
	s.limitMemory(sub, sl)
	if left := s.workLeftFor(sub); !sub.feed.costly {
		sl.MaxWork = left
	}
	sub.feed.Position = position
	return sl
}

// endLive takes in the slice. A feed that did not get through falls behind.
func (s *State) endLive(sub *sub, through bool) {
	sl := &s.scratch.slice
	s.spend(sub, sl.Work)
	if sub.feed.Ended {
		s.unindex(sub)
	}
	if s.collect(sub, sl); through {
		s.rescheduleAfter(sub, sl)
	} else {
		s.fallBehind(sub, sub.feed.Position)
		s.stopped(sub, sl.Stop)
	}
	clear(sl.Items)
}

// collect queues what a slice produced, and brings the counts of its feed up to date.
func (s *State) collect(sub *sub, sl *feed.Slice) {
	if sl.Err != nil {
		s.fail(sl.Err)
	}
	items := sl.Items
	if sl.CaughtUp.Time != 0 {
		s.enqueueAll(sub, items[:sl.ItemsBefore])
		s.caughtUp(sub.watch, sl.CaughtUp)
		items = items[sl.ItemsBefore:]
	}
	s.enqueueAll(sub, items)
	f := sub.feed
	if sl.Heaviest > feed.CostlyWork || sl.Work > 0 {
		f.costly = sl.Heaviest > feed.CostlyWork
	}
	if f.Ended && !sub.ended && sub.watch == nil {
		s.noteUnwanted()
	}
	sub.ended, f.correlates = f.Ended, f.MayCorrelate()
	s.account(sub, f.Stats())
}

func (s *State) enqueueAll(sub *sub, items []feed.Item) {
	for _, it := range items {
		s.enqueue(sub, it)
	}
}

// account moves the node's counters to a feed's new counts, which a fresh filter resets.
func (s *State) account(sub *sub, now engine.Stats) {
	was := &sub.feed.stats
	if now == *was {
		return
	}
	s.stats.Holding += now.Holding - was.Holding
	s.holders += min(now.Holding, 1) - min(was.Holding, 1)
	s.stats.Late += max(now.Late, was.Late) - was.Late
	s.stats.Unreadable += max(now.Unreadable, was.Unreadable) - was.Unreadable
	s.stats.Future += max(now.Future, was.Future) - was.Future
	if now.HoldingBytes != was.HoldingBytes {
		s.countHeld(sub, now.HoldingBytes)
	}
	*was = now
	s.checkAllowance(sub)
}

// addMark leaves a mark for a feed, which meets it at once if it is live and can
// afford to. before is the settings up to here.
func (s *State) addMark(sub *sub, m feed.Mark, before feed.Settings) {
	if m.At = s.here(); sub.lag == nil && s.meetLive(sub, &m, before) {
		return
	}
	sub.lag.marks = append(sub.lag.marks, m)
}

// meetLive reports whether a live feed met a mark. If not, it has fallen behind.
func (s *State) meetLive(sub *sub, m *feed.Mark, before feed.Settings) (met bool) {
	switches, bare := m.Kind == feed.MarkFilter && !sub.ended, sub.feed == nil
	if bare {
		sub.giveFeed(before)
		sub.feed.StandIn()
	} else if switches {
		s.forgetPositionEnd(sub)
	}
	f, sl := &sub.feed.Feed, s.beginLive(sub, s.head.Position)
	after := sl.Allowance
	sl.Allowance = feed.AllowanceBefore([]feed.Mark{*m}, after)
	met = s.worker.Meet(f, sl, m)
	sl.Allowance = after
	s.endLive(sub, met && s.worker.Advance(f, sl, s.now, nil))
	switch {
	case sub.lag != nil || s.err != nil:
	case switches:
		s.addToIndex(sub)
	case bare:
		sub.active().feed = nil
	}
	return met
}

// advanceLive moves a live feed's clock to the present.
func (s *State) advanceLive(sub *sub) {
	if sub.lag == nil && sub.feed != nil {
		s.endLive(sub, s.worker.Advance(&sub.feed.Feed, s.beginLive(sub, s.head.Position), s.now, nil))
	}
}

// dropFeed frees a feed that is on neither path. One that holds much is left to
// a scan, which runs outside the lock, and one that is lent to its return.
func (s *State) dropFeed(sub *sub, lent bool) {
	f := sub.feed
	if f == nil {
		return
	}
	if !lent {
		s.closeFeed(f)
	}
	s.account(sub, engine.Stats{})
	sub.feed = nil
}

func (s *State) closeFeed(f *subFeed) {
	const mostUnderLock = 256
	if f.Stats().Holding <= mostUnderLock {
		f.Close()
		return
	}
	s.discarded, s.wakeups.Scan = append(s.discarded, &f.Feed), true
}

// TakeDiscarded returns feeds that nothing uses any longer, for the caller to
// close. Wakeups.Scan says when there are some.
func (s *State) TakeDiscarded() []*feed.Feed {
	taken := slices.Clip(s.discarded)
	s.discarded = nil
	return taken
}
