package peers

import (
	"slices"

	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// LinearScan parses each event once, and tests every subscription on it.
func LinearScan(subscriptions []workload.Subscription) (Matcher, error) {
	if subscriptions[0].Predicates == nil {
		return plainEvaluation(subscriptions)
	}
	c := newChecker()
	for _, s := range subscriptions {
		c.add(s.Predicates)
	}
	return func(ids []uint64, event []byte) ([]uint64, error) {
		if err := c.read(event); err != nil {
			return ids, err
		}
		for i := range subscriptions {
			if c.passes(i) {
				ids = append(ids, uint64(i))
			}
		}
		return ids, nil
	}, nil
}

// plainEvaluation is the scan for filters that only Tidings can read. It looks
// each attribute up afresh, so it is much the slower of the two.
func plainEvaluation(subscriptions []workload.Subscription) (Matcher, error) {
	const most = 100_000 // every regular expression stays compiled
	if len(subscriptions) > most {
		return nil, ErrUnfit
	}
	patterns := make([]*language.Pattern, len(subscriptions))
	for i, s := range subscriptions {
		var err error
		if patterns[i], err = language.Parse(s.Text); err != nil {
			return nil, err
		}
	}
	return func(ids []uint64, event []byte) ([]uint64, error) {
		data, err := publication.AppendJSON(nil, event)
		if err != nil {
			return ids, err
		}
		for i, p := range patterns {
			if slices.ContainsFunc(p.Filters, func(f *language.Filter) bool { return f.Matches(data) }) {
				ids = append(ids, uint64(i))
			}
		}
		return ids, nil
	}, nil
}
