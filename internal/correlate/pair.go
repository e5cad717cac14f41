package correlate

// Most patterns join two filters on equal values and nothing else. Their
// matches are simply the anchor with each publication in one list.

func (pl *plan) isPair() bool {
	a := pl.alternatives[0]
	return len(pl.alternatives) == 1 && len(pl.terms) == 2 && len(a.slots) == 2 && a.size == 2 && len(a.guards) == 0 &&
		len(pl.terms[0].tests)+len(pl.terms[1].tests) == 0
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
