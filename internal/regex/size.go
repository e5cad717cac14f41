package regex

import "regexp/syntax"

// A Size is found without writing out an expression's repetitions.
type Size struct {
	// Steps counts a repetition once for each time round, and Ranges its classes once.
	// The language's limit rests on both, so they must never count more than they do now.
	Steps, Ranges int
	// classRunes is the room that the classes have, which can be far more than they use.
	classRunes int
	// nextRanges is about the sum, over all steps, of the ranges that may come next.
	nextRanges int
}

func sizeOf(re *syntax.Regexp) (s Size) {
	switch re.Op {
	case syntax.OpLiteral:
		return Size{Steps: len(re.Rune), nextRanges: len(re.Rune)}
	case syntax.OpCharClass:
		return Size{Steps: 1, Ranges: len(re.Rune) / 2, classRunes: cap(re.Rune), nextRanges: len(re.Rune) / 2}
	}
	for _, sub := range re.Sub {
		part := sizeOf(sub)
		s = Size{s.Steps + part.Steps, s.Ranges + part.Ranges, s.classRunes + part.classRunes, s.nextRanges + part.nextRanges}
	}
	if re.Op != syntax.OpConcat && (re.Op != syntax.OpRepeat || re.Min != re.Max) {
		s.nextRanges += len(re.Sub) * (len(re.Sub) + s.Ranges) // each choice merges those of its branches
	}
	if re.Op == syntax.OpRepeat {
		times := max(re.Min, re.Max, 1)
		s.Steps, s.nextRanges = s.Steps*times, s.nextRanges*times
	}
	s.Steps++
	return s
}

const (
	stepBytes, runeBytes, nextRangeBytes = 80, 4, 14
	workPerCompiledByte                  = 1
)

// OrdinaryBytes is the most that an ordinary expression takes.
func OrdinaryBytes(source string) int { return 4<<10 + 256*len(source) }

// excessBytes is all that the compiled expression and its tree take, or 0 if that is ordinary.
func (s Size) excessBytes(source string) int {
	if bytes := stepBytes*s.Steps + 2*runeBytes*s.classRunes; bytes > OrdinaryBytes(source) {
		return bytes
	}
	return 0
}

// tableBytes is what package regexp would add to an anchored expression: for each step, a table
// of what may come next. For ^\pL{900}$ that is a hundred times the rest.
func (s Size) tableBytes() int { return stepBytes*s.Steps + nextRangeBytes*s.nextRanges }

// isAnchored reports whether the first thing that an expression does is to ask for the start of the text.
func isAnchored(re *syntax.Regexp) bool {
	for re.Op == syntax.OpConcat || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0 {
		re = re.Sub[0]
	}
	return re.Op == syntax.OpBeginText
}
