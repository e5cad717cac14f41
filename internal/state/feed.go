package state

import (
	"sort"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// This file computes a subscription's notifications. The live path and scans
// both go through it, which is why they agree.

const reasonBeforeRetained = "the range starts before the earliest publication retained"

// start sets a new feed going, live or from the past. It covers nothing before
// floor, and earliest is the position after which "earliest" begins.
func (s *State) start(sub *sub, pattern *language.Pattern, floor point, earliest uint64) {
	p := s.compile(sub, sub.spec.Filter, pattern)
	if !pattern.Plain() {
		p.engine = correlate.New(pattern)
	}
	s.setProgram(sub, p)

	cursor, firstLost := s.head.position, s.trimmed.position+1
	for i := range p.spans {
		from := &p.spans[i].from
		if *from == (point{}) {
			from.position = earliest + 1
		}
		*from = point{max(from.position, floor.position, 1), max(from.time, floor.time)}
		if from.time <= s.head.time {
			cursor = min(cursor, max(from.position-1, s.trimmed.position))
		}
		if from.time <= s.trimmed.time {
			firstLost = min(firstLost, from.position)
		}
	}
	if firstLost <= s.trimmed.position {
		// It is older than what follows it, and must go with any trim that takes that.
		s.enqueueNotice(sub, s.trimmed.time+1, &notification.Notification{
			Kind: notification.Gap, Reason: reasonBeforeRetained,
			Position: s.trimmed.position, Time: s.trimmed.time,
			FirstPosition: firstLost, LastPosition: s.trimmed.position,
		})
	}

	if cursor < s.head.position {
		s.setLag(sub, &lag{position: cursor, version: sub.version, filter: sub.spec.Filter})
	} else {
		s.addToIndex(sub, pattern)
	}
	s.endIfOver(sub, point{cursor, s.now})
	s.refresh(sub)
}

// endIfOver ends a feed whose range has nothing after at.position, where the
// feed stands at the log time at.time.
func (s *State) endIfOver(sub *sub, at point) {
	p := sub.program
	if sub.ended || p == nil || p.end.position > at.position {
		return
	}
	switch {
	case p.end.time == 0:
		s.end(sub, at)
	case p.end.time <= s.now && sub.lag == nil:
		s.end(sub, point{at.position, p.end.time})
	}
}

// take gives a feed a publication that passes the filters numbered in terms.
func (s *State) take(sub *sub, event *publication.Event, terms []int) {
	p := sub.program
	if p != nil {
		if terms = p.admit(event, terms); len(terms) == 0 {
			return
		}
	}
	if p == nil || p.engine == nil {
		size := uint32(len(event.Data) + len(event.Origin))
		s.enqueue(sub, item{position: event.Position, version: sub.evaluatedVersion(), size: size})
		return
	}
	if s.scratch.inputAt != event.Position {
		s.scratch.input.Reset(*event)
		s.scratch.inputAt = event.Position
	}
	outputs := p.engine.Offer(&s.scratch.input, terms, s.scratch.outputs)
	s.emit(sub, outputs, func(int64) uint64 { return event.Position })
}

// emit queues an engine's outputs. seen gives the position for a log time.
func (s *State) emit(sub *sub, outputs []correlate.Output, seen func(logTime int64) uint64) {
	for i := range outputs {
		out := &outputs[i]
		n := &notification.Notification{
			Kind: notification.Match, Position: seen(out.Time), Time: out.Time,
			MatchTime: out.MatchTime, Events: out.Events, Variables: out.Variables,
		}
		if out.Gap != "" {
			n.Kind, n.Reason = notification.Gap, out.Gap
			n.FirstPosition, n.LastPosition = out.FirstPosition, out.LastPosition
		}
		s.enqueueNotice(sub, out.Time, n)
	}
	clear(outputs)
	s.scratch.outputs = outputs[:0]
	s.account(sub.program)
}

// advance moves a feed's clock to the moment before the entry at logTime. A
// scan passes the publications around that time; the live path has seen all.
//
// What the clock decides is stamped with the time at which it fell due and the
// last publication before that, so it does not matter when ticks were written.
func (s *State) advance(sub *sub, logTime int64, around []publication.Event) {
	p := sub.program
	if sub.ended || p == nil {
		return
	}
	seen := func(before int64) uint64 {
		if sub.lag == nil {
			return s.head.position
		}
		earlier := sort.Search(len(around), func(i int) bool { return around[i].Time >= before })
		if earlier == 0 {
			return sub.lag.position
		}
		return max(sub.lag.position, around[earlier-1].Position)
	}
	ends := p.end.time != 0 && p.end.time < logTime && seen(p.end.time+1) >= p.end.position
	if ends {
		logTime = p.end.time
	}
	if p.engine != nil {
		s.emit(sub, p.engine.Advance(logTime, s.scratch.outputs), seen)
	}
	if ends {
		s.end(sub, point{seen(logTime + 1), logTime})
	}
}

// endAtPosition is for a feed that has just seen the last position of its range.
func (s *State) endAtPosition(sub *sub, at point) {
	if sub.program.end.time < at.time {
		s.end(sub, at)
	}
	s.reschedule(sub)
}

func (s *State) end(sub *sub, at point) {
	if p := sub.program; p.engine != nil {
		s.emit(sub, p.engine.Finish(at.time, s.scratch.outputs), func(int64) uint64 { return at.position })
		// The counters stay on show, but nothing is held any longer.
		s.stats.Holding -= p.stats.Holding
		p.engine, p.stats.Holding = nil, 0
	}
	left := sub.program.stats
	s.enqueueNotice(sub, never, &notification.Notification{
		Kind: notification.End, Position: at.position, Time: at.time,
		Late: left.Late, Unreadable: left.Unreadable, Future: left.Future,
	})
	if sub.lag == nil {
		s.unindex(sub)
	}
	sub.ended = true
	if sub.lag != nil {
		s.rejoin(sub)
	}
}

// switchFilter makes a feed judge publications by its next filter from at on.
func (s *State) switchFilter(sub *sub, filter subscription.Filter, fresh bool, at point) {
	pattern := s.parse(filter.Text)
	if sub.ended || pattern == nil {
		return
	}
	next := s.compile(sub, filter, pattern)
	var fired []correlate.Output
	if old := sub.engine(); old != nil && !fresh {
		next.engine, fired = old.Change(pattern, at.time, func(held publication.Event) []int {
			var terms []int
			for term, f := range pattern.Filters {
				if f.Matches(held.Data) {
					terms = append(terms, term)
				}
			}
			return next.admit(&held, terms)
		}, s.scratch.outputs)
	} else if !pattern.Plain() {
		next.engine = correlate.New(pattern)
	}

	if sub.lag == nil {
		s.unindex(sub)
	}
	s.setProgram(sub, next)
	if next.engine != nil {
		s.emit(sub, fired, func(int64) uint64 { return at.position })
	}
	if pattern.Plain() {
		s.stats.Holding -= next.stats.Holding
		next.engine, next.stats = nil, correlate.Stats{}
	}
	if sub.lag == nil {
		s.addToIndex(sub, pattern)
	} else {
		sub.lag.filter = filter
	}
	if next.end.position <= at.position && next.end.time <= at.time {
		s.end(sub, at)
	}
}
