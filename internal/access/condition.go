package access

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A condition is a predicate, with the way to its values from the top of the publication.
type condition struct {
	predicate *language.Predicate
	// objects leads to what the predicate is asked of: the publication, or the
	// values of the "has" around it. values goes on to those under its name.
	objects, values trail
	// nested holds the conditions inside a "has", and rows those of a group.
	nested []condition
	rows   [][]condition
}

func conditionsOf(objects trail, predicates []language.Predicate) []condition {
	conditions := make([]condition, len(predicates))
	for i := range predicates {
		c := &conditions[i]
		c.predicate, c.objects = &predicates[i], objects
		if c.predicate.Op == language.OpGroup {
			for _, row := range c.predicate.Branches() {
				c.rows = append(c.rows, conditionsOf(objects, row))
			}
			continue
		}
		if c.values = objects.then(c.predicate.Path); c.predicate.Op == language.OpHas {
			c.nested = conditionsOf(c.values, c.predicate.Nested())
		}
	}
	return conditions
}

func allPass(conditions []condition, data []byte) bool {
	return !slices.ContainsFunc(conditions, func(c condition) bool { return !c.always(true, data) })
}

// always reports whether the condition comes out as wanted on every value under
// its name. False is wanted inside a "not has" or a "not" group.
func (c *condition) always(wanted bool, data []byte) bool {
	p, found := c.predicate, false
	if p.Op == language.OpGroup {
		return c.groupAlways(wanted != p.Negated, data)
	}
	wantedOfNothing := wanted == (p.Op == language.OpAbsent)
	agreed := c.values.every(data, func(raw []byte) bool {
		if found = true; raw == nil {
			return wantedOfNothing
		}
		return c.alwaysOn(wanted, raw)
	})
	switch {
	case !agreed || !found && !wantedOfNothing:
		return false
	case p.Op != language.OpHas:
		return true
	case wanted != p.Negated:
		return allPass(c.nested, data)
	default:
		return slices.ContainsFunc(c.nested, func(inner condition) bool { return inner.always(false, data) })
	}
}

// groupAlways reports whether one row always holds or, if false is wanted, every row always fails.
func (c *condition) groupAlways(wanted bool, data []byte) bool {
	if wanted {
		return slices.ContainsFunc(c.rows, func(row []condition) bool {
			return !slices.ContainsFunc(row, func(inner condition) bool { return !inner.surely(true, data) })
		})
	}
	return !slices.ContainsFunc(c.rows, func(row []condition) bool {
		return !slices.ContainsFunc(row, func(inner condition) bool { return inner.surely(false, data) })
	})
}

// surely is always, for a condition that must also come out as wanted when it is
// evaluated. An empty array passes on every value, and without this one row could
// vouch for a publication that only another row matches.
func (c *condition) surely(wanted bool, data []byte) bool {
	if !c.always(wanted, data) {
		return false
	}
	return c.predicate.Op == language.OpGroup || c.objects.every(data, func(attribute []byte) bool {
		return attribute == nil || everyValue(attribute, func(raw []byte) bool { return raw[0] != '{' || c.predicate.Holds(raw) == wanted })
	})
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
