package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// Work is counted in units of about one small publication taken by an engine.
const (
	allWork                      = 2_500_000
	bytesPerWork, stepsPerWork   = 512, 8
	workOfMatch, leastReplayWork = 2, 200_000
)

// A replayer runs patterns over the same publications, within one budget. It takes
// the engine a step at a time, where an offline.Matcher would let a loosened
// pattern pair everything with everything before it could be stopped.
type replayer struct {
	events []publication.Event
	run    Run
	work   int
	// cutShort is set if the input went on after the events, so their end proves no absence.
	cutShort bool
	// gaveUp is set once some replay was cut short for want of work.
	gaveUp bool
}

// A replay is one pattern's run.
type replay struct {
	pattern *language.Pattern
	// visit is given each match, and says whether to go on.
	visit func(*engine.Output) bool
	// judged, if it is set, is shown each judgement of an aggregate.
	judged func(engine.Judgement)
	// close is Run.Close, for this replay.
	close bool
	// late is the "late" that would have left nothing out, or 0 if nothing was.
	late time.Duration

	engine  engine.Engine
	outputs []engine.Output
	work    int
	stopped bool
}

// first returns a pattern's first match, or nil. The pattern may be nil too.
func (r *replayer) first(p *language.Pattern) *engine.Output { return r.firstOf(&replay{pattern: p}) }

func (r *replayer) firstOf(one *replay) (first *engine.Output) {
	one.visit = func(match *engine.Output) bool {
		first = new(*match)
		return false
	}
	r.play(one)
	return first
}

// best returns the match with the lowest score among a pattern's first few thousand.
func (r *replayer) best(p *language.Pattern, score func(*engine.Output) float64) (best *engine.Output) {
	least, left := math.Inf(1), 20_000
	r.play(&replay{pattern: p, visit: func(match *engine.Output) bool {
		if s := score(match); best == nil || s < least {
			best, least = new(*match), s
		}
		left--
		return left > 0 && least > 0
	}})
	return best
}

func (r *replayer) play(one *replay) {
	if one.pattern == nil {
		return
	}
	allowed := min(r.work, leastReplayWork+3*len(r.events))
	one.work, one.close, one.engine = allowed, one.close || r.run.Close, engine.New(one.pattern, nil)
	if one.judged != nil {
		one.engine.Observe(one.judged)
	}
	one.offerAll(r.events, r.run)
	if one.engine != nil && one.going() {
		one.finish(r.run.Now)
	}
	r.work -= allowed - one.work + len(one.pattern.Filters)
	r.gaveUp = r.gaveUp || one.work <= 0 && !one.stopped
}

func (r *replay) going() bool { return !r.stopped && r.work > 0 }

func (r *replay) offerAll(events []publication.Event, run Run) {
	var (
		filters    = index.New()
		tags       []uint64
		dispatcher engine.Dispatcher
		input      engine.Input
	)
	engine.AddWholeTerms(filters, r.pattern, 0, nil)
	for i := 0; i < len(events) && r.going(); i++ {
		e := events[i]
		r.work -= 1 + len(e.Data)/bytesPerWork
		if tags = filters.Match(e.Data, tags[:0]); r.engine == nil {
			r.stopped = len(tags) > 0 && !r.visit(&engine.Output{Events: events[i : i+1]})
			continue
		}
		input.Reset(e)
		if by := r.pattern.By; by != nil && !run.Journal && (len(tags) == 0 || len(by.Per) > 0) {
			if instant, ok := input.OwnTime(&by.Path, r.pattern.Instants()); ok && !correlate.IsAhead(instant, e.Time) {
				r.engine.Overhear(&input, instant)
			}
		}
		if len(tags) > 0 {
			slices.Sort(tags)
			_, terms, _ := dispatcher.CutTerms(tags)
			r.advance(e.Time)
			r.take(r.engine.Accept(&input, terms, r.outputs))
			r.advance(e.Time)
		}
	}
}

func (r *replay) finish(until int64) {
	if r.close {
		if r.engine.RunOut(); r.pattern.By == nil {
			until += min(int64(r.pattern.Within), math.MaxInt64-1-until) + 1
		}
	}
	r.advance(until)
	r.engine.EndInput(until)
	if r.advance(until); r.going() {
		r.take(r.engine.Finish(until, r.outputs))
	}
}

func (r *replay) advance(now int64) {
	for did := true; did && r.going(); {
		r.outputs, did = r.engine.Step(now, r.outputs)
		r.take(r.outputs)
	}
}

func (r *replay) take(outputs []engine.Output) {
	r.work -= r.engine.TakeSteps()/stepsPerWork + workOfMatch*len(outputs)
	for i := range outputs {
		if out := &outputs[i]; out.LeftOut != nil {
			r.late = max(r.late, out.LeftOut.Wait)
		} else if out.Gap == "" && !r.stopped {
			r.stopped = !r.visit(out)
		}
	}
	r.outputs = outputs[:0]
}
