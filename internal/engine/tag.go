package engine

import (
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
)

// A tag names one term of one pattern in an index: its owner's slot for the
// pattern, then the term's number. Sorted tags are therefore grouped by slot,
// with their terms in ascending order, which is how an Engine wants them.
const (
	tagSlotShift = 16
	// TagBare is free for an owner to mark a term that needs no engine. Such
	// tags must be taken out before CutTerms.
	TagBare = 1 << (tagSlotShift - 1)
)

// Tag returns the tag of a slot's term.
func Tag(slot uint32, term int) uint64 { return uint64(slot)<<tagSlotShift | uint64(term) }

// SlotOf returns the slot in a tag.
func SlotOf(tag uint64) uint32 { return uint32(tag >> tagSlotShift) }

// TermOf returns the number of the term in a tag that is not bare.
func TermOf(tag uint64) int { return int(uint16(tag)) }

// AddTerms puts a pattern's terms in an index, and appends their handles. The index
// may pass over a publication that could have no effect on the pattern.
func AddTerms(x *index.Index, p *language.Pattern, slot uint32, handles []index.Handle) []index.Handle {
	if p.By != nil {
		// Even one that gives its variables no values moves this clock.
		return AddWholeTerms(x, p, slot, handles)
	}
	for term, filter := range p.Filters {
		handles = append(handles, x.AddNarrowed(filter, Tag(slot, term)))
	}
	return handles
}

// AddWholeTerms is AddTerms for finding every publication that passes a term's constant predicates.
func AddWholeTerms(x *index.Index, p *language.Pattern, slot uint32, handles []index.Handle) []index.Handle {
	for term, filter := range p.Filters {
		handles = append(handles, x.Add(filter, Tag(slot, term)))
	}
	return handles
}

// A Dispatcher sorts out which terms of which pattern a publication has passed.
type Dispatcher struct{ terms []int }

// CutTerms takes the first slot's terms off sorted tags. They are valid until the next call.
func (d *Dispatcher) CutTerms(tags []uint64) (slot uint32, terms []int, rest []uint64) {
	slot, terms = SlotOf(tags[0]), d.terms[:0]
	for len(tags) > 0 && SlotOf(tags[0]) == slot {
		terms, tags = append(terms, TermOf(tags[0])), tags[1:]
	}
	d.terms = terms
	return slot, terms, tags
}
