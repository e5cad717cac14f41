package diagnose

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// The bounds on the publications that stand for the whole input.
const (
	SpreadCount = 10_000
	SpreadBytes = 8 << 20
)

// A Sample keeps a bounded part of an input of any size: a spread of all its
// publications, which shows what names and values they have, and an unbroken
// stretch of those that pass a filter, on which patterns can be run again.
type Sample struct {
	pattern *language.Pattern
	run     Run
	spread  spread
	stretch stretch
	added   uint64
	// last is the end of the input, which may be what moves the clock of "by".
	last publication.Event
	// matched is set once only warnings can be wanted.
	matched bool
	// wary is set if the pattern can get any.
	wary bool
}

// NewSample returns an empty sample for a pattern.
func NewSample(pattern *language.Pattern, run Run) *Sample {
	// Each predicate is tried on all of the spread, so many of them get a smaller one.
	const mostTriedBytes = 32 * SpreadBytes
	predicates := 0
	eachPredicate(pattern, func(*language.Predicate) { predicates++ })
	return &Sample{
		pattern: pattern, run: run, wary: isWary(pattern),
		spread: spread{maxBytes: min(SpreadBytes, mostTriedBytes/max(1, predicates))}, stretch: newStretch(pattern),
	}
}

// Add is given each publication of a file in turn, and whether anything has
// matched so far. It copies what it keeps, and reads none of it.
func (s *Sample) Add(data []byte, matched bool) {
	s.added++
	if s.matched = matched; matched && !s.wary {
		return
	}
	s.spread.add(s.added, s.run.Now, data)
	if !matched && s.pattern.By != nil {
		s.last = publication.Event{Position: s.added, Time: s.run.Now, Data: append(s.last.Data[:0], data...)}
	}
}

// AddEvent is Add for a publication from a journal.
func (s *Sample) AddEvent(e publication.Event) { s.spread.add(e.Position, e.Time, e.Data) }

// Matched notes that the pattern has a match, so only Warnings will be asked for.
func (s *Sample) Matched() { s.matched = true }

// Skipped notes that some publications were never given to AddEvent.
func (s *Sample) Skipped() { s.spread.partial = true }

// Keep is given each publication that passes the constant predicates of some of
// the pattern's filters, with their numbers. It suits offline.Matcher.Observe.
func (s *Sample) Keep(e publication.Event, terms []int) {
	s.stretch.add(e, terms, s.matched)
}

// Consider is Keep for a caller that has not tried the filters. It reports
// whether there is room for more.
func (s *Sample) Consider(e publication.Event) (more bool) {
	var terms []int
	for term, filter := range s.pattern.Filters {
		if filter.Matches(e.Data) {
			terms = append(terms, term)
		}
	}
	if len(terms) > 0 {
		s.Keep(e, terms)
	}
	return !s.stretch.cutShort
}

// CutShort notes that some publications after the last were never given to Consider.
func (s *Sample) CutShort() { s.stretch.cutShort = true }

// A spread holds runs of neighbouring publications from all over the input.
// Whenever it is full it halves its share, and chooses by a hash, so that data
// which repeats in a cycle cannot hide from it.
type spread struct {
	events          []publication.Event
	bytes, maxBytes int
	halvings        int
	partial         bool
}

func (s *spread) wants(position uint64) bool {
	const neighbours = 32
	// The first run hashes to 0, so the start of the input always stays.
	return (position/neighbours*0x9E3779B97F4A7C15)>>(64-s.halvings) == 0
}

func (s *spread) add(position uint64, logTime int64, data []byte) {
	for s.wants(position) {
		if len(s.events) < SpreadCount && s.bytes <= s.maxBytes {
			s.events = append(s.events, publication.Event{Position: position, Time: logTime, Data: bytes.Clone(data)})
			s.bytes += len(data)
			return
		}
		if s.partial = true; !s.halve() {
			return
		}
	}
}

// halve reports false if it could not, as a single run fills the spread.
func (s *spread) halve() bool {
	if s.events[len(s.events)-1].Position-s.events[0].Position < 64 || s.halvings == 63 {
		return false
	}
	s.halvings++
	s.events = slices.DeleteFunc(s.events, func(e publication.Event) bool { return !s.wants(e.Position) })
	s.bytes = sizeOf(s.events)
	return true
}

func sizeOf(events []publication.Event) (size int) {
	for _, e := range events {
		size += len(e.Data)
	}
	return size
}

// A stretch holds every publication that passes a filter, between two positions.
// With one missing from the middle, a "!" term would seem to have held.
type stretch struct {
	events []publication.Event
	bytes  int
	// firsts holds the first few to pass each filter, wherever they were.
	firsts     [][]publication.Event
	firstBytes int
	// awaited holds the filters that a match needs, and that nothing has passed yet.
	awaited []int
	// startedLate and cutShort are set if some were dropped before it, and after.
	startedLate, cutShort bool
}

// The bounds on a stretch. Warnings need much less than a search for near misses.
const (
	stretchCount, stretchBytes = 200_000, 48 << 20
	warningCount, warningBytes = 5_000, 2 << 20
	firstsOfTerm               = 20
)

func newStretch(p *language.Pattern) stretch {
	return stretch{firsts: make([][]publication.Event, len(p.Filters)), awaited: requiredTerms(p.Root)}
}

func (s *stretch) add(e publication.Event, terms []int, matched bool) {
	for _, term := range terms {
		if len(s.firsts[term]) == 0 {
			s.awaited = slices.DeleteFunc(s.awaited, func(t int) bool { return t == term })
		}
		if len(s.firsts[term]) < firstsOfTerm && s.firstBytes < SpreadBytes {
			s.firsts[term], s.firstBytes = append(s.firsts[term], e.Clone()), s.firstBytes+len(e.Data)
		}
	}
	full := len(s.events) >= stretchCount || s.bytes >= stretchBytes
	if s.cutShort || full || matched && (len(s.events) >= warningCount || s.bytes >= warningBytes) {
		s.cutShort = true
		return
	}
	s.events, s.bytes = append(s.events, e.Clone()), s.bytes+len(e.Data)
	// It slides on until the rarest filter has been passed, with room for what follows that.
	if len(s.awaited) > 0 && (len(s.events) >= stretchCount*3/4 || s.bytes >= stretchBytes*3/4) {
		s.events, s.startedLate = slices.Delete(s.events, 0, len(s.events)/2), true
		s.bytes = sizeOf(s.events)
	}
}

// merged returns the publications of several lists, in order and once each.
func merged(lists ...[]publication.Event) []publication.Event {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b publication.Event) int { return cmp.Compare(a.Position, b.Position) })
	return slices.CompactFunc(all, func(a, b publication.Event) bool { return a.Position == b.Position })
}
