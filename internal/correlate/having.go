package correlate

import (
	"reflect"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// An aggregate holds every publication of its one filter until its window
// closes, as a pattern does, and also files it in the window of its key. Whether
// a key's condition holds follows from its window, so nothing more is stored.

// shownOfWindow is how many of a window's publications a match has.
const shownOfWindow = 10

// A judge is an aggregate's condition, with what follows from it. It never
// changes, so rules that are made from one template share it.
type judge struct {
	*language.Having
	// none is the variables of an empty window, and ifEmpty what that gives, and so where every key starts.
	none    []publication.Value
	ifEmpty bool
	// readsVariables is set if the condition needs those of the newest publication.
	readsVariables bool
	// threshold is set if it compares one aggregate with a number, as most do.
	threshold bool
	// binds says which variable each of a publication's values is. It is nil if they are in order.
	binds []use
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

func newJudge(pl *plan, h *language.Having) *judge {
	j := &judge{Having: h, none: make([]publication.Value, len(pl.variables)), binds: pl.terms[0].binds, readsVariables: readsVariables(h.Condition)}
	if len(j.binds) == len(j.none) && slices.IsSortedFunc(j.binds, func(a, b use) int { return a.variable - b.variable }) {
		j.binds = nil
	}
	c := h.Condition
	j.threshold = c.Left.Kind.IsAggregate() && c.Right.Kind == language.ExprNumber
	j.ifEmpty = h.Condition.Holds(&language.Operands{Variables: j.none, Measures: new(window).AppendMeasures(h, nil)})
	return j
}

func (pl *plan) judgeFor(h *language.Having) *judge {
	if reflect.DeepEqual(h.Condition, pl.judge.Condition) {
		return pl.judge
	}
	return newJudge(pl, h)
}

// variablesOf returns a publication's variables by index.
func (j *judge) variablesOf(x *entry) []publication.Value {
	if j.binds == nil {
		return x.values[:len(j.none)]
	}
	variables := slices.Clone(j.none)
	for i := range j.binds {
		variables[j.binds[i].variable] = x.values[i]
	}
	return variables
}

func (e *Engine) windowBytes(w *window) int64 {
	return int64(len(w.key) + windowBytes + stateBytes*len(e.judge.Measures))
}

func (e *Engine) addToWindow(x *entry) {
	var room [64]byte
	key, variables := room[:0], e.judge.variablesOf(x)
	for _, v := range e.judge.Per {
		key = variables[v].AppendKey(key)
	}
	w, made := e.windowFor(key, hash(0, variables, e.judge.Per))
	if made {
		w.holds = e.judge.ifEmpty
		e.memory.chargeKeys(e.windowBytes(w))
	}
	x.window = w
	w.Add(e.judge.Having, x, variables)
}

// removeFromWindow is for the oldest of its window.
func (e *Engine) removeFromWindow(x *entry) {
	w := x.window
	if w.RemoveOldest(e.judge.Having, e.judge.variablesOf(x)); len(w.Items()) == 0 {
		e.removeWindow(w)
		e.memory.chargeKeys(-e.windowBytes(w))
	}
}

// rejudge reports whether a window's condition has turned true.
func (e *Engine) rejudge(w *window) (turned bool) {
	j, held, items := e.judge, w.holds, w.Items()
	if len(items) == 0 {
		w.holds = j.ifEmpty
		return w.holds && !held
	}
	e.held.steps += 2 * len(j.Measures)
	if c := j.Condition; j.threshold {
		measure := w.Measure(j.Having, c.Left.Measure)
		w.holds = measure.Kind() == publication.Number && c.Kind.Admits(publication.Compare(measure, c.Right.Number))
		return w.holds && !held
	}
	var room [2]publication.Value
	operands := language.Operands{Variables: j.none}
	if operands.Measures = w.AppendMeasures(j.Having, room[:0]); j.readsVariables {
		operands.Variables = j.variablesOf(items[len(items)-1])
	}
	w.holds = j.Condition.Holds(&operands)
	return w.holds && !held
}

// show gives the observer a window's judgement, and charges for that.
func (e *Engine) show(w *window, newest *entry, at int64) {
	const observerSteps = 20
	j := e.judge
	shown := Judgement{Time: at, Key: slices.Clone(j.variablesOf(newest))}
	shown.Variables, shown.Measures = j.none, w.AppendMeasures(j.Having, nil)
	if len(w.Items()) > 0 {
		shown.Variables, shown.Position = shown.Key, newest.position
	}
	e.held.steps += observerSteps
	e.observe(shown)
}

// readsVariables reports whether an expression has a variable outside its aggregates.
func readsVariables(e *language.Expr) bool {
	return e != nil && (e.Kind == language.ExprVariable || readsVariables(e.Left) || readsVariables(e.Right))
}

// judgeWindow delivers a match if a window's condition has turned true. newest
// is its newest publication, or if it is empty the last to leave.
func (e *Engine) judgeWindow(w *window, newest *entry, now, matchTime int64, dst []Output) []Output {
	if e.observe != nil {
		e.show(w, newest, matchTime)
	}
	if !e.rejudge(w) {
		return dst
	}
	a := e.plan.alternatives[0]
	m := &match{alternative: a, placed: []placement{{newest, 0}}}
	if !e.outsideQuietPeriod(m, matchTime) {
		return dst
	}
	shown := w.Items()[max(0, len(w.Items())-shownOfWindow):]
	if len(shown) == 0 {
		shown = []*entry{newest}
	}
	out := Output{Events: eventsOf(shown), Variables: m.variables(e.plan), Time: now, MatchTime: matchTime}
	out.Values = measuresJSON(e.judge.Having, w.AppendMeasures(e.judge.Having, nil))
	return append(dst, out)
}

// leavingWith counts the publications of the oldest's window that share its instant.
func leavingWith(x *entry) int {
	items := x.window.Items()
	if len(items) == 1 || x.newer.time > x.time || items[1].time > x.time {
		return 1
	}
	return sort.Search(len(items), func(i int) bool { return items[i].time > x.time })
}

// depart takes the oldest publication out of its window, with all there of the same instant.
func (e *Engine) depart(now int64, dst []Output) []Output {
	x := e.held.oldest
	w, deadline := x.window, e.deadline(x)
	for range leavingWith(x) - 1 {
		e.drop(x)
		x.free()
		x = w.Items()[0]
	}
	newest := w.Items()[len(w.Items())-1]
	e.drop(x)
	dst = e.judgeWindow(w, newest, now, deadline, dst)
	if x.free(); len(w.Items()) == 0 {
		w.free()
	}
	return dst
}

// inheritWindows is the handover to an aggregate. A key fires if its condition
// holds now, and did not under the old version.
func (h *handover) inheritWindows(reading int64, dst []Output) []Output {
	n := h.next
	newest := map[*window]*entry{}
	for x := h.old.held.oldest; x != nil; x = x.newer {
		y := h.copyOf(x)
		if n.enterRetained(y); y.window == nil {
			continue
		}
		if x.window != nil {
			y.window.holds = x.window.holds || newest[y.window] != nil && y.window.holds
		}
		newest[y.window] = y
	}
	for n.held.oldest != nil && n.deadline(n.held.oldest) < reading {
		n.drop(n.held.oldest)
	}
	var order []*entry
	for _, y := range newest {
		order = append(order, y)
	}
	slices.SortFunc(order, bySeq)
	for _, y := range order {
		dst = n.judgeWindow(y.window, y, h.now, max(reading, y.time), dst)
	}
	return dst
}
