package dfa

import "regexp/syntax"

// WorkPerByte is what Try takes for each byte of text, besides building. Work is an estimate, in about nanoseconds.
const WorkPerByte = 4

// MoreWorkPerByte is what it may take beyond that, to look characters up in large classes such as \pL.
func (r *Regexp) MoreWorkPerByte() int {
	const fewStarts, searchWork = 128, 20
	if r.automaton == nil || len(r.automaton.starts) <= fewStarts {
		return 0
	}
	return searchWork
}

// CompileWork is about what MustCompile takes for an expression.
func CompileWork(re *syntax.Regexp) int {
	const least, perStep, perRange = 10_000, 300, 200
	steps, ranges := Size(re)
	return least + perStep*steps + perRange*ranges
}

// Size counts the steps of a repetition once for each time round, and the ranges of its classes
// once. The language's limit on expressions rests on it, so it must never count more than it does now.
func Size(re *syntax.Regexp) (steps, ranges int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune), 0
	case syntax.OpCharClass:
		return 1, len(re.Rune) / 2
	}
	for _, sub := range re.Sub {
		subSteps, subRanges := Size(sub)
		steps, ranges = steps+subSteps, ranges+subRanges
	}
	if re.Op == syntax.OpRepeat {
		steps *= max(re.Min, re.Max, 1)
	}
	return steps + 1, ranges
}

// cellWork is the most that fillCell takes.
func (a *automaton) cellWork() int { return 400 + 8*len(a.program.Inst) }
