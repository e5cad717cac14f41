package correlate

import (
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/publication"
)

// acceptNow takes a publication on log time. One that no later publication
// can need is copied only if it completes a match.
func (e *Engine) acceptNow(in *Input, x *entry, dst []Output) []Output {
	if x.body = in.event.Data; e.plan.anyTerm(x.terms, isHeld) {
		x.body = in.retain(e.memory.pool, nil)
	}
	x.bind(e.plan, in)
	e.enter(x)
	return e.completeWith(x, in, x.time, dst)
}

// enterRetained enters a publication that is already retained.
func (e *Engine) enterRetained(x *entry) {
	e.bindRetained(x)
	e.enter(x)
}

var spareInputs = sync.Pool{New: func() any { return new(Input) }}

func (e *Engine) bindRetained(x *entry) {
	in := spareInputs.Get().(*Input)
	in.resetTo(x)
	x.bind(e.plan, in)
	spareInputs.Put(in)
}

// enter gives x its place in the order, and holds it if it may be needed.
func (e *Engine) enter(x *entry) {
	e.taken++
	x.seq = e.taken
	if e.plan.reaped < 0 && e.plan.anyTerm(x.terms, isNegative) {
		s := newSearch(e.plan, &e.held, 1)
		x.keepTerms(e.plan, func(t *term, values []publication.Value) bool {
			s.assume(t, values)
			return !t.negative || t.opens || slices.ContainsFunc(t.follows, func(before int) bool { return s.candidates(before) != nil })
		})
		s.undo(mark{})
		s.release()
	}
	if e.plan.anyTerm(x.terms, isHeld) {
		e.hold(x)
	}
}

func (e *Engine) hold(x *entry) {
	e.memory.hold(e.plan, x)
	e.held.add(e.plan, x)
}

// completeWith delivers the matches whose last publication is x, then frees
// what x cancels, and x unless it is held. If in is not nil, x's bytes may be
// borrowed from it.
func (e *Engine) completeWith(x *entry, in *Input, now int64, dst []Output) []Output {
	if paired, did := e.completeInPair(x, in, now, dst); did {
		dst = paired
	} else if keep := e.wanted(x); keep > 0 {
		s := newSearch(e.plan, &e.held, keep)
		s.runIndexed(x, false)
		dst = e.deliver(s, x, in, now, x.time, dst)
		s.release()
	}
	e.reap(x)
	if e.sweep(x); !e.held.holds(x) {
		x.free()
	}
	return dst
}

// wanted returns how many of the matches that x completes need to be found.
func (e *Engine) wanted(x *entry) int {
	if !e.plan.anyTerm(x.terms, canEnd) {
		return 0
	}
	if e.sparing && !e.pattern.Once && !e.plan.marksOpenings {
		var buffer [128]byte
		if key, ok := e.plan.appendSoleKey(buffer[:0], x); ok {
			if e.silenced(key, x.time) {
				return 0
			}
			return 1
		}
	}
	return e.mostWanted()
}

// mostWanted is one under "once", since all of a search's matches share its
// anchor. Otherwise it is enough to tell that there are too many.
func (e *Engine) mostWanted() int {
	if e.sparing && e.pattern.Once {
		return 1
	}
	return MaxMatches + 1
}

// closeWindow drops the oldest publication, and delivers what that completes.
// Nothing later than its deadline has been taken.
func (e *Engine) closeWindow(now int64, accept acceptor, dst []Output) []Output {
	if e.judge != nil {
		return e.depart(now, dst)
	}
	if e.held.oldest == nil {
		e.dequeue()
		return dst
	}
	before := len(dst)
	dst = e.completeAbsences(now, accept, dst)
	for i := before; i < len(dst); i++ {
		if dst[i].Gap == "" {
			dst[i].Window = int64(e.pattern.Within)
		}
	}
	return dst
}

// completeAbsences delivers those that the oldest publication began, and drops it.
func (e *Engine) completeAbsences(now int64, accept acceptor, dst []Output) []Output {
	x := e.held.oldest
	if e.plan.anyTerm(x.terms, canStart) {
		s := newSearch(e.plan, &e.held, e.mostWanted())
		s.accept = accept
		s.runIndexed(x, true)
		dst = e.deliver(s, x, nil, now, e.deadline(x), dst)
		s.release()
	}
	if e.held.holds(x) {
		e.drop(x)
	}
	x.free()
	return dst
}

// deliver applies "quiet", "once" and the limits to what a search found.
func (e *Engine) deliver(s *search, anchor *entry, in *Input, now, matchTime int64, dst []Output) []Output {
	for i := range min(len(s.matches), MaxMatches) {
		m := &s.matches[i]
		if e.outsideQuietPeriod(m, matchTime) {
			if in != nil {
				anchor.body = in.retain(e.memory.pool, nil)
			}
			dst = append(dst, Output{Events: eventsOf(m.set), Variables: m.variables(e.plan), Time: now, MatchTime: matchTime})
		}
		if e.sparing && e.pattern.Once {
			for _, x := range m.set {
				if e.retire(x); x != anchor && !e.held.holds(x) {
					x.free()
				}
			}
		} else if m.alternative.opening && e.plan.marksOpenings && e.held.holds(m.set[0]) {
			e.markFired(m.set[0].position, setKey(m.set))
		}
	}
	if len(s.matches) > MaxMatches {
		return e.lose(tooManyMatches, anchor.position, now, dst)
	}
	if s.exhausted() {
		return e.lose(tooManySteps, anchor.position, now, dst)
	}
	return dst
}

// retire keeps x out of further matches. It still counts for !.
func (e *Engine) retire(x *entry) {
	switch {
	case !e.held.holds(x):
	case e.plan.reaped < 0 && e.plan.anyTerm(x.terms, isNegative):
		before := e.plan.extraBytes(x.terms)
		e.held.demote(e.plan, x)
		e.memory.chargeExtra(e.plan.extraBytes(x.terms) - before)
	default:
		e.drop(x)
	}
}

func (e *Engine) drop(x *entry) {
	e.held.remove(e.plan, x)
	e.memory.release(e.plan, x, x.terms)
	if len(e.fired) > 0 {
		e.unmarkFired(x.position)
	}
}

// reap drops the waiting publications that x cancels, where the plan allows it.
func (e *Engine) reap(x *entry) {
	if e.plan.reaped < 0 || !e.plan.anyTerm(x.terms, isNegative) {
		return
	}
	s := newSearch(e.plan, &e.held, 1)
	for _, n := range e.plan.alternatives[0].guards[0].terms {
		values, ok := x.valuesFor(e.plan, n)
		if !ok {
			continue
		}
		s.assume(&e.plan.terms[n], values)
		if l := s.candidates(e.plan.reaped); l != nil {
			s.set, s.steps = append(s.set[:0], l.entries...), s.steps-8*len(l.entries)
			for _, victim := range s.set {
				if values, ok := victim.valuesFor(e.plan, e.plan.reaped); ok && victim != x && s.sharesKey(values) {
					e.drop(victim)
					victim.free()
				}
			}
		}
	}
	s.undo(mark{})
	s.release()
}

// sharesKey reports whether the values of a publication in the reaped term
// agree with the bound variables.
func (s *search) sharesKey(values []publication.Value) bool {
	for i, u := range s.plan.terms[s.plan.reaped].binds {
		if s.isBound(u.variable) && s.bound[u.variable] != values[i] {
			return false
		}
	}
	return true
}
