package correlate

import (
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// An aggregate holds every publication of its one filter until its window
// closes, as a pattern does, and also files it in the window of its key. Whether
// a key's condition holds follows from its window, so nothing more is stored.

// shownOfWindow is how many of a window's publications a match has.
const shownOfWindow = 10

// A window is one key's publications. It exists while it has any.
type window struct {
	aggregate.Window[*entry]
	key   string
	holds bool
}

// A judge holds the memory for judging a condition.
type judge struct {
	language.Operands
	key []byte
	// ifEmpty is what an empty window gives, and so where every key starts.
	ifEmpty bool
	observe func(Judgement)
}

// A Judgement is what an aggregate's condition was judged on.
type Judgement struct {
	language.Operands
	// Position is that of the window's newest publication, or 0 if it is empty.
	Position uint64
}

// Observe has every judgement of an aggregate shown to a function, which must copy what it keeps.
func (e *Engine) Observe(observe func(Judgement)) {
	if e.prepare(); e.judge != nil {
		e.judge.observe = observe
	}
}

func newJudge(p *language.Pattern) *judge {
	j := &judge{Operands: language.Operands{Variables: make([]publication.Value, len(p.Variables))}}
	j.ifEmpty = j.holds(p.Having, nil, &window{})
	return j
}

// load makes the variables those of a publication, and the key its window's.
func (j *judge) load(h *language.Having, pl *plan, x *entry) {
	for i, u := range pl.terms[0].binds {
		j.Variables[u.variable] = x.values[i]
	}
	j.key = j.key[:0]
	for _, v := range h.Per {
		j.key = j.Variables[v].AppendKey(j.key)
	}
}

func (j *judge) holds(h *language.Having, pl *plan, w *window) bool {
	if items := w.Items(); len(items) > 0 {
		j.load(h, pl, items[len(items)-1])
	} else {
		clear(j.Variables)
	}
	j.Measures = w.AppendMeasures(h, j.Measures[:0])
	return h.Condition.Holds(&j.Operands)
}

// windowOf returns the window that a publication belongs in, or nil, and leaves
// its variables with the judge.
func (e *Engine) windowOf(x *entry) *window {
	e.judge.load(e.pattern.Having, e.plan, x)
	return e.windows[string(e.judge.key)]
}

func (e *Engine) windowBytes(w *window) int64 {
	return int64(len(w.key) + windowBytes + stateBytes*len(e.pattern.Having.Measures))
}

func (e *Engine) addToWindow(x *entry) {
	if x.window = e.windowOf(x); x.window == nil {
		if e.windows == nil {
			e.windows = map[string]*window{}
		}
		x.window = &window{key: string(e.judge.key), holds: e.judge.ifEmpty}
		e.windows[x.window.key] = x.window
		e.memory.chargeKeys(e.windowBytes(x.window))
	}
	x.window.Add(e.pattern.Having, x, e.judge.Variables)
}

// removeFromWindow is for the oldest of its window.
func (e *Engine) removeFromWindow(x *entry) {
	w := x.window
	e.judge.load(e.pattern.Having, e.plan, x)
	if w.RemoveOldest(e.pattern.Having, e.judge.Variables); len(w.Items()) == 0 {
		delete(e.windows, w.key)
		e.memory.chargeKeys(-e.windowBytes(w))
	}
}

// rejudge reports whether a window's condition has turned true.
func (e *Engine) rejudge(w *window) (turned bool) {
	held := w.holds
	w.holds = e.judge.holds(e.pattern.Having, e.plan, w)
	e.held.steps += 2 * len(e.judge.Measures)
	if e.judge.observe != nil {
		j := Judgement{Operands: e.judge.Operands}
		if items := w.Items(); len(items) > 0 {
			j.Position = items[len(items)-1].position
		}
		e.judge.observe(j)
	}
	return w.holds && !held
}

// judgeWindow delivers a match if a window's condition has turned true. newest
// is its newest publication, or if it is empty the last to leave.
func (e *Engine) judgeWindow(w *window, newest *entry, now, matchTime int64, dst []Output) []Output {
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
	out.Values = measuresJSON(e.pattern.Having, e.judge.Measures)
	return append(dst, out)
}

// leavingWith counts the publications of the oldest's window that share its instant.
func leavingWith(x *entry) int {
	items := x.window.Items()
	if len(items) == 1 || items[1].time > x.time {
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
	x.free()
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
