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
	e.clock.set(e.pattern.By, now)
	defer e.Close()
	n := New(next, e.memory.pool)
	n.clock, n.losses, n.doneAt = e.clock, e.losses, max(e.doneAt, now)
	n.late, n.unreadable, n.future = e.late, e.unreadable, e.future
	n.clock.set(next.By, now)
	if e.holding() > 0 || e.quiet != nil {
		e.prepare()
		n.prepare()
		n.setPeriods(e.inheritedPeriods(n))
		h := handover{old: e, next: n, now: n.clock.setAt, terms: terms, steps: e.plan.stepLimit + stepsPerMember*e.held.count}
		dst = h.run(dst)
	}
	dst = n.Advance(n.clock.setAt, dst)
	if next.Plain() {
		dst = n.losses.reportAll(n.clock.setAt, dst)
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
	originals []*entry // by the seq of their copies, less one
	// steps bounds the searches among sets that are not overdue, which are
	// needed only between a pattern with a closing absence and one without.
	steps int
}

func (h *handover) run(dst []Output) []Output {
	old, n := h.old, h.next
	for x := old.held.oldest; x != nil; x = x.newer {
		dst = h.closeWindows(x.time, dst)
		dst = h.replay(x, dst)
	}
	reading := h.now
	if n.pattern.By != nil {
		reading = old.clock.floor
	}
	dst = h.closeWindows(reading, dst)
	if n.plan.closing && old.plan.immediate && !old.pattern.Once {
		dst = h.markFired(dst)
	}
	for _, x := range old.buffered {
		if y := h.copyOf(x); y.terms != "" {
			n.addToBuffer(y)
		}
	}
	n.setPeriods(restorePeriods(n.quiet.all())) // what fired at the change began in the past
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
			n.fired.add(x.position, key)
		}
	}
	if h.old.plan.closing && n.plan.anyTerm(y.terms, canEnd) {
		s := h.search(n.mostWanted(), h.awaited, y, false)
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
		originals[i] = h.originals[y.seq-1]
	}
	return originals
}

// awaited reports whether the old version would deliver a set if nothing more came.
func (h *handover) awaited(set []*entry, steps *int) bool {
	set = h.original(set)
	return h.old.fits(set, true, steps) && !h.old.hasFired(set, steps) && *steps >= 0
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
		return !n.hasFired(set, steps) && h.old.fits(h.original(set), false, steps)
	}
	for x := n.held.oldest; x != nil; x = x.newer {
		if !n.plan.anyTerm(x.terms, canStart) {
			continue
		}
		s := h.search(MaxMatches, delivered, x, true)
		for _, m := range s.matches {
			n.fired.add(x.position, setKey(m.set))
		}
		if s.exhausted() {
			dst = n.lose(tooManySteps, x.position, h.now, dst)
		}
		s.release()
	}
	return dst
}

// inheritedPeriods returns e's quiet periods under the keys of its successor.
func (e *Engine) inheritedPeriods(n *Engine) *periods {
	if e.quiet == nil || n.pattern.Quiet == 0 {
		return nil
	}
	formerly := matchVariables(e, n)
	inherited := make([]period, len(e.quiet.queue))
	for i, p := range e.quiet.queue {
		parts := keyParts([]byte(p.key))
		var key codec.Writer
		for _, v := range n.plan.quietBy {
			if at := slices.Index(e.plan.quietBy, formerly[v]); at >= 0 {
				key.Bytes(parts[at])
			} else {
				key.Bytes(nil)
			}
		}
		inherited[i] = period{string(key), p.start}
	}
	return restorePeriods(inherited)
}
