package index

import (
	"cmp"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/regex"
)

// A sketch is what literals can say about a regular expression or a "like".
type sketch struct {
	// folded says that the literals are to be looked for in folded text.
	folded bool
	// Text with one of the sure literals matches.
	sure []string
	// Unless it is complete, other text may match too, if it has a literal from each of needed.
	complete bool
	needed   [][]string
	floor
}

// A floor is what all text that matches has, besides literals.
type floor struct {
	minBytes int
	run      run
}

// A path is one way through an expression: literal text, with startMark and
// endMark for its anchors, and with one of these bytes for each other part.
//
//	^a(b|c.*d)   \xff a b   and   \xff a c \xfc d
const (
	anyText     = "\xfd" // matches all text, and none
	optional    = "\xfc" // matches some text, or none
	unknownText = "\xfb"
)

const (
	// maxNeeded is how many of a sketch's sets of literals become tests.
	maxNeeded = 3
	// A shorter literal rules little out, and is needed only if there is no other.
	minNeededBytes = 3
	maxClassRunes  = 8
	// maxProduct bounds the paths through two choices in a row.
	maxProduct = 64
	// pathBytes is counted for each path, besides its text.
	pathBytes = 8
)

// A sketcher lists an expression's paths, in memory and time that are in
// proportion to its source. What does not fit becomes unknownText.
type sketcher struct {
	folded bool
	// inexact says that folding lets through text that the expression would not.
	inexact        bool
	maxBytes, fuel int
}

func sketchExpression(e *regex.Expression) sketch {
	source, tree := e.String(), e.Tree
	// One with no letters could do without folding, but the rules beside it have the value folded anyway.
	folded := strings.HasPrefix(source, "(?i)") || ignoresCase(tree)
	s := sketcher{folded: folded, maxBytes: 8*len(source) + 512, fuel: 128*len(source) + 8192}
	tree = withoutCaptures(tree)
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	stretches := s.stretches(parts)
	result := sketchOf(stretches, !s.inexact)
	result.folded, result.floor = s.folded, floor{minRunes(tree), runOf(tree)}
	return result
}

func sketchLike(pattern string) sketch {
	path := strings.NewReplacer("*", anyText, "?", unknownText).Replace(pattern)
	return sketchOf([][]string{{startMark + path + endMark}}, true)
}

// sketchOf takes stretches of an expression, each of which a match goes through by one of its paths.
func sketchOf(stretches [][]string, exact bool) (s sketch) {
	s.complete = true
	for _, paths := range stretches {
		var doubtful [][]string
		for _, path := range paths {
			path = trimPath(path)
			if pieces := piecesOf(path); exact && (path == "" || len(pieces) == 1 && pieces[0] == path) {
				s.sure = append(s.sure, path)
			} else {
				doubtful, s.complete = append(doubtful, pieces), false
			}
		}
		s.needed = append(s.needed, neededSets(doubtful)...)
	}
	slices.SortStableFunc(s.needed, func(a, b []string) int { return cmp.Compare(shortest(b), shortest(a)) })
	for len(s.needed) > maxNeeded || len(s.needed) > 1 && shortest(s.needed[len(s.needed)-1]) < minNeededBytes {
		pop(&s.needed)
	}
	return s
}

// neededSets returns the set of each path's longest piece, that of the second
// longest, and so on. A path with no more pieces gives its last again.
func neededSets(paths [][]string) (sets [][]string) {
	most := 0
	for _, pieces := range paths {
		if len(pieces) == 0 {
			return nil
		}
		most = max(most, len(pieces))
	}
	for place := range min(most, maxNeeded) {
		set := make([]string, len(paths))
		for i, pieces := range paths {
			set[i] = pieces[min(place, len(pieces)-1)]
		}
		sets = append(sets, set)
	}
	return sets
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return cmp.Compare(len(a), len(b)) }))
}

// trimPath drops from both ends what any text satisfies.
func trimPath(path string) string {
	for was := ""; path != was; {
		was = path
		for _, part := range [...]string{startMark + anyText, anyText, optional} {
			path = strings.TrimPrefix(path, part)
		}
		for _, part := range [...]string{anyText + endMark, anyText, optional} {
			path = strings.TrimSuffix(path, part)
		}
	}
	if path == startMark || path == endMark {
		return ""
	}
	return path
}

// piecesOf returns the literals in a path, longest first.
func piecesOf(path string) (pieces []string) {
	start := 0
	cut := func(end, next int) {
		if piece := path[start:end]; piece != "" && piece != startMark && piece != endMark {
			pieces = append(pieces, piece)
		}
		start = next
	}
	for i := range len(path) {
		switch path[i : i+1] {
		case startMark:
			cut(i, i)
		case endMark:
			cut(i+1, i+1)
		case anyText, optional, unknownText:
			cut(i, i+1)
		}
	}
	cut(len(path), len(path))
	slices.SortStableFunc(pieces, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return pieces
}

func minRunes(re *syntax.Regexp) (count int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpRepeat:
		return re.Min * minRunes(re.Sub[0])
	case syntax.OpAlternate:
		count = math.MaxInt
		for _, sub := range re.Sub {
			count = min(count, minRunes(sub))
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			count += minRunes(sub)
		}
	}
	return count
}

