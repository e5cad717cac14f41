package correlate

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A tally is the reference for "having". It computes every value afresh from
// all the publications of a key.
type tally struct {
	*reference
	present       []int // those in any window, as indexes into taken
	holds         map[string]bool
	lastDelivered map[string]int64
	outputs       []Output
}

func (r *reference) newTally() *tally {
	return &tally{reference: r, holds: map[string]bool{}, lastDelivered: map[string]int64{}}
}

func (r *reference) deliverTurns() []Output {
	t := r.newTally()
	for i := range r.taken {
		t.arrive(i)
	}
	t.passTime(r.stopped)
	return t.outputs
}

// bound returns nil for a publication that does not pass the filter.
func (t *tally) bound(i int) map[int]bindingOf {
	if !t.pattern.Filters[0].Matches(t.taken[i].Data) {
		return nil
	}
	return t.satisfy(nil, []int{0}, []int{i})
}

func (t *tally) keyOf(i int, per []int) (key string) {
	for _, v := range per {
		key += t.bound(i)[v].value.String() + ","
	}
	return key
}

func (t *tally) sameWindow(i int) func(int) bool {
	key := t.keyOf(i, t.pattern.Having.Per)
	return func(j int) bool { return t.keyOf(j, t.pattern.Having.Per) == key }
}

func (t *tally) arrive(i int) {
	if t.passTime(t.taken[i].at); t.bound(i) != nil {
		t.present = append(t.present, i)
		t.judge(i, t.taken[i].at, t.logTimeOf(t.taken[i].at, t.taken[i].arrival), 0)
	}
}

func (t *tally) passTime(clock int64) {
	for len(t.present) > 0 {
		at, inWindow := t.taken[t.present[0]].at, t.sameWindow(t.present[0])
		deadline, newest := at+int64(t.pattern.Within), 0
		if deadline >= clock {
			return
		}
		t.present = slices.DeleteFunc(t.present, func(j int) bool {
			leaves := t.taken[j].at == at && inWindow(j)
			if leaves {
				newest = j
			}
			return leaves
		})
		t.judge(newest, deadline, t.logTimeOf(deadline+1, 0), int64(t.pattern.Within))
	}
}

// change goes on with a pattern that has the same keys, on log time.
func (t *tally) change(next *language.Pattern, now int64) {
	t.passTime(now)
	t.pattern = next
	inherited := slices.DeleteFunc(t.present, func(i int) bool { return t.bound(i) == nil })
	t.present = slices.DeleteFunc(slices.Clone(inherited), func(i int) bool { return t.taken[i].at+int64(next.Within) < now })
	before := t.holds
	t.holds = map[string]bool{}
	for n, i := range inherited {
		if key := t.keyOf(i, next.Having.Per); !slices.ContainsFunc(inherited[n+1:], t.sameWindow(i)) {
			t.holds[key] = before[key]
			t.judge(i, now, now, 0)
		}
	}
}

// judge looks at the window of a publication that has just come or gone. closed is an Output.Window.
func (t *tally) judge(i int, at, logTime, closed int64) {
	inWindow, key := t.sameWindow(i), t.keyOf(i, t.pattern.Having.Per)
	window := slices.DeleteFunc(slices.Clone(t.present), func(j int) bool { return !inWindow(j) })
	held, known := t.holds[key]
	if !known {
		held, _ = t.evaluate(nil)
	}
	holds, values := t.evaluate(window)
	if t.holds[key] = holds; held || !holds {
		return
	}
	if len(t.pattern.Per) > 0 {
		key = t.keyOf(i, t.pattern.Per)
	}
	if last, ok := t.lastDelivered[key]; ok && at-last < int64(t.pattern.Quiet) {
		return
	}
	if t.lastDelivered[key] = at; len(window) == 0 {
		window = []int{i}
	}
	shown := window[max(0, len(window)-10):]
	o := t.output(completion{fit: fit{variables: t.bound(shown[len(shown)-1])}, set: shown, at: at, rank: len(t.taken)})
	o.Time, o.Window, o.Values = logTime, closed, []byte("{"+strings.Join(values, ",")+"}")
	t.outputs = append(t.outputs, o)
}

func (t *tally) evaluate(window []int) (holds bool, values []string) {
	operands := language.Operands{Variables: t.valuesOf(nil)}
	var rows [][]publication.Value
	for _, i := range window {
		operands.Variables = t.valuesOf(t.bound(i))
		rows = append(rows, operands.Variables)
	}
	for _, m := range t.pattern.Having.Measures {
		v := measure(m, rows)
		operands.Measures, values = append(operands.Measures, v), append(values, fmt.Sprintf("%q:%s", m, v))
	}
	return t.pattern.Having.Condition.Holds(&operands), values
}

func measure(m *language.Expr, rows [][]publication.Value) publication.Value {
	if m.Kind == language.ExprCount {
		return publication.IntValue(int64(len(rows)))
	}
	different, exact := map[string]bool{}, new(big.Rat)
	var numbers []publication.Value
	for _, row := range rows {
		v := row[m.Variable.Index]
		if !m.Variable.Type.Admits(v) {
			continue
		}
		if different[v.String()] = true; v.Kind() == publication.Number {
			numbers = append(numbers, v)
			exact.Add(exact, rational(v))
		}
	}
	sum, _ := exact.Float64()
	byValue := func(a, b publication.Value) int { return rational(a).Cmp(rational(b)) }
	switch {
	case m.Kind == language.ExprDistinct:
		return publication.IntValue(int64(len(different)))
	case m.Kind == language.ExprSum:
		return publication.FloatValue(sum)
	case len(numbers) == 0:
		return publication.Value{}
	case m.Kind == language.ExprAvg:
		return publication.FloatValue(sum / float64(len(numbers)))
	case m.Kind == language.ExprMin:
		return slices.MinFunc(numbers, byValue)
	case m.Kind == language.ExprMax:
		return slices.MaxFunc(numbers, byValue)
	default:
		return numbers[0]
	}
}

func rational(v publication.Value) *big.Rat {
	if n, whole := v.Int(); whole {
		return big.NewRat(n, 1)
	}
	return new(big.Rat).SetFloat64(v.Float())
}
