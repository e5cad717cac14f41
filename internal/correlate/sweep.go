package correlate

import "slices"

// From level.Rules on, a publication that no match can use any longer is freed
// when a ! term rules it out, rather than when its window closes. Only whole
// publications go, and one that cancels stays as long as any that it cancels
// does, so the next version of a filter is never shown a match that was cancelled.

// sweep frees what x, which has just been taken, leaves useless.
func (e *Engine) sweep(x *entry) {
	if !e.plan.sweeps || !e.plan.anyTerm(x.terms, isNegative) {
		return
	}
	s := newSearch(e.plan, &e.held, 1)
	for i := range len(x.terms) {
		number := int(x.terms[i])
		t := &e.plan.terms[number]
		if t.supersedes {
			e.dropSuperseded(s, x, number)
		} else if len(t.follows) > 0 {
			// Those that cancel come last, as they may be needed only by those before.
			for _, other := range e.plan.sweepOrder {
				e.sweepList(s, x, number, other)
			}
		}
	}
	s.undo(mark{})
	s.release()
}

// dropSuperseded keeps only the latest B of each key in !B -> A.
func (e *Engine) dropSuperseded(s *search, x *entry, number int) {
	t := &e.plan.terms[number]
	values, _ := x.valuesFor(e.plan, number)
	s.assume(t, values)
	l := s.candidates(number)
	if l == nil || len(l.entries) < 2 {
		return
	}
	y := l.entries[len(l.entries)-2]
	earlier, ok := y.valuesFor(e.plan, number)
	differs := func(column int) bool { return earlier[column] != values[column] }
	if ok && !slices.ContainsFunc(t.keys[0].columns, differs) && !e.plan.anyTerm(y.terms, func(u *term) bool { return u.held && u != t }) {
		e.drop(y)
		y.free()
	}
}

// sweepList looks at both ends of one term's publications under the key of a
// canceller. It gives up on each after a few that are still of use, so that its
// cost is that of what it frees.
func (e *Engine) sweepList(s *search, x *entry, canceller, number int) {
	values, _ := x.valuesFor(e.plan, canceller)
	for _, fromNewest := range [...]bool{true, false} {
		for kept := 0; kept < e.plan.sweepPatience && !s.exhausted(); {
			s.assume(&e.plan.terms[canceller], values)
			l := s.candidates(number)
			if l == nil || kept >= len(l.entries) {
				break
			}
			y := l.entries[kept]
			if fromNewest {
				y = l.entries[len(l.entries)-1-kept]
			}
			if s.ofUse(y) {
				kept++
			} else if e.drop(y); y != x {
				y.free()
			}
		}
	}
}

// ofUse errs towards true.
func (s *search) ofUse(y *entry) bool {
	for i := range len(y.terms) {
		t := &s.plan.terms[y.terms[i]]
		values, _ := y.valuesFor(s.plan, int(y.terms[i]))
		s.steps--
		s.assume(t, values)
		precedes := func(number int) bool {
			l := s.candidates(number)
			return l != nil && l.entries[0].seq < y.seq
		}
		if t.opens || slices.ContainsFunc(t.follows, precedes) {
			return true
		}
		for _, p := range t.places {
			slots := p.alternative.slots
			lacks := func(before int) bool { return !precedes(slots[before].term) }
			if s.assume(t, values); !slices.ContainsFunc(slots[p.slot].after, lacks) && s.mayGoOn(p.alternative, p.slot, y) {
				return true
			}
		}
	}
	return false
}

// mayGoOn reports whether a match that has y in a slot could still complete,
// as far as the ! terms that follow it tell.
func (s *search) mayGoOn(a *alternative, index int, y *entry) bool {
	sl := &a.slots[index]
	values, ok := y.valuesFor(s.plan, sl.term)
	m := s.mark()
	defer s.undo(m)
	if s.steps--; !ok || !s.unify(&s.plan.terms[sl.term], y, values) {
		return false
	}
	if !a.closing && len(a.last) == 1 && a.last[0] == index {
		return false // what ends with y was delivered when it came
	}
	if len(sl.opens) != 1 {
		return true
	}
	g := &a.guards[sl.opens[0]]
	if len(g.left) > 1 || len(g.right) > 1 || !allBound(s.bound, g.needs) {
		return true
	}
	canceller := s.firstCanceller(g, y.seq, never)
	if canceller == never {
		return true
	}
	if len(g.right) == 0 {
		return false
	}
	l := s.candidates(a.slots[g.right[0]].term)
	if l == nil {
		return false
	}
	return slices.ContainsFunc(l.entries[l.find(y.seq+1):l.find(canceller+1)], func(next *entry) bool {
		return s.exhausted() || s.mayGoOn(a, g.right[0], next)
	})
}

// planSweeps follows the assigning of roles and keys.
func (pl *plan) planSweeps() {
	for _, a := range pl.alternatives {
		pl.sweeps, pl.sweepPatience = pl.sweeps || len(a.guards) > 0 && pl.reaped < 0, max(pl.sweepPatience, min(len(a.slots), 8)+1)
		for i, sl := range a.slots {
			pl.terms[sl.term].places = append(pl.terms[sl.term].places, place{a, i})
		}
	}
	for _, negative := range [...]bool{false, true} {
		for n := range pl.terms {
			if t := &pl.terms[n]; t.held && t.negative == negative {
				pl.sweepOrder = append(pl.sweepOrder, n)
			}
		}
	}
	for n := range pl.terms {
		t := &pl.terms[n]
		// In a longer match, an earlier B may precede a first publication that a later one does not.
		t.supersedes = t.opens && len(t.tests) == 0 && len(t.keys) == 1 && !slices.ContainsFunc(pl.alternatives, func(a *alternative) bool {
			return a.size > 1 && slices.ContainsFunc(a.guards, func(g guard) bool { return slices.Contains(g.terms, n) })
		})
	}
}