func hasCase(r rune) bool { return unicode.SimpleFold(r) != r }

func ignoresCase(re *syntax.Regexp) bool {
	if re.Op == syntax.OpLiteral {
		return re.Flags&syntax.FoldCase != 0 && slices.ContainsFunc(re.Rune, hasCase)
	}
	return slices.ContainsFunc(re.Sub, ignoresCase)
}

func (s *sketcher) paths(re *syntax.Regexp) []string {
	switch re.Op {
	case syntax.OpLiteral:
		s.inexact = s.inexact || s.folded && re.Flags&syntax.FoldCase == 0 && slices.ContainsFunc(re.Rune, hasCase)
		return []string{s.spell(re.Rune...)}
	case syntax.OpCharClass:
		return s.classPaths(re.Rune)
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpBeginText:
		return []string{startMark}
	case syntax.OpEndText:
		return []string{endMark}
	case syntax.OpCapture:
		return s.paths(re.Sub[0])
	case syntax.OpQuest:
		return append(s.paths(re.Sub[0]), "")
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return s.repetitionPaths(re)
	case syntax.OpAlternate:
		return s.choicePaths(re.Sub)
	case syntax.OpConcat:
		return slices.MaxFunc(s.stretches(re.Sub), func(a, b []string) int { return cmp.Compare(strength(a), strength(b)) })
	}
	return []string{unknownText}
}

func (s *sketcher) spell(runes ...rune) string {
	switch {
	case slices.ContainsFunc(runes, func(r rune) bool { return !utf8.ValidRune(r) }):
		return unknownText
	case s.folded:
		return asText(appendFolded(nil, string(runes)))
	}
	return string(runes)
}

func (s *sketcher) classPaths(ranges []rune) (paths []string) {
	var runes []rune
	defer func() { s.fuel -= len(runes) * pathBytes }()
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= ranges[i+1]; r++ {
			// The parser makes a class of a|b|c. Rare characters are worth listing, however many.
			if runes = append(runes, r); len(runes) > maxClassRunes && (runes[0] < utf8.RuneSelf || len(runes)*(pathBytes+utf8.UTFMax) > min(s.maxBytes, s.fuel)) {
				return []string{unknownText}
			}
		}
	}
	if len(runes) == 0 {
		return []string{unknownText}
	}
	for _, r := range runes {
		_, hasNextCase := slices.BinarySearch(runes, unicode.SimpleFold(r))
		s.inexact = s.inexact || s.folded && !hasNextCase
		paths = append(paths, s.spell(r))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// repetitionPaths spells out only the last time round.
func (s *sketcher) repetitionPaths(re *syntax.Regexp) []string {
	switch {
	case re.Op == syntax.OpStar && re.Sub[0].Op == syntax.OpAnyChar:
		return []string{anyText}
	case re.Op == syntax.OpStar || re.Op == syntax.OpRepeat && re.Min == 0:
		return []string{optional}
	case re.Op == syntax.OpPlus:
		return product([]string{optional}, s.paths(re.Sub[0]))
	}
	return product([]string{unknownText}, s.paths(re.Sub[0]))
}

func (s *sketcher) choicePaths(choices []*syntax.Regexp) (paths []string) {
	size := 0
	for _, choice := range choices {
		more := s.paths(choice)
		if paths, size = append(paths, more...), size+sizeOf(more); size > s.maxBytes {
			return []string{unknownText}
		}
	}
	return paths
}

// stretches multiplies out the paths through a sequence, and starts afresh
// wherever they would be too many.
func (s *sketcher) stretches(parts []*syntax.Regexp) (stretches [][]string) {
	paths := []string{""}
	for _, part := range parts {
		next := s.paths(part)
		size := len(next)*sizeOf(paths) + len(paths)*(sizeOf(next)-len(next)*pathBytes)
		if size > min(s.maxBytes, s.fuel) || len(paths)*len(next) > max(len(paths), len(next), maxProduct) {
			stretches, paths = append(stretches, product(paths, []string{unknownText})), []string{unknownText}
		} else {
			s.fuel -= size
		}
		paths = product(paths, next)
	}
	return append(stretches, paths)
}

func product(first, second []string) []string {
	paths := make([]string, 0, len(first)*len(second))
	for _, a := range first {
		for _, b := range second {
			paths = append(paths, a+b)
		}
	}
	return paths
}

func sizeOf(paths []string) (size int) {
	for _, path := range paths {
		size += pathBytes + len(path)
	}
	return size
}

// strength is the length of the longest literal on the weakest path.
func strength(paths []string) int {
	least := maxLiteralBytes
	for _, path := range paths {
		pieces := piecesOf(path)
		if len(pieces) == 0 {
			return 0
		}
		least = min(least, len(pieces[0]))
	}
	return least
}
