package correlate

import "slices"

// rightEdge returns the seq before which a guard applies, as far as it is known.
func (s *search) rightEdge(g *guard) uint64 {
	edge := uint64(never)
	for _, i := range g.right {
		if s.vacant[i] == 0 {
			edge = min(edge, s.filledAt[i])
		}
	}
	return edge
}

// cancelled reports whether a guard forbids the match, which is whole. If the
// steps run out first it does, since a loss is reported and a false match is not.
func (s *search) cancelled(g *guard) bool {
	return s.firstCanceller(g, s.lastOf(g.left), s.rightEdge(g)) != never || s.exhausted()
}

// firstCanceller returns the seq of the first publication strictly between two
// others that passes one of a guard's terms, or never.
func (s *search) firstCanceller(g *guard, after, before uint64) uint64 {
	first := uint64(never)
	for _, n := range g.terms {
		s.steps--
		l := s.store.candidates(&s.plan.terms[n], s.bound)
		if l == nil {
			continue
		}
		end := l.find(min(before, first))
		for i := s.nextCandidate(n, l, l.find(after+1), end); i < end && !s.exhausted(); i = s.nextCandidate(n, l, i+1, end) {
			if s.passes(l.entries[i], n) {
				first = l.entries[i].seq
				break
			}
		}
	}
	return first
}

// lateCanceller returns the seq of a canceller before some publication, as
// late a one as can be had without a scan, or 0.
func (s *search) lateCanceller(g *guard, before uint64) (seq uint64) {
	for _, n := range g.terms {
		if l := s.store.candidates(&s.plan.terms[n], s.bound); l != nil {
			if i := l.find(before); i > 0 && s.passes(l.entries[i-1], n) {
				seq = max(seq, l.entries[i-1].seq)
			}
		}
	}
	return seq
}

func (s *search) passes(x *entry, number int) bool {
	s.steps--
	values, ok := x.valuesFor(s.plan, number)
	return ok && s.agrees(&s.plan.terms[number], x, values)
}

// guardCeiling returns the latest seq at which the next placement can be, if a
// slot is the first to the right of a guard.
func (s *search) guardCeiling(index int) uint64 {
	ceiling := uint64(never)
	for _, i := range s.alternative.slots[index].closes {
		g := &s.alternative.guards[i]
		passed := slices.ContainsFunc(g.right, func(r int) bool { return s.vacant[r] == 0 && r != s.anchorSlot })
		if !passed && allBound(s.bound, g.needs) {
			ceiling = min(ceiling, s.firstCanceller(g, s.lastOf(g.left), never))
		}
	}
	return ceiling
}

// nextChance is asked when x, just placed, led nowhere. A later candidate
// leaves the other slots less to choose from, and so can do better only by
// getting past a canceller.
func (s *search) nextChance(sl *slot, x *entry) uint64 {
	chance := uint64(never)
	for _, i := range sl.opens {
		g := &s.alternative.guards[i]
		if !s.allFilled(g.left) {
			continue
		}
		if !allBound(s.bound, g.needs) {
			return 0
		}
		edge := s.rightEdge(g)
		if s.allFilled(g.right) {
			if late := s.lateCanceller(g, edge); late > x.seq {
				return late
			}
		}
		chance = min(chance, s.firstCanceller(g, x.seq, edge))
	}
	return chance
}
