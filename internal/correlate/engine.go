// Package correlate detects composite matches: publications joined by
// variables, order, count and absence.
//
// An Engine is told the time and does no I/O, so the same input always gives
// the same output. It holds waiting publications and never partial matches:
// when a publication arrives, or its window closes, a search finds the matches
// that this completes. That keeps memory in proportion to the publications, and
// lets a new filter take over from an old one by reading what it holds.
package correlate

import (
	"cmp"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// The limits on one subscription. Passing either gives a gap.
const (
	MaxHolding = 1_000_000 // waiting publications
	MaxMatches = 10_000    // matches that one publication completes
)

// An Output is a match, or a gap where matches may have been lost.
type Output struct {
	// Events is the match, in the order taken, and empty for a gap. It is
	// immutable, and a caller that has not called BuildIn may keep it.
	Events []publication.Event
	// Variables is a JSON object, or nil if the match has none.
	Variables []byte
	// Values is a JSON object of an aggregate's measures, and otherwise nil.
	Values []byte
	// Time is the log time at which it completed.
	Time int64
	// MatchTime is the time of its last publication, or an absence's deadline.
	MatchTime int64
	// Window is the length of the window whose closing completed the match, and
	// otherwise 0. Such a match rests on what did not arrive.
	Window int64
	// Gap, if not empty, tells the consumer which limit was reached.
	Gap string
	// FirstPosition and LastPosition bound the publications that a gap concerns.
	FirstPosition, LastPosition uint64
	// A gap for what "by" left out counts that by cause.
	Late, Unreadable, Future uint64
	// LeftOut is set in such a gap.
	LeftOut *LeftOut
}

// Stats counts the publications that an engine holds, and those that "by" left
// out, by cause.
type Stats struct {
	Holding                  int
	Late, Unreadable, Future uint64
	// Waiting is how many of those held are ahead of the clock of "by".
	Waiting int
	// HoldingBytes counts what is held in full, even if other engines share it.
	HoldingBytes int64
	// FirstUnreported is the first position of the losses whose gap is yet to go out, or 0.
	FirstUnreported uint64
}

// An Engine evaluates one pattern. It is not safe for concurrent use.
type Engine struct {
	// What every publication touches comes first, as an engine among thousands is always cold.

	plan *plan // made for the first publication, which many engines never see
	// source is the one being attended to: only, or one of sources.
	*source
	sources *sources
	judge   *judge // nil without "having"
	taken   uint64 // the last seq given
	// These repeat the pattern's options. sparing is set with "once" or "quiet".
	by      *language.EventTime
	within  int64
	sparing bool

	// doneAt is the log time of the last thing that it did.
	doneAt  int64
	fired   firedSets
	losses  *losses
	observe func(Judgement)
	room    *Room
	memory  account
	only    source

	pattern     *language.Pattern
	leftOut     *leftOut
	leftOutEver [flaws]uint64
	// inputEnded spares EndInput from being done again, which would change nothing.
	inputEnded bool
	// waiting counts what is buffered in all the sources.
	waiting int32
}

// New returns an engine that has seen nothing. With a pool, which may be nil,
// it shares what it holds with other engines, and must be closed.
func New(p *language.Pattern, pool *bodies.Pool) *Engine {
	e := &Engine{pattern: p, only: source{clock: newClock()}, memory: newAccount(p, pool)}
	e.by, e.within, e.sparing = p.By, int64(p.Within), p.Once || p.Quiet > 0
	if e.source = &e.only; p.By != nil && len(p.By.Per) > 0 {
		e.sources = &sources{byKey: map[string]*source{}, overheard: map[string]int64{}}
	}
	return e
}

func (e *Engine) prepare() {
	if e.plan == nil {
		e.makePlan()
	}
}

func (e *Engine) makePlan() {
	if e.plan = planFor(e.pattern); e.pattern.Having != nil {
		e.judge = e.plan.judgeFor(e.pattern)
	}
}

// Stats returns the engine's counts.
func (e *Engine) Stats() Stats {
	stats := Stats{
		Holding: e.holding(), Late: e.leftOutEver[tooLate], Unreadable: e.leftOutEver[unreadable], Future: e.leftOutEver[tooEarly],
		Waiting: int(e.waiting), HoldingBytes: e.memory.total(), FirstUnreported: e.losses.firstUnreported(),
	}
	if l := e.leftOut; l != nil && l.unreported {
		stats.FirstUnreported = min(cmp.Or(stats.FirstUnreported, l.first), l.first)
	}
	return stats
}

// HoldingBytes is that of Stats.
func (e *Engine) HoldingBytes() int64 { return e.memory.total() }

// TakeSteps returns the steps spent since the last call. A step is about one
// candidate looked at.
func (e *Engine) TakeSteps() (steps int) {
	steps, e.held.steps = e.held.steps, 0
	return steps
}

func (e *Engine) holding() int { return e.memory.count }

// now returns the log time that the engine has come to.
func (e *Engine) now() int64 {
	if e.sources == nil {
		return e.only.clock.setAt
	}
	return max(e.only.clock.setAt, e.doneAt)
}

// Offer advances to a publication's log time, gives the engine the publication
// and appends what follows. The terms are the numbers, ascending, of the
// filters whose constant predicates it passes.
func (e *Engine) Offer(in *Input, terms []int, dst []Output) []Output {
	switch e.prepare(); {
	case e.judge != nil && e.by == nil:
		dst = e.acceptInWindow(in, true, dst)
	case e.takesInPair(terms):
		dst = e.acceptInPair(in, terms, true, dst)
	default:
		dst = e.Accept(in, terms, e.Advance(in.event.Time, dst))
	}
	if e.by == nil && e.holding() <= MaxHolding && !e.memory.overLimit() {
		return dst // nothing else can have fallen due
	}
	return e.Advance(e.now(), dst)
}

// Accept is Offer for a caller that calls Step itself, before and after, until
// nothing is due at the publication's log time. It runs one search at most.
func (e *Engine) Accept(in *Input, terms []int, dst []Output) []Output {
	switch e.prepare(); {
	case e.sources != nil:
		return e.acceptKeyed(in, terms, dst)
	case e.judge != nil && e.by == nil:
		return e.acceptInWindow(in, false, dst)
	case e.takesInPair(terms):
		return e.acceptInPair(in, terms, false, dst)
	}
	return e.acceptInSource(in, terms, dst)
}

func (e *Engine) acceptInSource(in *Input, terms []int, dst []Output) []Output {
	e.storeQueue()
	e.clock.set(e.by, in.event.Time)
	e.doneAt = max(e.doneAt, e.clock.setAt)
	x := newEntry(e.plan, &in.event, e.clock.setAt, terms)
	if e.by == nil {
		return e.acceptNow(in, x, dst)
	}
	return e.buffer(in, x, dst)
}
