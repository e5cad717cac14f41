package correlate

import (
	"slices"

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

// ready reports whether a comparison's operand is known.
func (b *bindings) ready(u *use) bool { return b.isBound(u.variable) && allBound(b.bound, u.variables) }

func (u *use) mentions(variable int) bool {
	return u.variable == variable || slices.Contains(u.variables, variable)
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
		if !b.ready(c.use) {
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
		if c := &b.pending[i]; c.mentions(variable) && b.ready(c.use) && !b.holds(c) {
			return false
		}
	}
	return true
}

func (b *bindings) holds(c *comparison) bool {
	if c.value.Kind() == publication.Array {
		b.steps -= (4 + 8*language.ReadingWorkPerByte(c.Path)) * int(c.entry.dataSize) / bytesPerStep
		return c.HoldsWith(c.entry.data(), c.OperandWith(b.bound))
	}
	b.steps -= len(c.value.Text())/bytesPerStep + len(c.variables)/4
	return c.Decide(c.TestWith(c.value, c.OperandWith(b.bound)))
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
		if u := &t.tests[i]; b.ready(u) && siftable(u.Predicate) {
			return probe{plan: pl, term: number, column: len(t.binds) + i, predicate: u.Predicate, known: u.OperandWith(b.bound)}, true
		}
	}
	for i := range b.pending {
		c := &b.pending[i]
		variable := b.soleUnbound(c.use)
		column := t.column(variable)
		if column < 0 || !siftable(c.Predicate) || c.value.Kind() == publication.Array {
			continue
		}
		// The extremes of a column with fractions say nothing of its whole numbers.
		if c.Expression != nil || c.Variable.Type != language.WholeVariable || t.binds[column].Variable.Type == language.WholeVariable {
			return probe{plan: pl, term: number, column: column, predicate: c.Predicate, known: c.value, bound: b.bound, variable: variable}, true
		}
	}
	return probe{}, false
}

// soleUnbound returns the one variable that a comparison lacks, if its operand
// only ever rises or only ever falls with that, and otherwise -1.
func (b *bindings) soleUnbound(u *use) int {
	if u.Expression == nil && !b.isBound(u.variable) {
		return u.variable
	}
	sole := -1
	for _, v := range u.variables {
		if !b.isBound(v) {
			if sole >= 0 {
				return -1
			}
			sole = v
		}
	}
	if sole < 0 || !monotonic(u.Expression, sole) {
		return -1
	}
	return sole
}

// monotonic is for an expression in which the variable stands once.
func monotonic(e *language.Expr, variable int) bool {
	has := func(part *language.Expr) (found bool) {
		part.EachVariable(func(v *language.Variable) { found = found || v.Index == variable })
		return found
	}
	switch {
	case e.Kind == language.ExprVariable:
		return true
	case has(e.Left):
		return e.Kind != language.ExprAbs && monotonic(e.Left, variable)
	default:
		return e.Kind != language.ExprDivide && monotonic(e.Right, variable)
	}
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
