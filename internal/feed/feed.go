// Package feed computes a subscription's notifications from the journal's
// publications and from the marks that entries leave between them.
//
// A Feed knows nothing of delivery, reads no clock and does no I/O. It works in
// slices, and may stop between any two searches and go on later, on another
// goroutine. What it produces does not depend on where it stopped, which is why
// a costly feed can be left to fall behind.
package feed

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
	"github.com/tidings/tidings/internal/subscription"
)

// Never is later than every log time.
const Never = math.MaxInt64

// A Point is a place in the journal: a log time, and the last publication then.
type Point struct {
	Position uint64
	Time     int64
}

// A Config is what all the feeds of one journal share.
type Config struct {
	Pool *bodies.Pool
	// CompileGuard compiles subscription.Filter.Guard.
	CompileGuard subscription.GuardCompiler
	// Silences is replaced as entries are applied, while lagging feeds run.
	Silences atomic.Pointer[Silences]
}

// Settings are the parts of a subscription's version that bear on its matches.
type Settings struct {
	Version    uint32
	MaxHolding int64
	Filter     subscription.Filter
}

// A Feed is used by one goroutine at a time.
type Feed struct {
	// What every publication touches comes first, as a feed among thousands is always cold.

	// Position is the last publication that it has seen.
	Position uint64
	// program is nil until Compile.
	*program
	engine engine.Engine // nil for a plain pattern
	// ending is where the range ended, while the engine is still finishing.
	ending Point
	// Ended is set with the end notice.
	Ended bool
	// Settings are those in force at Position.
	Settings

	Range Range
	// leftOut keeps an engine's counts on show after the end.
	leftOut engine.Stats
}

// A program is what a feed derives from its filter.
type program struct {
	// end must be passed in both position and time for every span to be over.
	// Its time is 0 if all end by position.
	end Point
	// A publication is expected to cost work, and quarterWorkPerByte for each four bytes.
	work, quarterWorkPerByte int
	spans                    []span
	guards                   []subscription.Guard
	// pattern is nil after DropPattern.
	pattern *language.Pattern
}

// Parse reads a filter that is in the journal already.
func Parse(filter subscription.Filter) (*language.Pattern, error) {
	pattern, err := language.ParseAt(filter.Text, filter.Level)
	if err != nil {
		return nil, fmt.Errorf("a stored filter does not parse: %w", err)
	}
	return pattern, nil
}

// WorkToCompile is what Compile is expected to take beyond the ordinary.
func (f *Feed) WorkToCompile() int {
	if f.program != nil && !f.PatternDropped() {
		return 0
	}
	return f.SlowParseWork()
}

// SlowParseWork is what compiling the feed's filter afresh would take beyond the ordinary.
func (f *Feed) SlowParseWork() int { return ParseWork(&f.Filter) }

// ParseWork is what a filter takes beyond the ordinary. Compiling a regular expression parses it twice.
func ParseWork(filter *subscription.Filter) int {
	return 2 * (regex.ParseWork(filter.Text) + regex.ParseWork(filter.Guard) + regex.ParseWork(filter.Scope) + regex.ParseWork(filter.Bound))
}

// Compile makes a feed ready to run, with nothing held, unless it is ready
// already. pattern, if it is not nil, is the filter as parsed.
func (f *Feed) Compile(c *Config, pattern *language.Pattern) (err error) {
	if f.PatternDropped() {
		f.pattern, err = Parse(f.Filter)
	}
	if f.program != nil {
		return err
	}
	if f.program, err = c.compile(&f.Range, f.Filter, pattern); err == nil && !f.Ended {
		f.engine = engine.New(f.pattern, c.Pool)
	}
	return err
}

func (c *Config) compile(r *Range, filter subscription.Filter, pattern *language.Pattern) (_ *program, err error) {
	if pattern == nil {
		if pattern, err = Parse(filter); err != nil {
			return nil, err
		}
	}
	p := &program{pattern: pattern, spans: make([]span, len(pattern.Filters))}
	for term, f := range pattern.Filters {
		p.spans[term] = r.spanOf(f)
		if until := p.spans[term].until; until.Position != endless.Position {
			p.end.Position = until.Position
		} else {
			p.end.Time = max(p.end.Time, until.Time)
		}
	}
	if err := errors.Join(p.addBound(filter.Scope, filter.ScopeLevel), p.addBound(filter.Bound, filter.BoundLevel)); err != nil {
		return nil, err
	}
	if filter.Guard != "" {
		if c.CompileGuard == nil {
			return nil, errors.New("a stored filter has a guard, and this broker runs none")
		}
		guard, err := c.CompileGuard(filter.Guard, filter.Level)
		if err != nil {
			return nil, fmt.Errorf("a stored guard does not compile: %w", err)
		}
		p.guards = append(p.guards, guard)
	}
	if p.work = HitWork; !pattern.Plain() {
		p.work, p.quarterWorkPerByte = p.work+engineWork, max(1, len(pattern.Variables))+4*pattern.EngineWorkPerByte()
	}
	for _, g := range p.guards {
		p.work, p.quarterWorkPerByte = p.work+g.Work, p.quarterWorkPerByte+4*g.WorkPerByte
	}
	return p, nil
}

