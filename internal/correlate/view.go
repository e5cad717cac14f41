package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// The bounds on a View. The first two keep its making to a few milliseconds,
// and the last bounds the reading of it.
const (
	maxViewed       = 20_000
	maxViewedValues = 200_000
	maxViewedWork   = 64 << 20 // about nanoseconds
)

// A View is a copy of the oldest part of what an engine holds. It shares only
// what never changes, so it can be read while the engine goes on.
type View struct {
	pattern *language.Pattern
	plan    *plan
	holding int
	// taken is in the order taken. buffered is in none. The values of what is buffered,
	// and all of an aggregate's, are not yet looked up.
	taken, buffered []entry
	// windows is by the position of each one's oldest publication.
	windows map[uint64]windowView
}

type windowView struct {
	count    int
	measures []publication.Value
}

// View copies a bounded part of what the engine holds, and changes nothing.
func (e *Engine) View() *View {
	v := &View{pattern: e.pattern, plan: e.plan, holding: e.holding(), windows: map[uint64]windowView{}}
	if v.holding == 0 {
		return v
	}
	v.taken = make([]entry, 0, min(v.holding, maxViewed))
	var values []publication.Value
	left, measured, work, workPerByte := maxViewed, 0, maxViewedWork, 1+e.pattern.EngineWorkPerByte()
	hasRoom := func() bool { return left > 0 && work > 0 && len(values)+measured < maxViewedValues }
	copyOf := func(x *entry) entry {
		left, work, values = left-1, work-int(x.dataSize)*workPerByte, append(values, x.values...)
		y := *x
		y.values, y.older, y.newer = slices.Clip(values[len(values)-len(x.values):]), nil, nil
		return y
	}
	seen := map[*aggregate.Window]bool{}
	for s := range e.allSources {
		for x, w := range s.allHeld(e.plan) {
			if !hasRoom() {
				break
			}
			if v.taken = append(v.taken, copyOf(x)); w != nil && !seen[w] {
				seen[w], v.windows[x.position] = true, windowView{w.Count(), s.windows.AppendMeasures(w, nil)}
				measured += 4 * len(e.pattern.Having.Measures) // a sum takes a while to round
			}
		}
		for x := range s.buffered.all {
			if !hasRoom() {
				break
			}
			v.buffered = append(v.buffered, copyOf(x))
		}
		if left--; !hasRoom() { // even an empty source takes a look
			break
		}
	}
	return v
}

// allSources yields those that have something to do first, since a silent one is likely to be empty.
func (e *Engine) allSources(yield func(*source) bool) {
	if e.sources == nil {
		yield(&e.only)
		return
	}
	for _, s := range e.sources.due {
		if !yield(s) {
			return
		}
	}
	for element := e.sources.byHeard.Front(); element != nil; element = element.Next() {
		if s := element.Value.(*source); s.place < 0 && !yield(s) {
			return
		}
	}
}
