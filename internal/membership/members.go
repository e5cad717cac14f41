package membership

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/level"
)

// Heard returns each replica's latest answer, if it was asked for within a span,
// in the order of their names. Until a leader has named them, any member counts.
func (r *Roll) Heard(within time.Duration) []Answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	all := slices.SortedFunc(maps.Values(r.answers), func(a, b Answer) int { return strings.Compare(a.Node, b.Node) })
	return slices.DeleteFunc(all, func(a Answer) bool { return now-a.Call > within || !r.confirmed.counts(a) })
}

// Live is Heard for the members that are answering now.
func (r *Roll) Live() []Answer { return r.Heard(liveFor) }

// AllAreLive reports whether Live has every replica.
func (r *Roll) AllAreLive() bool {
	live := r.Live()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confirmed.isAnsweredBy(live)
}

// Serving returns the names of the live members that take a share of the work.
func (r *Roll) Serving() (names []string) {
	for _, a := range r.Live() {
		if a.Serving {
			names = append(names, a.Node)
		}
	}
	return names
}

// Silent returns the members that have answered before, but none of the calls
// in the span before the last confirmed one.
func (r *Roll) Silent(span time.Duration) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, a := range r.answers {
		if r.confirmed.Call-a.Call > span {
			names = append(names, name)
		}
	}
	return names
}

// CallAll returns every member's answer to one call made after CallAll was
// called. It returns nil if they have not all answered within a second.
func (r *Roll) CallAll(ctx context.Context) (answers []Answer) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	asked := r.callSoon()
	if r.await(ctx, func() bool { answers = r.full.answers; return r.full.call > asked }) != nil {
		return nil
	}
	return answers
}

// AgreedLevel returns the highest level that every member knew in one recent
// call, and still does. Without such a call it is level.First.
func (r *Roll) AgreedLevel() level.Level {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.now()-r.full.call > liveFor {
		return level.First
	}
	agreed := LowestLevel(r.full.answers)
	for _, a := range r.full.answers {
		agreed = min(agreed, r.answers[a.Node].Level)
	}
	return agreed
}

// LowestLevel returns the highest level that all the answers know, and
// level.First if there are none.
func LowestLevel(answers []Answer) level.Level {
	if len(answers) == 0 {
		return level.First
	}
	lowest := level.Latest
	for _, a := range answers {
		lowest = min(lowest, a.Level)
	}
	return lowest
}
