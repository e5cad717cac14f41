package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/topic"
)

var topicLevels = []string{"", "a", "b", "ab", "é", "$a"}

func topicOf(r *rand.Rand, levels ...string) string {
	parts := make([]string, 1+r.IntN(4))
	for i := range parts {
		parts[i] = oneOf(r, levels...)
	}
	return strings.Join(parts, "/")
}

func topicFilter(r *rand.Rand) string {
	if filter := topicOf(r, append([]string{"+", "+"}, topicLevels...)...) + oneOf(r, "", "", "/#"); filter != "" {
		return filter
	}
	return "#"
}

// No level tells these filters apart by itself, and the wildcards stand anywhere.
func TestTopicFiltersAreNotScanned(t *testing.T) {
	t.Parallel()
	const count, mostWork = 100_000, 300
	r := testkit.Rand(t)
	draw := func() []string {
		return strings.Split(fmt.Sprintf("plant/%d/%d/%d/%d/%d", r.IntN(40), r.IntN(40), r.IntN(40), r.IntN(40), r.IntN(40)), "/")
	}
	x, filters := New(), make([]string, count)
	for i := range filters {
		levels := draw()
		levels[r.IntN(6)], levels[r.IntN(6)] = "+", "+"
		levels[5] = oneOf(r, levels[5], levels[5], "#")
		filters[i] = strings.Join(levels, "/")
		x.Add(parse(t, "[topic,topic-filter,"+filters[i]+"]"), uint64(i))
	}
	for range 30 {
		name := strings.Join(draw(), "/")
		var want []uint64
		for i, filter := range filters {
			if topic.Match(filter, name) {
				want = append(want, uint64(i))
			}
		}
		got := x.Match([]byte(`{"topic":"`+name+`"}`), nil)
		if slices.Sort(got); !slices.Equal(got, want) || x.work() > mostWork {
			t.Errorf("%s: matched %v, want %v; work %d, want at most %d", name, got, want, x.work(), mostWork)
		}
	}
}
