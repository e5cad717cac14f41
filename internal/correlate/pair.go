package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/ring"
)

// Most patterns join two filters on equal values and nothing else. Their
// matches are simply the anchor with each publication of the other term and its key.
//
// On log time, a pair puts what arrives in a queue, behind all that is in its store.
// Whatever needs a search first moves the queue to the store. No output depends on
// where a publication is.

const (
	// maxQueued keeps that move to a few milliseconds. An engine that holds more has only its store.
	maxQueued = 16_384
	// A pair with more values in a term has no queue, which would take more memory than is counted.
	maxQueuedValues = 4
)

// A binder is where a match takes a variable from.
type binder struct{ term, column int }

func (pl *plan) isPair() bool {
	a := pl.alternatives[0]
	return len(pl.alternatives) == 1 && len(pl.terms) == 2 && len(a.slots) == 2 && a.size == 2 && len(a.guards) == 0 &&
		len(pl.terms[0].tests)+len(pl.terms[1].tests) == 0
}

func (pl *plan) planPair() {
	shared := pl.terms[0].bound.intersect(pl.terms[1].bound).list()
	for i := range pl.terms {
		t := &pl.terms[i]
		for _, v := range shared {
			t.pairColumns = append(t.pairColumns, t.column(v))
		}
		if t.held {
			t.keys[0].id = uint64(i) // so that a partner's hash is h ^ 1
		}
	}
	pl.queues = max(len(pl.terms[0].binds), len(pl.terms[1].binds)) <= maxQueuedValues
	for variable := range pl.variables {
		term := pl.alternatives[0].slots[0].term
		if !pl.terms[term].bound.has(variable) {
			term = 1 - term
		}
		pl.pairBinders = append(pl.pairBinders, binder{term, pl.terms[term].column(variable)})
	}
}

// takesInPair reports whether acceptInPair will do.
func (e *Engine) takesInPair(terms []int) bool {
	return e.plan.queues && len(terms) == 1 && e.by == nil && !e.sparing && e.holding() < maxQueued
}

// acceptInPair takes a publication that passes one term. With advance it does what is due
// before, as Offer must. The key comes first, so that its partner is fetched during the rest.
func (e *Engine) acceptInPair(in *Input, terms []int, advance bool, dst []Output) []Output {
	var (
		room    [maxQueuedValues]publication.Value
		numbers [maxChain]ring.Number
		x       queued
	)
	t, s := &e.plan.terms[terms[0]], &e.only
	values, ok := in.appendValues(room[:0], t)
	if ok {
		x.hash = hash(uint64(terms[0]), values, t.pairColumns)
		if s.queue.fetch(x.hash ^ 1); t.held {
			x.body = in.retain(e.memory.pool, values)
		}
	}
	if advance {
		dst = e.advanceWindows(in.event.Time, dst)
	}
	x.time, x.logTime, x.position, x.dataSize = max(s.clock.setAt, in.event.Time), in.event.Time, in.event.Position, uint32(len(in.event.Data))
	if s.clock.setAt, e.doneAt = x.time, max(e.doneAt, x.time); !ok {
		return dst
	}
	stored, simple := e.storedPartners(x.hash, values)
	waiting, short := s.queue.appendWith(numbers[:0], x.hash^1)
	if !simple || !short {
		return e.acceptInSource(in, terms, dst)
	}
	if len(stored)+len(waiting) > 0 {
		x.body = in.retain(e.memory.pool, values)
		dst = e.pairWithStored(stored, &x, values, x.time, dst)
		for _, n := range slices.Backward(waiting) {
			dst = e.pairUp(s.queue.At(n), s.queue.Row(n), &x, values, x.time, dst)
		}
	}
	if t.held {
		if s.queue == nil {
			s.queue = newPairQueue(e.plan)
		}
		e.memory.holdBody(x.position, bodies.Body{Bytes: x.body, DataSize: x.dataSize})
		s.queue.push(&x, values)
	}
	return dst
}

// dequeue drops the oldest in the queue.
func (e *Engine) dequeue() {
	x := e.queue.At(e.queue.First())
	e.memory.releaseBody(x.position, len(x.body))
	e.queue.pop()
}

