package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// Change returns the engine of the next filter version, and appends what fires
// at the change. It inherits the publications that e holds with their marks,
// the quiet periods, the clock and the counts.
//
// The two patterns must have one time basis. The caller has advanced e to now,
// and must not use it again. The function terms says which of next's filters a publication
// passes, as for Offer but possibly none.
func (e *Engine) Change(next *language.Pattern, now int64, terms func(publication.Event) []int, dst []Output) (*Engine, []Output) {
	dst = e.Advance(now, dst)
	defer e.Close()
	e.storeQueue()
	n := New(next, e.memory.pool)
	n.losses, n.leftOut, n.leftOutEver, n.doneAt = e.losses, e.leftOut, e.leftOutEver, max(e.doneAt, now)
	h := &handover{old: e, next: n, terms: terms}
	if e.HoldingBytes() > 0 {
		e.prepare()
		n.prepare()
		h.steps, h.formerly = e.plan.stepLimit+stepsPerMember*e.holding(), matchVariables(e, n)
	}
	e.eachSource(func() {
		if e.keyed != nil {
			n.attendTo([]byte(e.key), e.heard)
		}
		e.clock.set(e.pattern.By, now)
		n.clock = e.clock
		if n.clock.set(next.By, now); !e.empty() {
			n.setPeriods(h.inheritedPeriods())
			h.now, h.originals, h.firstSeq = n.clock.setAt, h.originals[:0], n.taken+1
			dst = h.run(dst)
		}
		n.reschedule()
	})
	dst = n.Advance(n.now(), dst)
	if next.Plain() {
		dst = n.losses.reportAll(n.now(), dst)
	}
	return n, dst
}

// A handover replays an engine's publications into its successor. What they
// complete there was the old version's business, with one exception: a match
// for which the old version was still awaiting an absence would be lost
// between the two, and so fires at the change.
type handover struct {
	old, next *Engine
	now       int64
	terms     func(publication.Event) []int
	// originals holds the current source's, by the seq of their copies less firstSeq. An
	// aggregate awaits no set, so its own are never read.
	originals []*entry
	firstSeq  uint64
	// formerly is what matchVariables gives.
	formerly []int
	// steps bounds the searches among sets that are not overdue, which are
	// needed only between a pattern with a closing absence and one without.
	steps int
}

func (h *handover) run(dst []Output) []Output {
	old, n := h.old, h.next
	reading := h.now
	if n.pattern.By != nil {
		reading = old.clock.floor
	}
	if n.judge != nil {
		dst = h.inheritWindows(reading, dst)
	} else {
		dst = h.inheritHeld(reading, dst)
	}
	for x := range old.buffered.all {
		if y := h.copyOf(x); y.terms != "" {
			n.addToBuffer(y)
		}
	}
	n.setPeriods(restorePeriods(n.quiet.all())) // what fired at the change began in the past
	return dst
}

func (h *handover) inheritHeld(reading int64, dst []Output) []Output {
	for x := range h.old.allHeld(h.old.plan) {
		dst = h.closeWindows(x.time, dst)
		dst = h.replay(x, dst)
	}
	dst = h.closeWindows(reading, dst)
	if h.next.plan.closing && h.old.plan.immediate && !h.old.pattern.Once {
		dst = h.markFired(dst)
	}
	return dst
}

func (h *handover) copyOf(x *entry) *entry {
	return &entry{
		time: x.time, position: x.position, logTime: x.logTime, body: x.body, dataSize: x.dataSize,
		used: x.used, terms: packTerms(h.terms(x.event())),
	}
}

func (h *handover) replay(x *entry, dst []Output) []Output {
	n, y := h.next, h.copyOf(x)
	n.enterRetained(y)
	h.originals = append(h.originals, x)
	if marks := h.old.fired[x.position]; marks != nil && n.held.holds(y) {
		for key := range marks {
			n.markFired(x.position, key)
		}
	}
	if h.old.plan.closing && n.plan.anyTerm(y.terms, canEnd) {
		s := h.search(n.mostWanted(), h.completed, y, false)
		dst = n.deliver(s, y, nil, h.now, y.time, dst)
		s.release()
	}
	n.reap(y)
	return dst
}

// search runs a search in the next engine, out of the handover's steps.
func (h *handover) search(keep int, accept acceptor, anchor *entry, closing bool) *search {
	s := newSearch(h.next.plan, &h.next.held, keep)
	s.accept = accept
	s.grant(min(s.steps, h.steps))
	s.run(anchor, closing)
	h.steps -= s.granted - s.steps
	return s
}

// closeWindows closes those that a shorter window leaves behind a reading of the clock.
func (h *handover) closeWindows(reading int64, dst []Output) []Output {
	n := h.next
	for n.pattern.Within > 0 && n.held.oldest != nil && n.deadline(n.held.oldest) < reading {
		if h.old.plan.closing {
			dst = n.closeWindow(h.now, h.overdue, dst)
		} else {
			n.drop(n.held.oldest)
		}
	}
	return dst
}

func (h *handover) original(set []*entry) []*entry {
	originals := make([]*entry, len(set))
	for i, y := range set {
		originals[i] = h.originals[y.seq-h.firstSeq]
	}
	return originals
}

// awaited reports whether the old version would deliver a set if nothing more came.
func (h *handover) awaited(set []*entry, steps *int) bool {
	set = h.original(set)
	return h.old.fits(set, endsInAbsence, steps) && !h.old.hasFired(set, steps) && *steps >= 0
}

// completed is awaited for a set that the next version matches with its last
// publication. If only a canceller that has since been dropped kept the old
// version from doing so too, the set goes on waiting where it can.
func (h *handover) completed(set []*entry, steps *int) bool {
	if !h.awaited(set, steps) {
		return false
	}
	return !h.old.plan.marksOpenings || !h.next.plan.marksOpenings ||
		!h.old.fits(h.original(set), opensWithAbsence, steps) || !h.next.fits(set, endsInAbsence, steps)
}

// overdue is awaited for a set that the replay has not delivered already.
func (h *handover) overdue(set []*entry, steps *int) bool {
	return !h.next.hasFired(set, steps) && h.awaited(set, steps)
}

// markFired marks the sets that the old version delivered with their last
// publication, and that the next would deliver again when their window closes.
func (h *handover) markFired(dst []Output) []Output {
	n := h.next
	delivered := func(set []*entry, steps *int) bool {
		return !n.hasFired(set, steps) && h.old.fits(h.original(set), deliveredUnmarked, steps)
	}
	for x := n.held.oldest; x != nil; x = x.newer {
		if !n.plan.anyTerm(x.terms, canStart) {
			continue
		}
		s := h.search(MaxMatches, delivered, x, true)
		for _, m := range s.matches {
			n.markFired(x.position, setKey(m.set))
		}
		if s.exhausted() {
			dst = n.lose(tooManySteps, x.position, h.now, dst)
		}
		s.release()
	}
	return dst
}

// inheritedPeriods returns the old quiet periods under the keys of the next version.
func (h *handover) inheritedPeriods() *periods {
	e, n := h.old, h.next
	if e.quiet == nil || n.pattern.Quiet == 0 {
		return nil
	}
	inherited := make([]period, len(e.quiet.queue))
	for i, p := range e.quiet.queue {
		parts := keyParts([]byte(p.key))
		var key codec.Writer
		for _, v := range n.plan.quietBy {
			if at := slices.Index(e.plan.quietBy, h.formerly[v]); at >= 0 {
				key.Bytes(parts[at])
			} else {
				key.Bytes(nil)
			}
		}
		inherited[i] = period{string(key), p.start}
	}
	return restorePeriods(inherited)
}
