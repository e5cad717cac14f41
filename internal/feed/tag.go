package feed

import "github.com/tidings/tidings/internal/index"

// A tag names one term of one feed in an index: its owner's slot for the feed,
// then the term's number. Sorted tags are therefore grouped by slot, with their
// terms in ascending order.
const (
	tagSlotShift = 16
	// TagBare marks the only term of a feed that is Redundant, and so need not exist.
	TagBare = 1 << (tagSlotShift - 1)
)

// Tag returns the tag of a slot's term.
func Tag(slot uint32, term int) uint64 { return uint64(slot)<<tagSlotShift | uint64(term) }

// SlotOf returns the slot in a tag.
func SlotOf(tag uint64) uint32 { return uint32(tag >> tagSlotShift) }

// AddTo puts a compiled feed's terms in an index, and appends their handles.
func (f *Feed) AddTo(x *index.Index, slot uint32, handles []index.Handle) []index.Handle {
	for term, filter := range f.pattern.Filters {
		handles = append(handles, x.Add(filter, Tag(slot, term)))
	}
	return handles
}

// CutTerms takes the first slot's terms off sorted tags. They are valid until the next call.
func (w *Worker) CutTerms(tags []uint64) (slot uint32, terms []int, rest []uint64) {
	slot, terms = SlotOf(tags[0]), w.terms[:0]
	for len(tags) > 0 && SlotOf(tags[0]) == slot {
		terms, tags = append(terms, int(uint16(tags[0]))), tags[1:]
	}
	w.terms = terms
	return slot, terms, tags
}
