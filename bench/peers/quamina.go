package peers

import (
	"encoding/json"
	"strings"

	"quamina.net/go/quamina"

	"github.com/tidings/tidings/bench/workload"
)

// maxPatterns keeps Quamina's loading, which is superlinear, within a minute.
const maxPatterns = 20_000

// Quamina loads quamina.net/go/quamina, for workloads in which every
// subscription has a selective equality on top-level text. Subscriptions with
// the same such equalities share a pattern.
func Quamina(subscriptions []workload.Subscription) (Matcher, error) {
	c, selective := newChecker(), selectiveEqualities(subscriptions)
	var patterns []string
	var sharers [][]int
	numbers := map[string]int{}
	for i, s := range subscriptions {
		pattern, rest, err := quaminaPattern(s.Predicates, selective)
		if err != nil {
			return nil, err
		}
		if _, known := numbers[pattern]; !known {
			numbers[pattern] = len(patterns)
			patterns, sharers = append(patterns, pattern), append(sharers, nil)
		}
		if len(patterns) > maxPatterns {
			return nil, ErrUnfit
		}
		sharers[numbers[pattern]] = append(sharers[numbers[pattern]], i)
		c.add(rest)
	}
	q, err := quamina.New()
	for i := 0; err == nil && i < len(patterns); i++ {
		err = q.AddPattern(i, patterns[i])
	}
	return func(ids []uint64, event []byte) ([]uint64, error) {
		found, err := q.MatchesForEvent(event)
		if err != nil || len(found) == 0 {
			return ids, err
		}
		err = c.read(event)
		for _, number := range found {
			for _, i := range sharers[number.(int)] {
				if c.passes(i) {
					ids = append(ids, uint64(i))
				}
			}
		}
		return ids, err
	}, err
}

func quaminaPattern(predicates []workload.Predicate, selective func(workload.Predicate) bool) (string, []workload.Predicate, error) {
	fields := map[string][]any{}
	var rest []workload.Predicate
	for _, p := range predicates {
		if p.Op == "eq" && selective(p) && !strings.Contains(p.Attr, ".") {
			fields[p.Attr] = []any{p.Value}
		} else {
			rest = append(rest, p)
		}
	}
	if len(fields) == 0 {
		return "", nil, ErrUnfit
	}
	pattern, err := json.Marshal(fields)
	return string(pattern), rest, err
}
