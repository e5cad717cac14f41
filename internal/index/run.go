package index

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A run is what an expression such as [a-f0-9]{64} needs: so many bytes of a set in a row. Rules
// for hashes and encoded text have few literals, and this spares running them on most values.
// The zero run is in every text.
type run struct {
	// ascii has a bit for each such byte of the set. The others are in it all together, or not at all.
	ascii  [2]uint64
	others bool
	length int
	// whole is the class, if the expression is nothing but the run, as .{1000,} is. Package
	// regexp would follow a match from every character, and an automaton would be too large.
	whole *syntax.Inst
}

// A shorter run rules too little out.
const minRunBytes = 6

// runOf returns the longest that every match has.
func runOf(re *syntax.Regexp) (longest run) {
	re = withoutCaptures(re)
	if re.Op == syntax.OpRepeat && re.Min >= minRunBytes {
		if class := classOf(re.Sub[0]); class != nil {
			return wholeRun(class, re.Min)
		}
	}
	if re.Op == syntax.OpConcat || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0 {
		for _, sub := range re.Sub {
			if r := runOf(sub); r.length > longest.length {
				longest, longest.whole = r, nil
			}
		}
	}
	return longest
}

func wholeRun(class []rune, length int) run {
	whole := run{length: length, whole: &syntax.Inst{Rune: class}}
	for ranges := class; len(ranges) > 0; ranges = ranges[2:] {
		for r := ranges[0]; r <= min(ranges[1], utf8.RuneSelf-1); r++ {
			whole.ascii[r/64] |= 1 << (r % 64)
		}
		whole.others = ranges[1] >= utf8.RuneSelf // they ascend
	}
	return whole
}

func withoutCaptures(re *syntax.Regexp) *syntax.Regexp {
	for re.Op == syntax.OpCapture {
		re = re.Sub[0]
	}
	return re
}

// classOf returns the ranges of an expression that is one character out of a class, or else nil.
func classOf(re *syntax.Regexp) []rune {
	switch re = withoutCaptures(re); re.Op {
	case syntax.OpCharClass:
		return slices.Clone(re.Rune)
	case syntax.OpAnyChar:
		return []rune{0, utf8.MaxRune}
	case syntax.OpAnyCharNotNL:
		return []rune{0, '\n' - 1, '\n' + 1, utf8.MaxRune}
	}
	return nil
}

func (r *run) has(b byte) bool {
	if b >= utf8.RuneSelf {
		return r.others
	}
	return r.ascii[b/64]>>(b%64)&1 != 0
}

// isIn tries each place from its far end, so a byte outside the set skips all before it. It reads no byte twice.
func (r *run) isIn(text string) bool {
	for start, known := 0, 0; start+r.length <= len(text); {
		end := start + r.length
		i := end
		for i > known && r.has(text[i-1]) {
			i--
		}
		if i == known {
			return true
		}
		start, known = i, end
	}
	return false
}

// isExactlyIn counts the characters of a run that is whole, where isIn counts bytes.
func (r *run) isExactlyIn(text string) bool {
	count := 0
	for _, c := range text {
		if c < utf8.RuneSelf && !r.has(byte(c)) || c >= utf8.RuneSelf && !r.whole.MatchRune(c) {
			count = 0
		} else if count++; count == r.length {
			return true
		}
	}
	return false
}
