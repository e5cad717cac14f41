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
	const least, perInstruction, perClassRune = 10_000, 300, 100
	instructions, classRunes := sizeOf(re)
	return least + perInstruction*instructions + perClassRune*classRunes
}

// sizeOf counts the instructions of a repetition once for each time round, and its classes once.
func sizeOf(re *syntax.Regexp) (instructions, classRunes int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune), 0
	case syntax.OpCharClass:
		return 1, len(re.Rune)
	}
	for _, sub := range re.Sub {
		i, c := sizeOf(sub)
		instructions, classRunes = instructions+i, classRunes+c
	}
	return (1 + instructions) * max(re.Min, re.Max, 1), classRunes
}

// cellWork is the most that fillCell takes.
func (a *automaton) cellWork() int { return 400 + 8*len(a.program.Inst) }
