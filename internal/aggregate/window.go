package aggregate

import (
	"math"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A Window is one key's count and first sum. The rest, which most lack, is in its annex.
type Window struct {
	key shortKey
	// Holds is for the caller, who must set it in a new window.
	Holds    bool
	hash     uint32
	id, next windowID
	count    uint32
	newest   Number
	fixed    fixedPoint // of the first sum
}

type annex struct {
	longKey string
	others  *otherNumbers // of the first sum
	// states holds one for each of the other measures; count needs none.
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

// Count returns the number of its items.
func (w *Window) Count() int { return int(w.count) }

// Newest returns the last item to have come, even if that has left.
func (w *Window) Newest() Number { return w.newest }

// An addendKind says how to read an item's addend.
type addendKind uint8

const (
	noAddend addendKind = iota
	intAddend
	floatAddend
)

func (ws *Windows) addTo(w *Window, item *Item, variables []publication.Value) {
	l := ws.layout
	w.count++
	if l.firstSum != nil {
		if v := &variables[l.firstSum.variable]; l.firstSum.takes(v) {
			if n, whole := v.Int(); whole {
				item.addendKind, item.addend = intAddend, uint64(n)
			} else {
				item.addendKind, item.addend = floatAddend, math.Float64bits(v.Float())
			}
			ws.changeSum(w, item, +1)
		}
	}
	if l.hasStates {
		ws.eachState(w, variables, state.add)
	}
}

// removeFrom is given the window's oldest item.
func (ws *Windows) removeFrom(w *Window, n Number) {
	w.count--
	if item := ws.Item(n); item.addendKind != noAddend {
		ws.changeSum(w, item, -1)
	}
	if ws.layout.hasStates {
		ws.eachState(w, ws.Variables(n), state.remove)
	}
}

func (ws *Windows) changeSum(w *Window, item *Item, sign int) {
	f, fits := fixedOfInt(int64(item.addend)), true
	if item.addendKind == floatAddend {
		f, fits = fixedOfFloat(math.Float64frombits(item.addend))
	}
	if fits {
		w.fixed = w.fixed.changed(f, sign)
	} else {
		a := ws.keys.annex(w)
		a.others = a.others.changed(math.Float64frombits(item.addend), sign)
	}
}

// eachState visits the states that take one of an item's variables.
func (ws *Windows) eachState(w *Window, variables []publication.Value, visit func(state, publication.Value)) {
	l, a := ws.layout, ws.keys.annex(w)
	if a.states == nil {
		a.states = make([]state, len(l.measures))
	}
	for i := range l.measures {
		m := &l.measures[i]
		if m.kind == language.ExprCount || m == l.firstSum || !m.takes(&variables[m.variable]) {
			continue
		}
		if a.states[i] == nil {
			a.states[i] = newState(m.kind)
		}
		visit(a.states[i], variables[m.variable])
	}
}

// othersOf returns the numbers of a window's first sum that are not in fixed point.
func (ws *Windows) othersOf(w *Window) *otherNumbers {
	if int(w.id) > len(ws.keys.annexes) {
		return nil
	}
	return ws.keys.annexes[w.id-1].others
}

// AppendMeasures appends the value of each of the condition's Measures.
func (ws *Windows) AppendMeasures(w *Window, dst []publication.Value) []publication.Value {
	for i := range ws.layout.measures {
		dst = append(dst, ws.Measure(w, i))
	}
	return dst
}

// Measure returns the value of one of them.
func (ws *Windows) Measure(w *Window, i int) publication.Value {
	switch m := &ws.layout.measures[i]; {
	case m.kind == language.ExprCount:
		return publication.IntValue(int64(w.count))
	case m == ws.layout.firstSum:
		return (&sum{w.fixed, ws.othersOf(w)}).value()
	case ws.keys.annex(w).states[i] == nil:
		return valueOfNothing(m.kind)
	}
	return ws.keys.annex(w).states[i].value()
}

// Floor is a quick Measure: the value is from floor to floor + 1, inclusive. It fails
// unless that is a count, or the first sum and of ordinary numbers.
func (ws *Windows) Floor(w *Window, i int) (floor int64, ok bool) {
	const wholeBits = 53 // so that floor and floor + 1 are float64s
	m := &ws.layout.measures[i]
	if m != ws.layout.firstSum {
		return int64(w.count), m.kind == language.ExprCount
	}
	floor = int64(w.fixed.low)
	return floor, uint64(floor>>wholeBits) == w.fixed.high && w.fixed.high+1 <= 1 && ws.othersOf(w) == nil
}
