// Package aggregate computes count, distinct, sum, avg, min, max and oldest
// over a window in which the first to arrive is the first to leave.
//
// Each value depends only on what is in the window, not on what has passed
// through it, and an arrival or a departure costs the same whatever its size.
package aggregate

import (
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A Window holds items, oldest first, and the aggregates of their variables.
// Each method is given the one condition that it is for.
type Window[T any] struct {
	items fifo[T]
	// states holds one for each of the condition's Measures; count needs none.
	states []state
}

// A state follows one variable's values as they come and go.
type state interface {
	add(v publication.Value)
	// remove is given the oldest value that add was.
	remove(v publication.Value)
	// value is missing if there is nothing to take.
	value() publication.Value
}

func newState(kind language.ExprKind) state {
	switch kind {
	case language.ExprDistinct:
		return &distinct{}
	case language.ExprSum:
		return &sum{}
	case language.ExprAvg:
		return &average{}
	case language.ExprMin:
		return &extreme{better: -1}
	case language.ExprMax:
		return &extreme{better: +1}
	default:
		return &oldest{}
	}
}

// taken returns the value that an aggregate takes of an item's variables, if any.
func taken(m *language.Expr, variables []publication.Value) (publication.Value, bool) {
	if m.Kind == language.ExprCount {
		return publication.Value{}, false
	}
	v := variables[m.Variable.Index]
	return v, m.Variable.Type.Admits(v) && (m.Kind == language.ExprDistinct || v.Kind() == publication.Number)
}

// Items returns what is in the window, oldest first. It is valid until the next change.
func (w *Window[T]) Items() []T { return w.items.items() }

// Add appends an item, whose variables are by index.
func (w *Window[T]) Add(h *language.Having, item T, variables []publication.Value) {
	w.items.push(item)
	for i, m := range h.Measures {
		if v, ok := taken(m, variables); ok {
			if w.states == nil {
				w.states = make([]state, len(h.Measures))
			}
			if w.states[i] == nil {
				w.states[i] = newState(m.Kind)
			}
			w.states[i].add(v)
		}
	}
}

// RemoveOldest takes out the first item, given its variables.
func (w *Window[T]) RemoveOldest(h *language.Having, variables []publication.Value) {
	w.items.pop()
	for i, m := range h.Measures {
		if v, ok := taken(m, variables); ok {
			w.states[i].remove(v)
		}
	}
}

// AppendMeasures appends the value of each of the condition's Measures.
func (w *Window[T]) AppendMeasures(h *language.Having, dst []publication.Value) []publication.Value {
	for i, m := range h.Measures {
		var v publication.Value
		switch {
		case m.Kind == language.ExprCount:
			v = publication.IntValue(int64(len(w.Items())))
		case w.states != nil && w.states[i] != nil:
			v = w.states[i].value()
		case m.Kind == language.ExprDistinct || m.Kind == language.ExprSum:
			v = publication.IntValue(0)
		}
		dst = append(dst, v)
	}
	return dst
}
