package correlate

import (
	"math"
	"reflect"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A judge is an aggregate's condition, with what follows from it. It never
// changes, so rules that are made from one template share it.
type judge struct {
	*language.Having
	layout *aggregate.Layout
	// none is the variables of an empty window, and ifEmpty what that gives, and so where every key starts.
	none    []publication.Value
	ifEmpty bool
	// readsVariables is set if the condition needs those of the newest publication.
	readsVariables bool
	// threshold is nil unless it compares one aggregate with a number, as most do.
	threshold *threshold
	// byteWork is about the nanoseconds that reading the variables takes, for each byte.
	byteWork int
	// names holds each measure's key in JSON.
	names [][]byte
}

type threshold struct {
	measure int
	// A measure whose floor is under low is less than the number, and over high is greater.
	low, high      int64
	ifLess, ifMore bool
}

func newThreshold(c *language.Expr) *threshold {
	if !c.Left.Kind.IsAggregate() || c.Right.Kind != language.ExprNumber {
		return nil
	}
	t := &threshold{measure: c.Left.Measure, low: math.MinInt64, high: math.MaxInt64, ifLess: c.Kind.Admits(-1), ifMore: c.Kind.Admits(+1)}
	if floor := math.Floor(c.Right.Number.Float()); math.Abs(floor) < 1<<52 {
		t.low, t.high = int64(floor)-1, int64(floor)
	}
	return t
}

// A Judgement is what an aggregate's condition was judged on.
type Judgement struct {
	language.Operands
	// Position is that of the window's newest publication, or 0 if it is empty.
	Position uint64
	// Time is on the pattern's clock.
	Time int64
	// Key has the variables of the newest publication, even if that has left.
	Key []publication.Value
}

// Observe has every judgement of an aggregate shown to a function.
func (e *Engine) Observe(observe func(Judgement)) { e.observe = observe }

func newJudge(p *language.Pattern) *judge {
	c := p.Having.Condition
	j := &judge{Having: p.Having, none: make([]publication.Value, len(p.Variables)), readsVariables: readsVariables(c), threshold: newThreshold(c)}
	j.layout, j.byteWork = aggregate.NewLayout(p, j.readsVariables), 1+p.EngineWorkPerByte()
	j.ifEmpty = c.Holds(&language.Operands{Variables: j.none, Measures: aggregate.MeasuresOfNothing(p.Having)})
	for _, m := range j.Measures {
		j.names = append(j.names, appendName(nil, m.String()))
	}
	return j
}

func (pl *plan) judgeFor(p *language.Pattern) *judge {
	if reflect.DeepEqual(p.Having.Condition, pl.judge.Condition) {
		return pl.judge
	}
	return newJudge(p)
}

// readsVariables reports whether an expression has a variable outside its aggregates.
func readsVariables(e *language.Expr) bool {
	return e != nil && (e.Kind == language.ExprVariable || readsVariables(e.Left) || readsVariables(e.Right))
}

// appendJSON appends a window's measures as an object.
func (j *judge) appendJSON(dst []byte, measures []publication.Value) []byte {
	dst = append(dst, '{')
	for i, name := range j.names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = measures[i].AppendJSON(append(dst, name...))
	}
	return append(dst, '}')
}

// rejudge reports whether a window's condition has turned true.
func (e *Engine) rejudge(w *aggregate.Window) (turned bool) {
	j, held := e.judge, w.Holds
	if w.Count() == 0 {
		w.Holds = j.ifEmpty
		return w.Holds && !held
	}
	e.held.steps += 2 * len(j.names)
	if t := j.threshold; t != nil {
		if floor, ok := e.windows.Floor(w, t.measure); ok && (floor < t.low || floor > t.high) {
			w.Holds = floor < t.low && t.ifLess || floor > t.high && t.ifMore
			return w.Holds && !held
		}
	}
	w.Holds = j.holds(e.windows, w)
	return w.Holds && !held
}

func (j *judge) holds(ws *aggregate.Windows, w *aggregate.Window) bool {
	if c := j.Condition; j.threshold != nil {
		measure := ws.Measure(w, c.Left.Measure)
		return measure.Kind() == publication.Number && c.Kind.Admits(publication.Compare(measure, c.Right.Number))
	}
	var room [2]publication.Value
	operands := language.Operands{Variables: j.none}
	if operands.Measures = ws.AppendMeasures(w, room[:0]); j.readsVariables {
		operands.Variables = ws.Variables(w.Newest())
	}
	return j.Condition.Holds(&operands)
}

// show gives the observer a window's judgement, and charges for that.
func (e *Engine) show(w *aggregate.Window, at int64) {
	const observerSteps = 20
	shown := Judgement{Time: at, Key: e.appendVariablesOf(nil, w.Newest())}
	shown.Variables, shown.Measures = e.judge.none, e.windows.AppendMeasures(w, nil)
	if w.Count() > 0 {
		shown.Variables, shown.Position = shown.Key, e.windows.Item(w.Newest()).Position
	}
	e.held.steps += observerSteps
	e.observe(shown)
}
