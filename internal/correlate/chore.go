package correlate

import "math"

// A chore is something that the passing of time calls for. Those due at one
// reading of the clock are done in this order.
type chore int

const (
	noChore chore = iota
	shrinkToLimit
	closeWindow
	endQuiet
	takeBuffered
	reportGap
	reportLeftOut
	evictOldest
)

// onlyWindowsClose reports whether no other chore can be due, as is nearly always so.
func (e *Engine) onlyWindowsClose() bool {
	return e.by == nil && e.losses == nil && e.only.quiet == nil && e.holding() <= MaxHolding && !e.memory.overLimit()
}

// nextClosing returns when the oldest window closes, on log time.
func (e *Engine) nextClosing() (at int64, found bool) {
	time, _, found := e.only.oldest()
	if time > math.MaxInt64-1-e.within {
		return math.MaxInt64, found && e.within > 0
	}
	return max(time+e.within+1, e.only.clock.setAt), found && e.within > 0
}

// nextChore returns the first chore, and the log time at which it is due.
func (e *Engine) nextChore() (next chore, at int64) {
	if e.onlyWindowsClose() {
		if at, found := e.nextClosing(); found {
			return closeWindow, at
		}
		return noChore, 0
	}
	if e.memory.overLimit() {
		return shrinkToLimit, e.doneAt
	}
	consider := func(c chore, due int64) {
		if next == noChore || due < at {
			next, at = c, due
		}
	}
	if e.sources == nil {
		first := e.errandOf(e.source)
		next, at = first.chore, first.at
	} else if len(e.sources.due) > 0 {
		first := &e.sources.due[0].next
		next, at = first.chore, first.at
	}
	if _, due, ok := e.losses.next(); ok {
		consider(reportGap, due)
	}
	if l := e.leftOut; l != nil && l.unreported {
		consider(reportLeftOut, l.notBefore)
	}
	if e.holding() > MaxHolding {
		consider(evictOldest, e.now())
	}
	return next, at
}

func (e *Engine) deadline(first *entry) int64 { return add(first.time, e.within) }

// Due returns the earliest log time at which Advance would do anything.
func (e *Engine) Due() (at int64, ok bool) {
	next, at := e.nextChore()
	return at, next != noChore
}

// Advance moves log time to now. What the clock decides is stamped with the
// time at which it was due, so neither the outputs nor the state depend on
// when or how often Advance is called.
func (e *Engine) Advance(now int64, dst []Output) []Output {
	for did := true; did; {
		dst, did = e.Step(now, dst)
	}
	return dst
}

// advanceWindows is Advance for an aggregate or a pair, made quick for when there are only windows to close.
func (e *Engine) advanceWindows(now int64, dst []Output) []Output {
	for e.onlyWindowsClose() {
		at, found := e.nextClosing()
		if !found || at > now {
			return dst
		}
		e.doneAt = max(e.doneAt, at)
		dst = e.closeWindow(at, nil, dst)
	}
	return e.Advance(now, dst)
}

// Step does the first thing that Advance would, which is one search at most,
// and reports whether there was any.
func (e *Engine) Step(now int64, dst []Output) (_ []Output, did bool) {
	next, at := e.nextChore()
	if next == noChore || at > now {
		return dst, false
	}
	e.doneAt = max(e.doneAt, at)
	if e.sources != nil && len(e.sources.due) > 0 {
		e.source = e.sources.due[0]
	}
	switch next {
	case shrinkToLimit:
		dst = e.shrink(tooManyBytes, at, dst)
	case closeWindow:
		dst = e.closeWindow(at, e.unfired(), dst)
	case endQuiet:
		e.endPeriod()
	case takeBuffered:
		// It leaves the pool last, so that the body stays there if it is held.
		x := e.buffered.pop()
		if e.waiting--; e.judge != nil {
			dst = e.takeIntoWindow(x, at, dst)
			break
		}
		counted := x.terms
		e.enterRetained(x)
		e.memory.release(e.plan, x, counted)
		dst = e.completeWith(x, nil, at, dst)
	case evictOldest:
		dst = e.shrink(tooManyHeld, at, dst)
	case reportLeftOut:
		dst = e.reportLeftOut(at, dst)
	default:
		c, _, _ := e.losses.next()
		dst = e.losses.report(c, at, dst)
	}
	e.reschedule()
	return dst, true
}

// StepsAhead returns the steps that the next Step is known to need.
func (e *Engine) StepsAhead() int {
	s := e.source
	if e.sources != nil && len(e.sources.due) > 0 {
		s = e.sources.due[0]
	}
	if e.judge == nil {
		return 0
	}
	if next, _ := e.nextChore(); next == closeWindow {
		const stepsEach = 6
		return stepsEach * s.leavingNext()
	}
	return 0
}

// Finish tells the engine that its input ended at log time until. All that is
// buffered is taken, and absences that are not yet decided stay unreported.
func (e *Engine) Finish(until int64, dst []Output) []Output {
	dst = e.Advance(until, dst)
	e.EndInput(until)
	dst = e.Advance(e.now(), dst)
	return e.reportLeftOut(e.now(), e.losses.reportAll(e.now(), dst))
}

// EndInput makes all that is buffered due at until, to which the engine has
// been advanced. It lets a caller do most of Finish with Step.
func (e *Engine) EndInput(until int64) {
	if e.inputEnded {
		return
	}
	e.inputEnded = true
	e.only.clock.set(e.by, until)
	e.eachSource(func() {
		if e.clock.set(e.by, until); e.clock.started {
			e.clock.floor = max(e.clock.floor, e.clock.greatest, e.overheard())
		}
	})
}
