package deliver

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// superset returns one filter that passes whatever any target does, or "" for no targets.
// It is exact unless that is beyond the language's limits. Then it drops the wheres, and
// after those ever more levels of the topics.
func superset(targets []*target) string {
	if len(targets) == 0 {
		return ""
	}
	byCondition := map[string][]string{}
	for _, t := range targets {
		condition := t.condition()
		byCondition[condition] = append(byCondition[condition], t.topics)
	}
	var alternatives []string
	for _, condition := range slices.Sorted(maps.Keys(byCondition)) {
		alternatives = append(alternatives, topicPredicate(byCondition[condition])+condition)
	}
	if text := strings.Join(alternatives, " || "); parses(text) {
		return text
	}
	filters := make([]string, len(targets))
	for _, levels := range []int{64, 4, 3, 2, 1} {
		for i, t := range targets {
			filters[i] = firstLevels(t.topics, levels)
		}
		if text := topicPredicate(filters); parses(text) {
			return text
		}
	}
	return "[topic, isPresent]"
}

func parses(text string) bool {
	_, err := language.ParseWithin(text, level.Latest, language.MaxRegexpWork)
	return err == nil
}

// firstLevels replaces all but the first levels of a topic filter with "#".
func firstLevels(filter string, count int) string {
	levels := strings.SplitN(filter, "/", count+1)
	if len(levels) > count {
		levels[count] = "#"
	}
	return strings.Join(levels, "/")
}
