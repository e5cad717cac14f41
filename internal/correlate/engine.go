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
	"slices"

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
	// immutable, and the caller may keep it.
	Events []publication.Event
	// Variables is a JSON object, or nil if the match has none.
	Variables []byte
	// Time is the log time at which it completed.
	Time int64
	// MatchTime is the time of its last publication, or an absence's deadline.
	MatchTime int64
	// Gap, if not empty, tells the consumer which limit was reached.
	Gap string
	// FirstPosition and LastPosition bound the publications that a gap concerns.
	FirstPosition, LastPosition uint64
}

// Stats counts the publications that an engine holds, and those that "by" left
// out, by cause.
type Stats struct {
	Holding                  int
	Late, Unreadable, Future uint64
	// HoldingBytes counts what is held in full, even if other engines share it.
	HoldingBytes int64
	// FirstUnreported is the first position of the losses whose gap is yet to go out, or 0.
	FirstUnreported uint64
}

// An Engine evaluates one pattern. It is not safe for concurrent use.
type Engine struct {
	pattern *language.Pattern
	plan    *plan // made for the first publication, which many engines never see

	clock    clock
	buffered buffer
	held     store
	taken    uint64 // the last seq given
	quiet    *periods
	fired    firedSets
	losses   *losses
	memory   account
	// doneAt is the log time of the last thing that it did.
	doneAt int64

	late, unreadable, future uint64
}

// New returns an engine that has seen nothing. With a pool, which may be nil,
// it shares what it holds with other engines, and must be closed.
func New(p *language.Pattern, pool *bodies.Pool) *Engine {
	return &Engine{pattern: p, clock: newClock(), memory: account{pool: pool}}
}

func (e *Engine) prepare() {
	if e.plan == nil {
		e.plan = planFor(e.pattern)
	}
}

// Stats returns the engine's counts.
func (e *Engine) Stats() Stats {
	return Stats{
		Holding: e.holding(), Late: e.late, Unreadable: e.unreadable, Future: e.future,
		HoldingBytes: e.memory.total(), FirstUnreported: e.losses.firstUnreported(),
	}
}

// HoldingBytes is that of Stats.
func (e *Engine) HoldingBytes() int64 { return e.memory.total() }

// TakeSteps returns the steps spent since the last call. A step is about one
// candidate looked at.
func (e *Engine) TakeSteps() (steps int) {
	steps, e.held.steps = e.held.steps, 0
	return steps
}

func (e *Engine) holding() int { return e.held.count + len(e.buffered) }

// Offer advances to a publication's log time, gives the engine the publication
// and appends what follows. The terms are the numbers, ascending, of the
// filters whose constant predicates it passes.
func (e *Engine) Offer(in *Input, terms []int, dst []Output) []Output {
	dst = e.Accept(in, terms, e.Advance(in.event.Time, dst))
	if e.pattern.By == nil && e.holding() <= MaxHolding && !e.memory.overLimit() {
		return dst // nothing else can have fallen due
	}
	return e.Advance(e.clock.setAt, dst)
}

// Accept is Offer for a caller that calls Step itself, before and after, until
// nothing is due at the publication's log time. It runs one search at most.
func (e *Engine) Accept(in *Input, terms []int, dst []Output) []Output {
	e.prepare()
	e.clock.set(e.pattern.By, in.event.Time)
	now := e.clock.setAt
	e.doneAt = max(e.doneAt, now)
	arrival := entry{
		time: now, position: in.event.Position, logTime: in.event.Time,
		dataSize: uint32(len(in.event.Data)), terms: packTerms(terms),
	}
	if e.pattern.By == nil {
		return e.acceptNow(in, newEntry(&arrival), dst)
	}
	e.buffer(in, arrival)
	return dst
}

// buffer puts a publication in line by its own time, or counts why it cannot.
func (e *Engine) buffer(in *Input, x entry) {
	var value publication.Value
	if raw := e.pattern.By.Path.Single(in.event.Data); raw != nil {
		value = publication.ValueOf(raw)
	}
	instant, ok := value.Instant()
	if !ok {
		e.unreadable++
		return
	}
	if x.time = publication.Nanos(instant); x.time > add(e.clock.setAt, maxAhead) {
		e.future++
		return
	}
	if x.time < e.clock.floor {
		e.late++
	} else {
		x.body = in.retain(e.memory.pool)
		e.addToBuffer(newEntry(&x))
	}
	// Even a late publication shows that its source is not idle, and so lets
	// the source catch up with a clock that moved on without it.
	e.clock.see(e.pattern.By, x.time)
}

func (e *Engine) addToBuffer(x *entry) {
	e.memory.hold(x)
	e.buffered.push(x)
}

func (e *Engine) unbuffer() *entry {
	x := e.buffered.pop()
	e.memory.release(x)
	return x
}

