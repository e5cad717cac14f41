// Package dfa says whether a regular expression matches, with one look into a table for each
// character. Package regexp follows every way through the expression at once, which is tens of times slower.
//
// The table is that of a deterministic automaton. A whole one can be of exponential size, so only the
// states that some text reaches are built, within a budget. Text that needs more goes to package regexp.
package dfa

import (
	"math"
	"regexp"
	"regexp/syntax"
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/regex"
)

const (
	// MaxBytes is what the automaton of one expression may take.
	MaxBytes = 256 << 10
	// BudgetBytes is what all those of one Budget may.
	BudgetBytes = 4 << 20
)

// A Budget bounds the memory of the automata that share it. The zero Budget is unspent.
type Budget struct{ spent atomic.Int64 }

func (b *Budget) take(bytes int) bool {
	if b.spent.Add(int64(bytes)) > BudgetBytes {
		b.giveBack(bytes)
		return false
	}
	return true
}

func (b *Budget) giveBack(bytes int) { b.spent.Add(-int64(bytes)) }

// Spent returns the bytes that are in use.
func (b *Budget) Spent() int { return int(b.spent.Load()) }

// A Regexp is an expression that is ready to match. It is safe for concurrent use.
type Regexp struct {
	automaton *automaton // nil if there is no room for one
	standard  func() *regexp.Regexp
}

// Compile readies an expression.
func Compile(stub *regex.Stub, budget *Budget) *Regexp {
	r := &Regexp{standard: sync.OnceValue(stub.Regexp)}
	// The last of a budget is left for the others to grow in. To find that a new one does not fit can take a millisecond.
	if budget.Spent()+MaxBytes > BudgetBytes || instructionBytes*stub.Size.Steps > MaxBytes {
		return r
	}
	program, err := syntax.Compile(stub.Tree().Simplify())
	if err != nil {
		panic(err)
	}
	r.automaton = newAutomaton(program, budget)
	return r
}

// Match reports whether the expression matches anywhere in text.
func (r *Regexp) Match(text string) bool {
	if verdict := r.Try(text, math.MaxInt); verdict != Full {
		return verdict == Matches
	}
	return r.standard().MatchString(text)
}

// A Verdict is what an automaton says of a text.
type Verdict uint32

// Unbuilt says that the automaton needs more work for it, and Full that it has no room for what is needed.
const (
	Unbuilt Verdict = unknown
	Matches Verdict = matched
	Fails   Verdict = failed
	Full    Verdict = noRoom
)

// Try is Match by the automaton alone, which it extends only as far as some work allows. What it builds stays.
func (r *Regexp) Try(text string, buildWork int) Verdict {
	if r.automaton == nil {
		return Full
	}
	return Verdict(r.automaton.run(text, buildWork))
}

// Release returns the expression's memory to its budget. It must not be used again.
func (r *Regexp) Release() {
	if a := r.automaton; a != nil {
		a.budget.giveBack(a.bytes)
		r.automaton = nil
	}
}
