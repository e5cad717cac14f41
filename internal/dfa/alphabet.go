package dfa

import (
	"math"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// An alphabet sorts characters into the classes that an expression can tell apart. There
// are seldom more than a few dozen, and a state needs a cell for each.
type alphabet struct {
	// ascii has the class of each such byte, and notASCII for the others.
	ascii [256]uint8
	// starts are where the class may change, ascending from zero, and classes has that from each on.
	starts  []rune
	classes []uint8
	// examples has a character of each class.
	examples []rune
}

// Two classes have no characters. A state's cell for notASCII stays unknown, which ends the quick loop.
const (
	notASCII = iota
	endOfText
	firstClass
)

// fill reports false if there are too many classes.
func (a *alphabet) fill(sets [][]rune) bool {
	starts := []rune{0}
	for _, ranges := range sets {
		for ; len(ranges) > 0; ranges = ranges[2:] {
			starts = append(starts, ranges[0], ranges[1]+1)
		}
	}
	slices.Sort(starts)
	a.starts = slices.Clone(slices.Compact(starts))
	a.classes = slices.Repeat([]uint8{firstClass}, len(a.starts))
	var sizes [math.MaxUint8 + 1]int // in starts
	sizes[firstClass] = len(a.starts)
	count := firstClass + 1
	// Each set splits the classes that it covers only in part.
	for _, ranges := range sets {
		var covered [len(sizes)]int
		a.eachIn(ranges, func(class *uint8) { covered[*class]++ })
		var becomes [len(sizes)]uint8
		for class := range count {
			if becomes[class] = uint8(class); covered[class] == 0 || covered[class] == sizes[class] {
				continue
			}
			if count == len(sizes) {
				return false
			}
			becomes[class], sizes[count], sizes[class] = uint8(count), covered[class], sizes[class]-covered[class]
			count++
		}
		a.eachIn(ranges, func(class *uint8) { *class = becomes[*class] })
	}
	a.examples = make([]rune, count)
	a.examples[endOfText] = noCharacter
	for i, class := range a.classes {
		a.examples[class] = a.starts[i]
	}
	for r := range rune(utf8.RuneSelf) {
		a.ascii[r] = a.classOf(r)
	}
	return true
}

func (a *alphabet) eachIn(ranges []rune, visit func(class *uint8)) {
	for ; len(ranges) > 0; ranges = ranges[2:] {
		for i, _ := slices.BinarySearch(a.starts, ranges[0]); a.starts[i] <= ranges[1]; i++ {
			visit(&a.classes[i])
		}
	}
}

func (a *alphabet) classOf(r rune) uint8 {
	i, isStart := slices.BinarySearch(a.starts, r)
	if !isStart {
		i--
	}
	return a.classes[i]
}

// setsOf returns the sets of characters that a program tests, as pairs of first and
// last. It returns false if they are too large, or if the program is better left to package regexp.
func setsOf(program *syntax.Prog) (sets [][]rune, ok bool) {
	const maxRunes = 16 << 10
	newline, word := []rune{'\n', '\n'}, []rune{'0', '9', 'A', 'Z', '_', '_', 'a', 'z'}
	sets = append(sets, newline)
	if asserts(program, wordBoundaries) {
		sets = append(sets, word)
	}
	// The copies that a repetition makes of a class share its memory.
	singles, classes, total := map[[2]rune]bool{}, map[*rune]int{}, 0
	for i := range program.Inst {
		switch inst := &program.Inst[i]; {
		case len(inst.Rune) == 1 && !utf8.ValidRune(inst.Rune[0]):
			// Package regexp sometimes takes half a surrogate pair for U+FFFD, and no result may depend on which of the two runs.
			return nil, false
		case len(inst.Rune) == 1:
			folds := rune(syntax.Flags(inst.Arg) & syntax.FoldCase)
			if key := [2]rune{inst.Rune[0], folds}; !singles[key] {
				singles[key], sets = true, append(sets, casesOf(inst.Rune[0], folds != 0))
			}
		case len(inst.Rune) > 1 && classes[&inst.Rune[0]] != len(inst.Rune):
			if total += len(inst.Rune); total > maxRunes {
				return nil, false
			}
			classes[&inst.Rune[0]], sets = len(inst.Rune), append(sets, inst.Rune)
		}
	}
	return sets, true
}

func casesOf(r rune, folds bool) []rune {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); folds && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	return ranges
}
