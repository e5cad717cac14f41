package access

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// A Filter bounds what a principal may see and publish. The nil Filter allows everything.
//
// Seeing is ordinary matching, for which one value under a name is enough.
// Publishing cannot be: {"tenant": ["a", "b"]} matches [tenant, eq, a], and
// tenant b would receive it. So to be published, every value must pass.
type Filter struct {
	text         string
	alternatives []*language.Filter
	// conditions holds those of each alternative.
	conditions [][]condition
}

// ParseFilter refuses text that needs more than one publication to decide.
func ParseFilter(text string) (*Filter, error) {
	pattern, err := language.ParseBound(text, level.Latest)
	if err != nil {
		return nil, problem.New(problem.InvalidFilter, "%w", err)
	}
	if !pattern.Plain() || pattern.HasRange() {
		return nil, problem.New(problem.InvalidFilter, "this filter must judge one publication at a time: it can have ||, but no variables, options or time range")
	}
	f := &Filter{text: text, alternatives: pattern.Filters}
	for _, filter := range pattern.Filters {
		f.conditions = append(f.conditions, conditionsOf(nil, filter.Predicates))
	}
	return f, nil
}

// String returns the filter's text, which is "" for the nil Filter.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

// Alternatives returns the filters on either side of each ||.
func (f *Filter) Alternatives() []*language.Filter { return f.alternatives }

// MaySee reports whether a publication matches the filter.
func (f *Filter) MaySee(data []byte) bool {
	return f == nil || slices.ContainsFunc(f.alternatives, func(a *language.Filter) bool { return a.Matches(data) })
}

// MayPublish reports whether one of the filter's alternatives passes on every
// value, of any type, under each name that it tests. So must one row of each
// group, and each row of a "not" group must have a test that fails on every value.
func (f *Filter) MayPublish(data []byte) bool {
	if f == nil {
		return true
	}
	for i, alternative := range f.alternatives {
		if alternative.Matches(data) && allPass(f.conditions[i], data) {
			return true
		}
	}
	return false
}