// addBound keeps from every term what does not pass a plain filter, unless that is "".
func (p *program) addBound(text string, at level.Level) error {
	if text == "" {
		return nil
	}
	bound, err := language.ParseBound(text, at)
	if err != nil {
		return fmt.Errorf("a stored bound or token's filter does not parse: %w", err)
	}
	p.guards = append(p.guards, subscription.Guard{
		Passes: func(e publication.Event) (bool, int) { return bound.Selects(e.Data), 0 }, WorkPerByte: bound.WorkPerByte(),
	})
	return nil
}

// StandIn makes f, which has no filter compiled, able to meet marks in place of
// a feed that was dropped as Redundant.
func (f *Feed) StandIn() { f.program = unbounded }

var unbounded = &program{end: Point{Time: Never}}

// CanDropPattern reports whether a feed has a pattern that only an index needs.
func (f *Feed) CanDropPattern() bool {
	return f.program != nil && f.pattern != nil && !f.Ended && f.isUnending()
}

// DropPattern frees it, if so. The feed still runs, but has no Pattern or Filters until Compile.
func (f *Feed) DropPattern() {
	if f.CanDropPattern() {
		f.pattern = nil
	}
}

// PatternDropped reports whether DropPattern has freed it.
func (f *Feed) PatternDropped() bool {
	return f.program != nil && f.program != unbounded && f.pattern == nil
}

// Pattern returns that of a compiled feed.
func (f *Feed) Pattern() *language.Pattern { return f.pattern }

// Filters returns its terms.
func (f *Feed) Filters() []*language.Filter { return f.pattern.Filters }

// Terms is how many there are.
func (f *Feed) Terms() int { return len(f.spans) }

// MayCorrelate is false for a compiled feed with no engine. Such a feed can be
// moved back to any publication that its version has seen.
func (f *Feed) MayCorrelate() bool { return f.engine != nil || f.program == nil }

// AddTo has the feed's engine fetched.
func (f *Feed) AddTo(fetcher *engine.Fetcher) { fetcher.Add(f.engine) }

// Redundant reports whether, after at, an index alone gives the same result.
func (f *Feed) Redundant(at Point) bool {
	return f.isUnending() && f.begunBy(at)
}

// isUnending reports whether a compiled feed is one plain filter, with no guard and no end.
func (f *Feed) isUnending() bool {
	return f.engine == nil && len(f.guards) == 0 && len(f.spans) == 1 && f.spans[0].until == endless
}

// LastPosition returns the position at which its range ends, or 0 if it has none.
func (f *Feed) LastPosition() uint64 { return f.end.Position }

// StartTime returns a log time before which nothing is in range.
func (f *Feed) StartTime() int64 {
	start := int64(Never)
	for _, r := range f.spans {
		start = min(start, r.from.Time)
	}
	return start
}

// OverAt reports whether nothing after at can be in range.
func (f *Feed) OverAt(at Point) bool { return f.end.Position <= at.Position && f.end.Time <= at.Time }

// Due returns the next log time at which a compiled feed has something to do,
// if no publication after the given position comes first.
func (f *Feed) Due(position uint64) int64 {
	due := int64(Never)
	if f.engine != nil {
		if at, ok := f.engine.Due(); ok {
			due = at
		}
	}
	return f.dueWith(due, position)
}

// Unfinished returns a log time before which a feed will stamp no match or gap,
// if it is given no other publication and no mark.
func (f *Feed) Unfinished(a Allowance) int64 {
	if f.engine == nil {
		return Never
	}
	limit, waitAbove := f.limits(a)
	if held := f.engine.HoldingBytes(); limit > 0 && held > limit || waitAbove > 0 && held > waitAbove {
		return 0 // what it drops is stamped as of where it stopped
	}
	return min(f.Due(f.Position), cmp.Or(f.ending.Time, f.end.Time, Never))
}

// DueAfter is Due for a feed that has just got through a slice, which knows the answer.
func (f *Feed) DueAfter(sl *Slice) int64 {
	if f.engine == nil {
		return f.dueWith(Never, f.Position)
	}
	return f.dueWith(sl.engineDue, f.Position)
}

func (f *Feed) dueWith(due int64, position uint64) int64 {
	if f.end.Time != 0 && f.end.Time != Never && position >= f.end.Position {
		due = min(due, f.end.Time+1)
	}
	return due
}

// Stats returns what the feed holds, and what it has left out.
func (f *Feed) Stats() engine.Stats {
	if f.engine != nil {
		return f.engine.Stats()
	}
	return f.leftOut
}

// Observe has every judgement of the feed's aggregate shown to a function.
func (f *Feed) Observe(observe func(engine.Judgement)) {
	if f.engine != nil {
		f.engine.Observe(observe)
	}
}

// View copies a bounded part of what the feed holds. It is nil if there is no engine.
func (f *Feed) View() *engine.View {
	if f.engine == nil {
		return nil
	}
	return f.engine.View()
}

// Close gives back what the feed holds. That takes time in proportion.
func (f *Feed) Close() {
	if f.engine != nil {
		f.engine.Close()
		f.engine = nil
	}
}
