package index

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A literal is text that every match of an expression contains.
type literal struct {
	text           string
	folded         bool
	atStart, atEnd bool
}

// maxLiterals is how many of an expression's literals become tests.
const maxLiterals = 3

// requiredLiterals returns the longest literals of an expression. If whole, the
// expression says no more than its one literal does.
func requiredLiterals(source string) (literals []literal, whole bool) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, false
	}
	parts := appendParts(nil, tree)
	is := func(i int, op syntax.Op) bool { return i >= 0 && i < len(parts) && parts[i].Op == op }
	explained := 0
	for i, part := range parts {
		if part.Op != syntax.OpLiteral || slices.ContainsFunc(part.Rune, func(r rune) bool { return !utf8.ValidRune(r) }) {
			continue
		}
		l := literal{string(part.Rune), part.Flags&syntax.FoldCase != 0, is(i-1, syntax.OpBeginText), is(i+1, syntax.OpEndText)}
		for _, counts := range []bool{true, l.atStart, l.atEnd} {
			if counts {
				explained++
			}
		}
		literals = append(literals, l)
	}
	return longest(literals), len(literals) == 1 && explained == len(parts)
}

// likeLiterals is requiredLiterals for the pattern of a "like".
func likeLiterals(pattern string) (literals []literal, whole bool) {
	for start := 0; start < len(pattern); start++ {
		length := strings.IndexAny(pattern[start:], "*?")
		if length < 0 {
			length = len(pattern) - start
		}
		if length > 0 {
			literals = append(literals, literal{text: pattern[start : start+length], atStart: start == 0, atEnd: start+length == len(pattern)})
		}
		start += length
	}
	return longest(literals), len(literals) == 1 && !strings.Contains(pattern, "?")
}

func longest(literals []literal) []literal {
	slices.SortStableFunc(literals, func(a, b literal) int { return len(b.text) - len(a.text) })
	return literals[:min(len(literals), maxLiterals)]
}

// appendParts flattens an expression to a sequence that every match goes through.
func appendParts(parts []*syntax.Regexp, re *syntax.Regexp) []*syntax.Regexp {
	switch {
	case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture:
		for _, sub := range re.Sub {
			parts = appendParts(parts, sub)
		}
		return parts
	case re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0:
		// The repetition stands on both sides, to keep its body from the anchors.
		return append(appendParts(append(parts, re), re.Sub[0]), re)
	}
	return append(parts, re)
}

func (l literal) op() op {
	switch {
	case l.atStart && l.atEnd:
		return opText
	case l.atStart:
		return opPrefix
	case l.atEnd:
		return opSuffix
	}
	return opContains
}