// A chore is something that the passing of time calls for. Those due at one
// reading of the clock are done in this order.
type chore int

const (
	noChore chore = iota
	shrinkToLimit
	closeWindow
	endQuiet
	takeBuffered
	reportGap
	evictOldest
)

// nextChore returns the first chore, and the log time at which it is due.
func (e *Engine) nextChore() (next chore, at int64) {
	if e.memory.overLimit() {
		return shrinkToLimit, e.doneAt
	}
	consider := func(c chore, reading int64) {
		if next == noChore || reading < at {
			next, at = c, reading
		}
	}
	if x := e.held.oldest; x != nil && e.pattern.Within > 0 {
		consider(closeWindow, add(e.deadline(x), 1))
	}
	if e.quiet != nil {
		consider(endQuiet, add(e.quiet.queue[0].start, int64(e.pattern.Quiet)))
	}
	if len(e.buffered) > 0 {
		consider(takeBuffered, e.buffered[0].time)
	}
	if next != noChore {
		var ok bool
		if at, ok = e.clock.reaches(e.pattern.By, at); !ok {
			next = noChore
		}
	}
	if _, due, ok := e.losses.next(); ok {
		consider(reportGap, due)
	}
	if e.holding() > MaxHolding {
		consider(evictOldest, e.clock.setAt)
	}
	return next, at
}

func (e *Engine) deadline(first *entry) int64 { return add(first.time, int64(e.pattern.Within)) }

// Due returns the earliest log time at which Advance would do anything.
func (e *Engine) Due() (at int64, ok bool) {
	next, at := e.nextChore()
	return at, next != noChore
}

// Advance moves log time to now. What the clock decides is stamped with the
// time at which it was due, so neither the outputs nor the state depend on
// when or how often Advance is called.
func (e *Engine) Advance(now int64, dst []Output) []Output {
	for did := true; did; {
		dst, did = e.Step(now, dst)
	}
	return dst
}

// Step does the first thing that Advance would, which is one search at most,
// and reports whether there was any.
func (e *Engine) Step(now int64, dst []Output) (_ []Output, did bool) {
	next, at := e.nextChore()
	if next == noChore || at > now {
		return dst, false
	}
	e.doneAt = max(e.doneAt, at)
	switch next {
	case shrinkToLimit:
		dst = e.shrink(dst)
	case closeWindow:
		dst = e.closeWindow(at, e.unfired(), dst)
	case endQuiet:
		e.endPeriod()
	case takeBuffered:
		// It leaves the pool last, so that the body stays there if it is held.
		x := e.buffered.pop()
		e.enterRetained(x)
		e.memory.release(x)
		dst = e.completeWith(x, nil, at, dst)
	case evictOldest:
		dst = e.lose(tooManyHeld, e.evict().position, at, dst)
	default:
		c, _, _ := e.losses.next()
		dst = e.losses.report(c, at, dst)
	}
	return dst, true
}

// Finish tells the engine that its input ended at log time until. All that is
// buffered is taken, and absences that are not yet decided stay unreported.
func (e *Engine) Finish(until int64, dst []Output) []Output {
	dst = e.Advance(until, dst)
	e.EndInput(until)
	return e.losses.reportAll(e.clock.setAt, e.Advance(e.clock.setAt, dst))
}

// EndInput makes all that is buffered due at until, to which the engine has
// been advanced. It lets a caller do most of Finish with Step.
func (e *Engine) EndInput(until int64) {
	if e.clock.set(e.pattern.By, until); e.clock.started {
		e.clock.floor = max(e.clock.floor, e.clock.greatest)
	}
}

// MayTrim reports whether Trim might have anything to do.
func (e *Engine) MayTrim(through uint64) bool {
	if e.pattern.By != nil {
		return e.holding() > 0
	}
	return e.held.oldest != nil && e.held.oldest.position <= through
}

// Trim forgets the publications up to a position. Under "by", one that cancels
// a publication which stays is kept for that purpose alone.
func (e *Engine) Trim(through uint64) {
	survivor := false
	var next *entry
	for x := e.held.oldest; x != nil; x = next {
		switch next = x.newer; {
		case x.position > through && e.pattern.By == nil:
			return
		case x.position > through:
			survivor = true
		case survivor:
			e.retire(x)
		default:
			e.drop(x)
		}
	}
	slices.SortFunc(e.buffered, byTime) // a sorted slice is a heap
	kept := e.buffered[:0]
	for _, x := range e.buffered {
		if x.position > through {
			survivor, kept = true, append(kept, x)
		} else if survivor && e.plan.anyTerm(x.terms, isNegative) {
			x.used, kept = true, append(kept, x)
		} else {
			e.memory.release(x)
		}
	}
	clear(e.buffered[len(kept):])
	e.buffered = kept
}
