package state

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// A span is the range of one filter, edges included.
type span struct {
	from, until point
}

var endless = point{math.MaxUint64, never}

func (r span) admits(event *publication.Event) bool {
	return r.from.position <= event.Position && event.Position <= r.until.position &&
		r.from.time <= event.Time && event.Time <= r.until.time
}

// resolve fixes a bound that counts from now.
func (s *State) resolve(b subscription.Bound) subscription.Bound {
	if b.Kind != subscription.Relative {
		return b
	}
	return subscription.Bound{Kind: subscription.AtTime, Value: later(s.now, b.Value)}
}

func (s *State) resolveUntil(b subscription.Bound) subscription.Bound {
	if b.Kind == subscription.Earliest {
		return subscription.Bound{Kind: subscription.AtPosition, Value: int64(s.trimmed.position + 1)}
	}
	return s.resolve(b)
}

// later adds a duration to a log time, and stays within the log times.
func later(logTime, nanos int64) int64 {
	return max(1, logTime+min(nanos, subscription.Latest-logTime))
}

// spanOf returns a filter's range. Only "earliest" gives a zero start.
func (sub *sub) spanOf(f *language.Filter) span {
	r := span{until: endless}
	switch from := sub.boundOf(f.Start, sub.from); from.Kind {
	case subscription.Earliest:
	case subscription.AtTime:
		r.from.time = max(1, from.Value)
	case subscription.AtPosition:
		r.from.position = uint64(max(1, from.Value))
	default:
		r.from.position = sub.created.position + 1
	}
	switch until := sub.boundOf(f.End, sub.until); until.Kind {
	case subscription.Now:
		r.until.time = sub.created.time
	case subscription.AtTime, subscription.Earliest:
		r.until.time = min(max(1, until.Value), subscription.Latest)
	case subscription.AtPosition:
		r.until.position = uint64(until.Value)
	default:
	}
	return r
}

func (sub *sub) boundOf(own language.Bound, otherwise subscription.Bound) subscription.Bound {
	switch own.Kind {
	case language.BoundEarliest:
		return subscription.Bound{Kind: subscription.Earliest}
	case language.BoundInstant:
		return subscription.Bound{Kind: subscription.AtTime, Value: own.Nanos}
	case language.BoundRelative:
		return subscription.Bound{Kind: subscription.AtTime, Value: later(sub.created.time, own.Nanos)}
	default:
		return otherwise
	}
}

// A program is all that a feed does with a publication after the index.
type program struct {
	spans []span
	// end must be passed in both position and time for every span to be over.
	// Its time is 0 if all end by position.
	end     point
	guards  []func(publication.Event) bool
	engine  *correlate.Engine // nil for a plain pattern
	stats   correlate.Stats
	handles []index.Handle
}

// parse returns nil, and stops the state machine, for a filter that an earlier
// release let into the journal and this one cannot read.
func (s *State) parse(text string) *language.Pattern {
	pattern, err := language.Parse(text)
	if err != nil {
		s.fail(errStoredFilter(err))
	}
	return pattern
}

func errStoredFilter(err error) error { return fmt.Errorf("a stored filter does not parse: %w", err) }

// compile returns a program with no engine yet.
func (s *State) compile(sub *sub, filter subscription.Filter, pattern *language.Pattern) *program {
	p := &program{spans: make([]span, len(pattern.Filters))}
	for term, f := range pattern.Filters {
		r := sub.spanOf(f)
		p.spans[term] = r
		if r.until.position != endless.position {
			p.end.position = r.until.position
		} else {
			p.end.time = max(p.end.time, r.until.time)
		}
	}
	if filter.Scope != "" {
		if scope := s.parse(filter.Scope); scope != nil {
			p.guards = append(p.guards, func(e publication.Event) bool { return InScope(scope, e.Data) })
		}
	}
	if filter.Guard != "" {
		guard, err := s.compileGuard(filter.Guard)
		if err != nil {
			s.fail(fmt.Errorf("a stored guard does not compile: %w", err))
			return p
		}
		p.guards = append(p.guards, guard)
	}
	return p
}

func (s *State) compileGuard(guard string) (func(publication.Event) bool, error) {
	if s.options.CompileGuard == nil {
		return nil, errors.New("this broker runs no guards")
	}
	return s.options.CompileGuard(guard)
}

// InScope reports whether a publication satisfies a plain pattern.
func InScope(scope *language.Pattern, data []byte) bool {
	return slices.ContainsFunc(scope.Filters, func(f *language.Filter) bool { return f.Matches(data) })
}

// admit narrows, in place, the terms that the index found for a publication.
func (p *program) admit(event *publication.Event, terms []int) []int {
	terms = slices.DeleteFunc(terms, func(term int) bool { return !p.spans[term].admits(event) })
	for _, guard := range p.guards {
		if len(terms) > 0 && !guard(*event) {
			return nil
		}
	}
	return terms
}

// redundant reports whether, after at, the index alone gives the same result.
func (p *program) redundant(at point) bool {
	first := p.spans[0]
	return p.engine == nil && len(p.guards) == 0 && len(p.spans) == 1 &&
		first.until == endless && first.from.position <= at.position+1 && first.from.time <= at.time
}

// due returns the next log time at which a feed that has seen position has
// something to do.
func (p *program) due(position uint64) int64 {
	due := int64(never)
	if p.engine != nil {
		if at, ok := p.engine.Due(); ok {
			due = at
		}
	}
	if p.end.time != 0 && p.end.time != never && position >= p.end.position {
		due = min(due, p.end.time+1)
	}
	return due
}

func (sub *sub) engine() *correlate.Engine {
	if sub.program == nil {
		return nil
	}
	return sub.program.engine
}

// setProgram replaces a feed's program, and keeps the node's counters right.
func (s *State) setProgram(sub *sub, p *program) {
	if old := sub.program; old != nil {
		s.stats.Holding -= old.stats.Holding
	}
	if sub.program = p; p != nil && p.engine != nil {
		p.stats = p.engine.Stats()
		s.stats.Holding += p.stats.Holding
	}
}

// account adds what an engine has just done to the node's counters.
func (s *State) account(p *program) {
	stats := p.engine.Stats()
	s.stats.Holding += stats.Holding - p.stats.Holding
	s.stats.Late += stats.Late - p.stats.Late
	s.stats.Unreadable += stats.Unreadable - p.stats.Unreadable
	s.stats.Future += stats.Future - p.stats.Future
	p.stats = stats
}

// addToIndex puts a feed on the live path.
func (s *State) addToIndex(sub *sub, pattern *language.Pattern) {
	if sub.ended {
		return
	}
	p := sub.program
	if p == nil || p.redundant(s.here()) {
		sub.program, sub.handle = nil, s.index.Add(pattern.Filters[0], makeTag(sub.slot, 0))
		return
	}
	for term, f := range pattern.Filters {
		p.handles = append(p.handles, s.index.Add(f, makeTag(sub.slot, term)|tagProgram))
	}
	if p.end.position > s.head.position {
		s.positionEnds.add(int64(p.end.position), sub.number, sub)
	}
}

// unindex takes a feed off the live path.
func (s *State) unindex(sub *sub) {
	switch p := sub.program; {
	case sub.ended:
	case p == nil:
		s.index.Remove(sub.handle)
	default:
		for _, handle := range p.handles {
			s.index.Remove(handle)
		}
		p.handles = nil
		s.positionEnds.remove(int64(p.end.position), sub.number)
	}
}
