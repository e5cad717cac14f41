package index

import (
	"github.com/tidings/tidings/internal/dfa"
	"github.com/tidings/tidings/internal/language"
)

// At worst a regular expression costs a hundred times what its automaton does, and to charge that
// would send ordinary rules to the lanes. So it pays for the automaton first, and for more as it needs it.
const (
	// These are payments for compiling one, and for extending its automaton, that a live feed can afford. A feed that is
	// refused leaves the index, and its expression goes with it, so it would be refused again each time that it came back.
	liveCompileWork = 200_000
	buildWork       = 100_000
)

// firstWorkPerByte is what must be paid before an expression is tried.
func (o *operand) firstWorkPerByte() int {
	if o.like {
		return o.workPerByte
	}
	return dfa.WorkPerByte
}

// expressionHolds charges x.account for any more, and is false if that is refused.
func (x *matcher) expressionHolds(o *operand, text string) bool {
	switch {
	case len(text) < o.minBytes || !o.run.isIn(text):
		return false
	case o.run.whole != nil:
		return o.run.isExactlyIn(text)
	case o.like:
		return language.Like(o.source, text)
	case x.meter == nil:
		return o.regexp(&x.operands.automata).Match(text)
	}
	worst := (len(text) + 1) * o.workPerByte
	if o.compiled.Load() == nil && !x.spend(min(dfa.CompileWork(o.stub.Size), max(worst, liveCompileWork))) {
		return false
	}
	re := o.regexp(&x.operands.automata)
	more := len(text) * re.MoreWorkPerByte()
	if !x.spend(more) {
		return false
	}
	verdict := re.Try(text, 0)
	if again := len(text)*dfa.WorkPerByte + more + buildWork; verdict == dfa.Unbuilt && again < worst && x.spend(again) {
		verdict = re.Try(text, buildWork)
	}
	return verdict == dfa.Matches || verdict != dfa.Fails && x.spend(worst) && re.Match(text)
}

func (o *operand) regexp(automata *dfa.Budget) *dfa.Regexp {
	if o.compiled.Load() == nil {
		if compiled := dfa.Compile(&o.stub, automata); !o.compiled.CompareAndSwap(nil, compiled) {
			compiled.Release()
		}
	}
	return o.compiled.Load()
}