// storeQueue moves the queue to the store.
func (e *Engine) storeQueue() {
	if e.queue.count() == 0 {
		return
	}
	const stepsEach = 8
	var item entry
	for n := e.queue.First(); n != e.queue.End(); n++ {
		event := e.queue.fillEntry(&item, e.plan, n).event()
		x := newEntry(e.plan, &event, item.time, []int{int(item.terms[0])})
		e.taken++
		x.seq, x.body, x.values = e.taken, item.body, append(x.values, item.values...)
		e.held.add(e.plan, x)
	}
	e.held.steps += stepsEach * e.queue.Len()
	e.queue = nil
}

// storedPartners returns those in the store that may go with a publication's hash and values.
// It reports whether they are few and plain enough to need no search, which might run out of steps.
func (e *Engine) storedPartners(h uint64, values []publication.Value) (_ []*entry, simple bool) {
	if slices.ContainsFunc(values, costsSteps) {
		return nil, false
	}
	l := e.held.lists.find(h ^ 1)
	if l == nil {
		return nil, true
	}
	return l.entries, len(l.entries) <= maxChain && !slices.ContainsFunc(l.entries, func(partner *entry) bool {
		return len(partner.terms) > 1 || slices.ContainsFunc(partner.values, costsSteps)
	})
}

// completeInPair spares the search for an entry's matches where it can, and reports whether it did.
func (e *Engine) completeInPair(x *entry, in *Input, now int64, dst []Output) (_ []Output, did bool) {
	if !e.plan.pair || len(x.terms) != 1 || e.sparing {
		return dst, false
	}
	h := hash(uint64(x.terms[0]), x.values, e.plan.terms[x.terms[0]].pairColumns)
	stored, simple := e.storedPartners(h, x.values)
	if !simple || len(stored) == 0 {
		return dst, simple
	}
	if in != nil {
		x.body = in.retain(e.memory.pool, nil)
	}
	anchor := x.asQueued()
	anchor.hash = h
	return e.pairWithStored(stored, &anchor, x.values, now, dst), true
}

func (e *Engine) pairWithStored(stored []*entry, x *queued, values []publication.Value, now int64, dst []Output) []Output {
	for _, each := range stored {
		partner := each.asQueued()
		dst = e.pairUp(&partner, each.values, x, values, now, dst)
	}
	return dst
}

// pairUp delivers x with an earlier publication of the other term, if their keys are equal.
func (e *Engine) pairUp(partner *queued, theirs []publication.Value, x *queued, ours []publication.Value, now int64, dst []Output) []Output {
	term := int(x.hash & 1)
	own, other := &e.plan.terms[term], &e.plan.terms[1-term]
	for i, column := range own.pairColumns {
		if ours[column] != theirs[other.pairColumns[i]] {
			return dst
		}
	}
	events, variables := e.room.takePair()
	partner.fill(&events[0])
	x.fill(&events[1])
	for i := range e.plan.pairBinders {
		b := &e.plan.pairBinders[i]
		if variables = appendPlainName(variables, e.plan.variables[i]); b.term == term {
			variables = appendVariable(variables, ours[b.column], &own.binds[b.column], x.data())
		} else {
			variables = appendVariable(variables, theirs[b.column], &other.binds[b.column], partner.data())
		}
	}
	dst = append(dst, Output{})
	out := &dst[len(dst)-1]
	out.Events, out.Variables, out.Time, out.MatchTime = events, slices.Clip(closeObject(variables)), now, x.time
	return dst
}

// runPair is runFrom for an anchor that passes only one of a pair's terms.
func (s *search) runPair(anchor *entry, p place) {
	a, partnerSlot := p.alternative, 1-p.slot
	number := a.slots[partnerSlot].term
	s.assume(&s.plan.terms[a.slots[p.slot].term], anchor.values)
	var partners []*entry
	if l := s.store.candidates(&s.plan.terms[number], s.bound); l != nil {
		partners = l.entries
	}
	for i := 0; i < len(partners) && len(s.matches) < s.keep && !s.exhausted(); i++ {
		partner, m := partners[i], s.mark()
		if values, ok := partner.valuesFor(s.plan, number); ok && s.unify(&s.plan.terms[number], partner, values) {
			var placed [2]placement
			placed[p.slot], placed[partnerSlot] = placement{anchor, p.slot}, placement{partner, partnerSlot}
			s.add(a, []*entry{partner, anchor}, placed[:])
		}
		s.undo(m)
	}
	s.undo(mark{})
}
