package access

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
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

// A condition is a predicate with its whole dotted name, from the top of the publication.
type condition struct {
	name      string
	predicate *language.Predicate
	// nested holds the conditions inside a "has".
	nested []condition
}

// ParseFilter refuses text that needs more than one publication to decide.
func ParseFilter(text string) (*Filter, error) {
	pattern, err := language.ParseBound(text, level.Latest)
	if err != nil {
		return nil, problem.New(problem.InvalidFilter, "%w", err)
	}
	hasRange := func(f *language.Filter) bool { return f.Start != language.Bound{} || f.End != language.Bound{} }
	if !pattern.Plain() || slices.ContainsFunc(pattern.Filters, hasRange) {
		return nil, problem.New(problem.InvalidFilter, "this filter must judge one publication at a time: it can have ||, but no variables, options or time range")
	}
	f := &Filter{text: text, alternatives: pattern.Filters}
	for _, filter := range pattern.Filters {
		f.conditions = append(f.conditions, conditionsOf("", filter.Predicates))
	}
	return f, nil
}

func conditionsOf(prefix string, predicates []language.Predicate) []condition {
	conditions := make([]condition, len(predicates))
	for i := range predicates {
		p := &predicates[i]
		c := condition{name: prefix + strings.Join(p.Path.Steps, "."), predicate: p}
		if p.Op == language.OpHas {
			c.nested = conditionsOf(c.name+".", p.Nested())
		}
		conditions[i] = c
	}
	return conditions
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
// value, of any type, under each name that it tests.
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

func allPass(conditions []condition, data []byte) bool {
	return !slices.ContainsFunc(conditions, func(c condition) bool { return !c.always(true, data) })
}

// always reports whether the condition comes out as wanted on every value under
// its name. False is wanted inside a "not has".
func (c *condition) always(wanted bool, data []byte) bool {
	p, found := c.predicate, false
	agreed := everyAttribute(data, c.name, func(raw []byte) bool {
		found = true
		return c.alwaysOn(wanted, raw)
	})
	switch {
	case !agreed || !found && wanted != (p.Op == language.OpAbsent):
		return false
	case p.Op != language.OpHas:
		return true
	case wanted != p.Negated:
		return allPass(c.nested, data)
	default:
		return slices.ContainsFunc(c.nested, func(inner condition) bool { return inner.always(false, data) })
	}
}

// alwaysOn is always for one attribute, which may be an array.
func (c *condition) alwaysOn(wanted bool, attribute []byte) bool {
	switch p := c.predicate; {
	case p.Op != language.OpPresent && p.Op != language.OpAbsent:
		return everyValue(attribute, func(raw []byte) bool { return p.Decide(p.Test(publication.ValueOf(raw))) == wanted })
	case wanted == (p.Op == language.OpPresent):
		return everyValue(attribute, func(raw []byte) bool { return !isNull(raw) })
	default:
		return isNull(attribute)
	}
}

func isNull(raw []byte) bool { return raw[0] == 'n' }

// everyValue opens arrays at any depth.
func everyValue(raw []byte, passes func([]byte) bool) bool {
	if raw[0] != '[' {
		return passes(raw)
	}
	for element := range publication.Elements(raw) {
		if !everyValue(element, passes) {
			return false
		}
	}
	return true
}

// everyAttribute tests whatever any filter could reach under a dotted name.
// With quotes and "has", a.b.c can be read as {"a": {"b.c": …}}, as
// {"a.b": {"c": …}} and so on, so each dot is tried both as a step and as part of a key.
func everyAttribute(raw []byte, name string, passes func([]byte) bool) bool {
	switch raw[0] {
	case '[':
		for element := range publication.Elements(raw) {
			if !everyAttribute(element, name, passes) {
				return false
			}
		}
	case '{':
		for m := range publication.Members(raw) {
			key := m.Key
			if m.Escaped {
				key = publication.AppendDecoded(nil, key)
			}
			if len(key) > len(name) || string(key) != name[:len(key)] {
				continue
			}
			rest := name[len(key):]
			if rest == "" && !passes(m.Value) || rest != "" && rest[0] == '.' && !everyAttribute(m.Value, rest[1:], passes) {
				return false
			}
		}
	}
	return true
}
