// Package level numbers the rules by which a journal's entries apply.
//
// Claims name matches by seq, so a release that judged an old entry differently
// would renumber matches under their acknowledgements. Each change to the rules
// therefore adds a level, and an entry raises the journal to it.
package level

import (
	"fmt"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/problem"
)

// A Level is one set of rules. The numbers are stored.
type Level uint8

const (
	// First is the level of a journal that no entry has raised.
	First Level = iota + 1
	// Isolation adds producers, allowances, cuts, partial acknowledgements,
	// claims that carry positions, and snapshots that are streamed.
	Isolation
	// Rules adds groups, lists, readings, arithmetic, absence before, aggregates
	// and clocks by key, and corrects instants and what "by" leaves out.
	Rules

	// Latest is the highest level that this release knows.
	Latest = Rules
)

// Require refuses a feature that came with a later level than l.
func (l Level) Require(needed Level, feature string) error {
	if l >= needed {
		return nil
	}
	return problem.New(problem.UpgradePending, "%s cannot be used until every member of the cluster runs this release", feature)
}

// Read reads a stored level, and fails for one that this release does not know.
func Read(r *codec.Reader) Level {
	stored := r.Uint()
	if stored > uint64(Latest) {
		r.Fail(fmt.Errorf("it has level %d, and this release knows levels up to %d; use a newer one", stored, Latest))
	}
	return Level(stored)
}
