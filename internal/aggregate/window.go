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
// Each method is given the one condition that it is for. It must not be copied.
type Window[T any] struct {
	items fifo[T]
	// room is the first array of items, and firstSum serves the first of the
	// Measures that is a sum. A small window is then one piece of memory.
	room     [3]T
	firstSum sum
	// states holds one for each of the other Measures; count needs none.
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

// firstSumOf returns the index of the first measure that is a sum, or -1.
func firstSumOf(h *language.Having) int {
	for i, m := range h.Measures {
		if m.Kind == language.ExprSum {
			return i
		}
	}
	return -1
}

// Add appends an item, whose variables are by index.
func (w *Window[T]) Add(h *language.Having, item T, variables []publication.Value) {
	if w.items.array == nil {
		w.items.array = w.room[:0]
	}
	capacity, firstSum := cap(w.items.array), firstSumOf(h)
	if w.items.push(item); cap(w.items.array) > capacity {
		clear(w.room[:])
	}
	for i, m := range h.Measures {
		switch v, ok := taken(m, variables); {
		case !ok:
		case i == firstSum:
			w.firstSum.add(v)
		default:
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
	firstSum := firstSumOf(h)
	for i, m := range h.Measures {
		switch v, ok := taken(m, variables); {
		case !ok:
		case i == firstSum:
			w.firstSum.remove(v)
		default:
			w.states[i].remove(v)
		}
	}
}

// AppendMeasures appends the value of each of the condition's Measures.
func (w *Window[T]) AppendMeasures(h *language.Having, dst []publication.Value) []publication.Value {
	for i := range h.Measures {
		dst = append(dst, w.Measure(h, i))
	}
	return dst
}

// Measure returns the value of one of them.
func (w *Window[T]) Measure(h *language.Having, i int) publication.Value {
	switch kind := h.Measures[i].Kind; {
	case kind == language.ExprCount:
		return publication.IntValue(int64(len(w.Items())))
	case kind == language.ExprSum && i == firstSumOf(h):
		return w.firstSum.value()
	case w.states != nil && w.states[i] != nil:
		return w.states[i].value()
	case kind == language.ExprDistinct || kind == language.ExprSum:
		return publication.IntValue(0)
	}
	return publication.Value{}
}
