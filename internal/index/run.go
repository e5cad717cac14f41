package index

import (
	"regexp/syntax"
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
}

// A shorter run rules too little out.
const minRunBytes = 6

// runOf returns the longest that every match has.
func runOf(re *syntax.Regexp) (longest run) {
	switch {
	case re.Op == syntax.OpRepeat && re.Min >= minRunBytes && re.Sub[0].Op == syntax.OpCharClass:
		longest.length = re.Min
		for ranges := re.Sub[0].Rune; len(ranges) > 0; ranges = ranges[2:] {
			for r := ranges[0]; r <= min(ranges[1], utf8.RuneSelf-1); r++ {
				longest.ascii[r/64] |= 1 << (r % 64)
			}
			longest.others = ranges[1] >= utf8.RuneSelf // they ascend
		}
	case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			if r := runOf(sub); r.length > longest.length {
				longest = r
			}
		}
	}
	return longest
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
