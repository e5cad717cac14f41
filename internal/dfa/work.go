package dfa

import "github.com/tidings/tidings/internal/regex"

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

// CompileWork is about what Compile takes.
func CompileWork(size regex.Size) int {
	const least, perStep, perRange = 10_000, 300, 200
	return least + perStep*size.Steps + perRange*size.Ranges
}

// cellWork is the most that fillCell takes.
func (a *automaton) cellWork() int { return 400 + 8*len(a.program.Inst) }
