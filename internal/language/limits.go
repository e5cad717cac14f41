package language

import "regexp/syntax"

// The limits on one subscription.
const (
	MaxTextBytes       = 64 << 10
	MaxBraceDepth      = 32
	MaxPredicates      = 2000
	MaxTerms           = 256 // filters that are not in a group
	MaxVariables       = 256
	MaxExpressionParts = 128
	MaxMeasures        = 16     // different aggregates
	MaxListItems       = 10_000 // in all its lists together
	MaxAlternatives    = 64     // once || is multiplied out
	MaxCount           = 1000   // nested counts multiply

	FirstMaxPredicates = 256 // before level.Rules

	maxLikePieceBytes = 1 << 10 // see likeSteps

	maxRegexpBytes = 8 << 10 // for each expression
	maxRegexpSteps = 10_000  // for all of them together
)

// regexpSteps estimates the size of an expression once it is compiled, without
// expanding its repetitions. Both memory and matching time grow with that size.
func regexpSteps(re *syntax.Regexp) int {
	steps, ranges := measureRegexp(re)
	return steps + ranges/16 // a class like \pL has hundreds of ranges, shared by its repetitions
}

func measureRegexp(re *syntax.Regexp) (steps, ranges int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune), 0
	case syntax.OpCharClass:
		return 1, len(re.Rune) / 2
	}
	for _, sub := range re.Sub {
		subSteps, subRanges := measureRegexp(sub)
		steps, ranges = steps+subSteps, ranges+subRanges
	}
	if re.Op == syntax.OpRepeat {
		steps *= max(re.Min, re.Max, 1)
	}
	return steps + 1, ranges
}
