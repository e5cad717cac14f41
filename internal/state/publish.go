package state

import (
	"slices"

	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/publication"
)

func (s *State) publish(e *entry.Publish, result *Result) error {
	first, last := s.head.position+1, s.head.position+uint64(e.Count)
	if answer, fresh, err := s.requests.Add(e, dedupe.Answer{First: first, Last: last}, s.now, s.level); !fresh {
		result.First, result.Last = answer.First, answer.Last
		return err
	}
	run := s.scratch.run[:0]
	for event := range e.Events(first, s.now) {
		if run = append(run, event); len(run) == cap(run) || event.Position == last {
			s.routeAll(run)
			run = run[:0]
		}
	}
	clear(s.scratch.run[:])
	result.First, result.Last, result.Stored = first, last, true
	return nil
}

// Repeat reports whether e has been stored before, and if so gives the answer for it.
func (s *State) Repeat(e *entry.Publish, result *Result) (bool, error) {
	answer, known, err := s.requests.Lookup(e)
	result.First, result.Last = answer.First, answer.Last
	return known, err
}

// A tag names a filter in the live index: a slot, a term number, and whether
// the feed has a program. One without needs no sorting of its hits.
const (
	tagProgram   = 1
	tagTermShift = 1
	tagSlotShift = 16
)

func makeTag(slot uint32, term int) uint64 {
	return uint64(slot)<<tagSlotShift | uint64(term)<<tagTermShift
}

// cutTerms takes the first slot's terms off sorted tags.
func (s *State) cutTerms(tags []uint64) (slot uint32, terms []int, rest []uint64) {
	slot, terms = uint32(tags[0]>>tagSlotShift), s.scratch.terms[:0]
	for len(tags) > 0 && uint32(tags[0]>>tagSlotShift) == slot {
		terms = append(terms, int(uint16(tags[0])>>tagTermShift))
		tags = tags[1:]
	}
	s.scratch.terms = terms
	return slot, terms, tags
}

const (
	runEvents  = 16
	maxRunTags = 1024
)

// routeAll matches a few publications ahead, and fetches their feeds together,
// so that the cache misses overlap. A publication can take feeds off the live
// path, but never adds one, so matching ahead finds too many at worst.
func (s *State) routeAll(events []publication.Event) {
	for len(events) > 0 {
		var ends [runEvents + 1]int
		tags, count := s.scratch.tags[:0], 0
		for ; count < len(events) && len(tags) < maxRunTags; count++ {
			tags = s.index.Match(events[count].Data, tags)
			ends[count+1] = len(tags)
		}
		var fetched uint64
		for _, tag := range tags[:min(len(tags), maxRunTags)] {
			sub := s.slots[tag>>tagSlotShift]
			fetched += sub.seq + uint64(sub.version) + sub.claimedThrough
		}
		s.scratch.tags, s.scratch.fetched = tags, fetched
		for i := range count {
			s.route(&events[i], tags[ends[i]:ends[i+1]])
		}
		events = events[count:]
	}
}

// route gives a publication to the feeds whose tags it matched.
func (s *State) route(event *publication.Event, tags []uint64) {
	s.head = point{event.Position, event.Time}
	programmed := tags[:0]
	for _, tag := range tags {
		if tag&tagProgram != 0 {
			programmed = append(programmed, tag)
		} else {
			s.takeLive(s.slots[tag>>tagSlotShift], event, nil)
		}
	}
	slices.Sort(programmed)
	for len(programmed) > 0 {
		slot, terms, rest := s.cutTerms(programmed)
		s.takeLive(s.slots[slot], event, terms)
		programmed = rest
	}

	for {
		ending, due := s.positionEnds.popDue(int64(event.Position))
		if !due {
			break
		}
		s.preserve(ending)
		s.endAtPosition(ending, s.head)
	}
	for _, full := range s.scratch.full {
		s.fallBehind(full)
	}
	s.scratch.full = s.scratch.full[:0]
}

func (s *State) takeLive(sub *sub, event *publication.Event, terms []int) {
	if sub.lag != nil || sub.ended {
		return
	}
	s.preserve(sub)
	s.take(sub, event, terms)
	if sub.engine() != nil {
		s.reschedule(sub)
	}
	if s.full(sub) {
		s.scratch.full = append(s.scratch.full, sub)
	}
}
