// Package engine is how the broker and the offline matcher both turn
// publications into matches: an index finds the terms that a publication passes,
// and each pattern's Engine does the rest.
package engine

import (
	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

type (
	// An Input is a publication on its way to engines.
	Input = correlate.Input
	// An Output is a match or a gap.
	Output = correlate.Output
	// A Room is memory for outputs that nobody keeps.
	Room = correlate.Room
	// Stats count what an engine holds, and what it has left out.
	Stats = correlate.Stats
	// A View is a copy of a bounded part of what an engine holds.
	View = correlate.View
	// LeftOut tells of what "by" has left out.
	LeftOut = correlate.LeftOut
	// A Judgement is what an aggregate's condition was judged on.
	Judgement = correlate.Judgement
)

// An Engine evaluates one pattern that is not plain. It is told log time and
// does no I/O, so the same input always gives the same output. Its methods
// append what they complete to dst.
type Engine interface {
	// Accept takes a publication that passes the given terms. Before and after
	// it, Step must be called until nothing is due at its log time. Offer does all that.
	Accept(in *Input, terms []int, dst []Output) []Output
	Offer(in *Input, terms []int, dst []Output) []Output
	// Due returns when Step next has something to do, and Step does one such thing.
	Due() (at int64, ok bool)
	Step(now int64, dst []Output) (_ []Output, did bool)
	// StepsAhead returns what the next Step is known to cost, as TakeSteps counts.
	StepsAhead() int
	// Finish ends the input at a log time. EndInput lets Step do most of that first.
	EndInput(until int64)
	Finish(until int64, dst []Output) []Output
	// Where the input is a file, its end takes the clock of "by" on to the latest
	// time overheard, or after RunOut past every window.
	Overhear(in *Input, instant int64)
	RunOut()

	// Trim forgets the publications up to a position.
	MayTrim(through uint64) bool
	Trim(through uint64)
	// Limit bounds HoldingBytes from the log time now on; 0 is no bound.
	Limit(maxBytes, now int64)
	HoldingBytes() int64
	// TakeSteps returns the steps of searching since the last call.
	TakeSteps() int
	Stats() Stats
	View() *View
	// Observe has every judgement of an aggregate shown to a function.
	Observe(func(Judgement))
	// BuildIn makes outputs valid only until a room is emptied.
	BuildIn(*Room)

	// AppendState appends what Restore needs besides the pattern.
	AppendState(dst []byte, refs *bodies.References) []byte
	// Close gives back what it has in its pool.
	Close()
}

// A Fetcher brings engines into the processor's cache, ahead of their publications.
type Fetcher struct{ correlate.Fetcher }

// Add names an engine of the last publication. e may be nil.
func (f *Fetcher) Add(e Engine) {
	if e != nil {
		f.Fetcher.Add(e.(*correlate.Engine))
	}
}

// New returns an engine that has seen nothing, or nil for a plain pattern, which
// needs none. The pool may be nil.
func New(p *language.Pattern, pool *bodies.Pool) Engine {
	if p.Plain() {
		return nil
	}
	return correlate.New(p, pool)
}

// Restore returns the engine whose AppendState gave state.
func Restore(p *language.Pattern, state []byte, pool *bodies.Pool, table *bodies.Table) (Engine, error) {
	restored, err := correlate.Restore(p, state, pool, table)
	if err != nil {
		return nil, err
	}
	return restored, nil
}

// Change returns the engine of the next filter version, as New would, but with
// what it inherits from old, which is used up. terms says which of next's terms
// a held publication passes.
func Change(old Engine, next *language.Pattern, now int64, terms func(publication.Event) []int, dst []Output) (Engine, []Output) {
	changed, dst := old.(*correlate.Engine).Change(next, now, terms, dst)
	if next.Plain() {
		changed.Close()
		return nil, dst
	}
	return changed, dst
}
