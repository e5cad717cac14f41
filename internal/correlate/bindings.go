package correlate

import (
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// bytesPerStep turns the reading of long values into steps.
const bytesPerStep = 256

// bindings are the variables of a match under construction.
type bindings struct {
	bound   []publication.Value // by variable; missing while unbound
	trail   []int               // the variables bound, in order
	pending []comparison        // those placed before their variable was bound
	steps   int                 // left to take
}

type comparison struct {
	*use
	entry *entry
	value publication.Value
}

// A mark is a state of the bindings to go back to.
type mark struct{ trail, pending int }

func (b *bindings) mark() mark { return mark{len(b.trail), len(b.pending)} }

func (b *bindings) undo(m mark) {
	for _, v := range b.trail[m.trail:] {
		b.bound[v] = publication.Value{}
	}
	b.trail, b.pending = b.trail[:m.trail], b.pending[:m.pending]
}

func (b *bindings) isBound(variable int) bool {
	return b.bound[variable].Kind() != publication.Missing
}

// unify adds a publication to the match, and reports whether it agrees with
// the others. The caller undoes it either way.
func (b *bindings) unify(t *term, x *entry, values []publication.Value) bool {
	for i := range t.binds {
		if !b.bind(t.binds[i].variable, values[i]) {
			return false
		}
	}
	for i := range t.tests {
		c := comparison{&t.tests[i], x, values[len(t.binds)+i]}
		if !b.isBound(c.variable) {
			b.pending = append(b.pending, c)
		} else if !b.holds(&c) {
			return false
		}
	}
	return true
}

func (b *bindings) bind(variable int, value publication.Value) bool {
	b.steps -= len(value.Text()) / bytesPerStep
	if b.isBound(variable) {
		return b.bound[variable] == value
	}
	b.bound[variable], b.trail = value, append(b.trail, variable)
	for i := range b.pending {
		if c := &b.pending[i]; c.variable == variable && !b.holds(c) {
			return false
		}
	}
	return true
}

func (b *bindings) holds(c *comparison) bool {
	if c.value.Kind() == publication.Array {
		b.steps -= 4 * int(c.entry.dataSize) / bytesPerStep
		return c.HoldsWith(c.entry.data(), b.bound[c.variable])
	}
	b.steps -= len(c.value.Text()) / bytesPerStep
	return c.Decide(c.TestWith(c.value, b.bound[c.variable]))
}

// agrees reports whether a publication passes a term without adding to the
// match. A variable that is unbound is the term's own.
func (b *bindings) agrees(t *term, x *entry, values []publication.Value) bool {
	m := b.mark()
	ok := b.unify(t, x, values) && len(b.pending) == m.pending
	b.undo(m)
	return ok
}

// probeFor finds a comparison that rules out publications of a term in bulk.
func (b *bindings) probeFor(pl *plan, number int) (probe, bool) {
	t := &pl.terms[number]
	for i := range t.tests {
		if u := &t.tests[i]; b.isBound(u.variable) && siftable(u.Predicate) {
			return probe{pl, number, len(t.binds) + i, u.Predicate, b.bound[u.variable], false}, true
		}
	}
	for i := range b.pending {
		c := &b.pending[i]
		column := t.column(c.variable)
		if column < 0 || b.isBound(c.variable) || !siftable(c.Predicate) || c.value.Kind() == publication.Array {
			continue
		}
		// The extremes of a column with fractions say nothing of its whole numbers.
		if c.Variable.Type != language.WholeVariable || t.binds[column].Variable.Type == language.WholeVariable {
			return probe{pl, number, column, c.Predicate, c.value, true}, true
		}
	}
	return probe{}, false
}

// skip returns the first index in [from, end) of a term's list that is worth a step.
func (b *bindings) skip(pl *plan, number int, l *list, from, end int) int {
	if from >= end || len(b.pending) == 0 && len(pl.terms[number].tests) == 0 {
		return from
	}
	q, ok := b.probeFor(pl, number)
	if !ok {
		return from
	}
	found := l.sift(from, end, &q)
	b.steps -= min(found-from, 2*spanSize)/4 + (found-from)/spanSize
	return found
}
