package language

import (
	"regexp/syntax"

	"github.com/tidings/tidings/internal/dfa"
)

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
	steps, ranges := dfa.Size(re)
	return steps + ranges/16 // a class like \pL has hundreds of ranges, shared by its repetitions
}
