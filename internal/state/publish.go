package state

import (
	"slices"

	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

const (
	// runEvents are matched together, and the feeds of fetchEvents fetched together.
	runEvents    = 512
	fetchEvents  = 16
	maxFetchTags = 1024
	// A publication whose slow tests cost more is matched again, with each paid for beforehand.
	maxAheadSlowWork = 4 * feed.CostlyWork
	// fallBehindWork is the cost of taking one feed off the live path.
	fallBehindWork = 2000
)

func (s *State) publish(e *entry.Publish, result *Result) error {
	if err := s.checkSource(e); err != nil {
		return err
	}
	first, last := s.head.Position+1, s.head.Position+uint64(e.Count)
	if answer, fresh, err := s.requests.Add(e, dedupe.Answer{First: first, Last: last}, s.now, s.level); !fresh {
		result.First, result.Last = answer.First, answer.Last
		return err
	}
	run, ahead := s.scratch.run[:0], s.previewed()
	for event := range e.Events(first, s.now) {
		if run = append(run, event); len(run) == cap(run) || event.Position == last {
			previewed := min(len(ahead), len(run))
			s.routeAll(run, ahead[:previewed])
			run, ahead = run[:0], ahead[previewed:]
		}
	}
	used := min(e.Count, runEvents)
	clear(s.scratch.run[:used])
	clear(s.scratch.data[:used])
	result.First, result.Last, result.Stored = first, last, true
	return nil
}

// Repeat reports whether e has been stored before, and if so gives the answer for it.
func (s *State) Repeat(e *entry.Publish, result *Result) (bool, error) {
	answer, known, err := s.requests.Lookup(e)
	result.First, result.Last = answer.First, answer.Last
	return known, err
}

// A liveMeter charges the live index's slow tests to their feeds, and notes
// those that cannot afford them.
type liveMeter struct {
	*State
	refused []*sub
}

func (m *liveMeter) Allow(tag uint64, work int) bool {
	sub := m.slots[engine.SlotOf(tag)]
	if work > min(m.workLeftFor(sub), feed.CostlyWork) {
		m.refused = append(m.refused, sub)
		return false
	}
	m.spend(sub, work)
	return true
}

// Undecided leaves the filter to a lane.
func (m *liveMeter) Undecided(tag uint64) { m.refused = append(m.refused, m.slots[engine.SlotOf(tag)]) }

// indexOverworked reports whether all that the index does for the rest of this record counts against
// feeds. A search is allowed as much more as it would take to leave every feed behind, since ending it may take that.
func (s *State) indexOverworked() bool {
	free := 4 * s.recordWork
	return s.recordIndexWork.Verifying > free || s.recordIndexWork.Finding > free+fallBehindWork*s.index.Len()
}

// routeAll matches publications ahead, on several cores, and then routes them in
// order. A publication can take feeds off the live path, but never adds one, so
// matching ahead finds too many at worst. The first may have results already.
func (s *State) routeAll(events []publication.Event, ahead []index.Result) {
	data := s.scratch.data[:len(events)]
	for i := range events {
		data[i] = events[i].Data
	}
	for next := 0; next < len(events); ahead = nil {
		if s.indexOverworked() {
			s.routeMetered(&events[next])
			next++
			continue
		}
		if len(ahead) == 0 {
			ahead = s.index.MatchAhead(data[next:], maxAheadSlowWork)
		}
		s.fetchSubs(ahead[:min(len(ahead), fetchEvents)])
		for results := range slices.Chunk(ahead, fetchEvents) {
			s.fetchFeeds(results)
			ahead = ahead[len(results):]
			s.fetchSubs(ahead[:min(len(ahead), fetchEvents)])
			for i := range results {
				s.worker.Fetcher.Next(s.now)
				s.routeResult(&events[next], &results[i])
				next++
			}
		}
	}
	s.worker.Fetcher.Reset() // so that it keeps no engine alive
}

// fetchSubs fetches the subscriptions that will be routed to after the next few, and lists their tags.
func (s *State) fetchSubs(results []index.Result) {
	tags := s.scratch.fetched[:0]
	for i := range results {
		tags = append(tags, results[i].Tags[:min(len(results[i].Tags), maxFetchTags-len(tags))]...)
	}
	subs := s.scratch.fetchedSubs[:0]
	for _, tag := range tags {
		subs = append(subs, s.slots[engine.SlotOf(tag)])
	}
	prefetch.Each(subs)
	s.scratch.fetched, s.scratch.fetchedSubs = tags, subs
}

// fetchFeeds follows fetchSubs with the rest of what routing will touch, so that the cache misses overlap.
func (s *State) fetchFeeds(results []index.Result) {
	for _, sub := range s.scratch.fetchedSubs {
		if sub != nil && sub.activity != &idle {
			prefetch.Value(sub.activity)
		}
	}
	clear(s.scratch.fetchedSubs)
	s.worker.Fetcher.Reset()
	if slices.ContainsFunc(s.scratch.fetched, func(tag uint64) bool { return tag&engine.TagBare == 0 }) {
		s.listEngines(results)
	}
}

func (s *State) listEngines(results []index.Result) {
	tags := s.scratch.fetched
	for _, tag := range tags {
		if f := s.slots[engine.SlotOf(tag)].feed; f != nil {
			prefetch.Value(f)
		}
	}
	for i := 0; len(tags) > 0; i++ {
		s.worker.Fetcher.AddPublication()
		own := min(len(results[i].Tags), len(tags))
		for _, tag := range tags[:own] {
			if sub := s.slots[engine.SlotOf(tag)]; tag&engine.TagBare == 0 && sub.isLive() { // and so not lent
				sub.feed.AddTo(&s.worker.Fetcher)
			}
		}
		tags = tags[own:]
	}
}

func (s *State) routeResult(event *publication.Event, result *index.Result) {
	if result.TooCostly {
		s.routeMetered(event)
		return
	}
	s.recordIndexWork.Add(result.Work)
	for _, charge := range result.Charges {
		if s.slots[engine.SlotOf(charge.Tag)].isLive() {
			s.scratch.meter.Allow(charge.Tag, charge.Work)
		}
	}
	s.leaveRefused()
	s.route(event, result.Tags)
}

// routeMetered matches one publication, and does no slow test that its feed cannot pay for.
func (s *State) routeMetered(event *publication.Event) {
	tags, work := s.index.MatchMetered(event.Data, s.scratch.tags[:0], &s.scratch.meter, s.indexOverworked())
	s.scratch.tags = tags
	s.recordIndexWork.Add(work)
	s.leaveRefused()
	s.route(event, tags)
}

// leaveRefused leaves behind the feeds for which the next publication was not judged.
func (s *State) leaveRefused() {
	meter := &s.scratch.meter
	for _, sub := range meter.refused {
		if sub.isLive() {
			s.snapshotBeforeWrite(sub)
			s.fallBehind(sub, s.head.Position)
			s.stopped(sub, feed.OutOfWork)
		}
	}
	clear(meter.refused)
	meter.refused = meter.refused[:0]
}

func (sub *sub) isLive() bool { return sub.lag == nil && !sub.ended }

// route gives a publication to the feeds whose tags it matched.
func (s *State) route(event *publication.Event, tags []uint64) {
	s.head = feed.Point{Position: event.Position, Time: event.Time}
	others := tags[:0]
	for _, tag := range tags {
		if tag&engine.TagBare == 0 {
			others = append(others, tag)
		} else if sub := s.slots[engine.SlotOf(tag)]; sub.isLive() {
			s.offerBare(sub, event)
		}
	}
	slices.Sort(others)
	for len(others) > 0 {
		slot, terms, rest := s.worker.CutTerms(others)
		if sub := s.slots[slot]; sub.isLive() {
			s.snapshotBeforeWrite(sub)
			s.endLive(sub, s.worker.OfferNow(&sub.feed.Feed, s.beginLive(sub, event.Position-1), event, terms))
		}
		others = rest
	}
	for {
		sub, due := s.positionEnds.popDue(int64(event.Position))
		if !due {
			break
		}
		s.snapshotBeforeWrite(sub)
		s.endLive(sub, s.worker.Pass(&sub.feed.Feed, s.beginLive(sub, event.Position-1), s.head, nil))
	}
}

// offerBare is the whole of the feed of one plain filter.
func (s *State) offerBare(sub *sub, event *publication.Event) {
	s.snapshotBeforeWrite(sub)
	var stop feed.Stop
	switch {
	case len(sub.items) >= freeItems && s.roomFor(sub) <= 0:
		stop = feed.OutOfRoom
	case s.workLeftFor(sub) < feed.HitWork:
		stop = feed.OutOfWork
	default:
		s.spend(sub, feed.HitWork)
		s.enqueue(sub, feed.PlainItem(event, sub.version))
		return
	}
	s.fallBehind(sub, event.Position-1)
	s.stopped(sub, stop)
}
