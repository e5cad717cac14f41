// Package peers runs other matchers on a workload, each at its best. An index
// gets only a subscription's selective predicates, and the rest are tested on
// what it returns: that is far faster than giving it whole filters.
package peers

import (
	"errors"

	"github.com/tidings/tidings/bench/workload"
)

// A Matcher appends the numbers of the subscriptions that a JSON event satisfies.
type Matcher func(ids []uint64, event []byte) ([]uint64, error)

// ErrUnfit says that an engine cannot express a workload, or would take minutes to load it.
var ErrUnfit = errors.New("the engine cannot load this workload")

// fewValues is the most values that an attribute can have and not be worth indexing.
const fewValues = 8

// selectiveEqualities returns a function that tells the equalities worth indexing.
func selectiveEqualities(subscriptions []workload.Subscription) func(workload.Predicate) bool {
	isEquality := func(p workload.Predicate) bool { return p.Op == "eq" || p.Op == "=" }
	values := map[string]map[any]bool{}
	for _, s := range subscriptions {
		for _, p := range s.Predicates {
			if values[p.Attr] == nil {
				values[p.Attr] = map[any]bool{}
			}
			if isEquality(p) && len(values[p.Attr]) <= fewValues {
				values[p.Attr][p.Value] = true
			}
		}
	}
	return func(p workload.Predicate) bool { return isEquality(p) && len(values[p.Attr]) > fewValues }
}
