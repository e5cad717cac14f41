package feed

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// A Range is the part of the journal that a subscription covers, where its
// filters do not say otherwise. Neither bound is relative.
type Range struct {
	Created     Point
	From, Until subscription.Bound
}

// A span is the range of one filter, edges included.
type span struct {
	from, until Point
}

var endless = Point{math.MaxUint64, Never}

func (r span) contains(event *publication.Event) bool {
	return r.from.Position <= event.Position && event.Position <= r.until.Position &&
		r.from.Time <= event.Time && event.Time <= r.until.Time
}

// Later adds a duration to a log time, and stays within the log times.
func Later(logTime, nanos int64) int64 {
	return max(1, logTime+min(nanos, subscription.Latest-logTime))
}

// spanOf returns a filter's range. Only "earliest" gives a zero start.
func (r *Range) spanOf(f *language.Filter) span {
	s := span{until: endless}
	switch from := r.boundOf(f.Start, r.From); from.Kind {
	case subscription.Earliest:
	case subscription.AtTime:
		s.from.Time = max(1, from.Value)
	case subscription.AtPosition:
		s.from.Position = uint64(max(1, from.Value))
	default:
		s.from.Position = r.Created.Position + 1
	}
	switch until := r.boundOf(f.End, r.Until); until.Kind {
	case subscription.Now:
		s.until.Time = r.Created.Time
	case subscription.AtTime, subscription.Earliest:
		s.until.Time = min(max(1, until.Value), subscription.Latest)
	case subscription.AtPosition:
		s.until.Position = uint64(until.Value)
	default:
	}
	return s
}

func (r *Range) boundOf(own language.Bound, otherwise subscription.Bound) subscription.Bound {
	switch own.Kind {
	case language.BoundEarliest:
		return subscription.Bound{Kind: subscription.Earliest}
	case language.BoundInstant:
		return subscription.Bound{Kind: subscription.AtTime, Value: own.Nanos}
	case language.BoundRelative:
		return subscription.Bound{Kind: subscription.AtTime, Value: Later(r.Created.Time, own.Nanos)}
	default:
		return otherwise
	}
}

// EndsBefore reports whether a feed with this filter has ended before it meets a mark.
func (r *Range) EndsBefore(filter subscription.Filter, m *Mark) bool {
	pattern, err := Parse(filter)
	if err != nil {
		return false // compiling it will say so
	}
	return !slices.ContainsFunc(pattern.Filters, func(f *language.Filter) bool {
		until := r.spanOf(f).until
		return until.Position > m.At.Position && until.Time >= m.At.Time
	})
}

// Start puts a new, compiled feed before the first retained publication in its
// range. It covers nothing before floor, and "earliest" begins after the
// position earliest. If the range reaches into what is trimmed, Start returns
// the first position lost, and otherwise 0.
func (f *Feed) Start(head, trimmed, floor Point, earliest uint64) (firstLost uint64) {
	f.Position, firstLost = head.Position, trimmed.Position+1
	for i := range f.spans {
		from := &f.spans[i].from
		if *from == (Point{}) {
			from.Position = earliest + 1
		}
		*from = Point{max(from.Position, floor.Position, 1), max(from.Time, floor.Time)}
		if from.Time <= head.Time {
			f.Position = min(f.Position, max(from.Position-1, trimmed.Position))
		}
		if from.Time <= trimmed.Time {
			firstLost = min(firstLost, from.Position)
		}
	}
	if firstLost > trimmed.Position {
		return 0
	}
	return firstLost
}
