package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// Most patterns join two filters on equal values and nothing else. Their
// matches are simply the anchor with each publication in one list.

func (pl *plan) isPair() bool {
	a := pl.alternatives[0]
	return len(pl.alternatives) == 1 && len(pl.terms) == 2 && len(a.slots) == 2 && a.size == 2 && len(a.guards) == 0 &&
		len(pl.terms[0].tests)+len(pl.terms[1].tests) == 0
}

func (pl *plan) planPair() {
	for i := range pl.terms {
		if t, other := &pl.terms[i], &pl.terms[1-i]; len(other.keys) > 0 {
			for _, v := range other.keys[0].variables {
				t.partnerColumns = append(t.partnerColumns, t.column(v))
			}
		}
	}
}

// solePartner spares a search in the commonest case, where x has one partner in
// a pair, or none. It reports whether that is the case.
func (e *Engine) solePartner(x *entry) (partner *entry, simple bool) {
	if !e.plan.pair || len(x.terms) != 1 || e.sparing || slices.ContainsFunc(x.values, costsSteps) {
		return nil, false
	}
	t := &e.plan.terms[x.terms[0]]
	if !canEnd(t) {
		return nil, true
	}
	k := &e.plan.terms[1-x.terms[0]].keys[0]
	l := e.held.lists.find(hash(k.id, x.values, t.partnerColumns))
	if l == nil {
		return nil, true
	}
	if partner = l.entries[0]; len(l.entries) > 1 || len(partner.terms) > 1 || partner.terms == x.terms || slices.ContainsFunc(partner.values, costsSteps) {
		return nil, false
	}
	for i, column := range k.columns {
		if partner.values[column] != x.values[t.partnerColumns[i]] {
			return nil, true
		}
	}
	return partner, true
}

// deliverPair is deliver for what solePartner found.
func (e *Engine) deliverPair(partner, x *entry, in *Input, now int64, dst []Output) []Output {
	if in != nil {
		x.body = in.retain(e.memory.pool)
	}
	slot := e.plan.terms[x.terms[0]].ends[0].slot
	var placed [2]placement
	placed[slot], placed[1-slot] = placement{x, slot}, placement{partner, 1 - slot}
	m := match{alternative: e.plan.alternatives[0], placed: placed[:]}
	block := new(struct {
		events    [2]publication.Event
		variables [32]byte // which most fit
	})
	partner.fill(&block.events[0])
	x.fill(&block.events[1])
	dst = append(dst, Output{})
	out := &dst[len(dst)-1]
	out.Events, out.Variables, out.Time, out.MatchTime = block.events[:], slices.Clip(m.appendVariables(block.variables[:0], e.plan)), now, x.time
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
