package language

import "github.com/tidings/tidings/internal/regex"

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

	// MaxRegexpWork is for ParseWithin, which the language itself does not ask for: the first release had no such limit.
	MaxRegexpWork = 250_000_000
	// maxNameRegexpWork is less, as a name that stands alone is parsed each time that it is used.
	maxNameRegexpWork = 10_000_000

	maxLikePieceBytes = 1 << 10 // see likeSteps

	maxRegexpBytes = 8 << 10 // for each expression
	maxRegexpSteps = 10_000  // for all of them together
)

// regexpSteps estimates the size of an expression once it is compiled. Both memory and matching time grow with that.
func regexpSteps(size regex.Size) int {
	return size.Steps + size.Ranges/16 // a class like \pL has hundreds of ranges, shared by its repetitions
}
