package index

import "math"

const (
	// suspended stands for the copies of such a record. Its position is then its part of core.vacated.
	suspended = math.MaxUint32
	// entryBytes is about what an entry takes, with its node or its lead.
	entryBytes = 144
)

// Suspend ends the search for a filter, which keeps its record, columns and operands until Remove.
func (x *Index) Suspend(h Handle) {
	x.beginChange()
	defer x.changing.Unlock()
	before := x.unplaced
	x.stopSearchingFor(ref(h))
	header := x.header(ref(h))
	x.eachEarlyLiteral(header.tests(), (*dictionary).stopSeeking)
	header.copies, header.position = suspended, uint32(max(x.unplaced-before-1, 0))
	x.vacated += int(header.position)
}

// VacatedBytes estimates the room in the tree that suspended filters with lists or groups
// have left for others to use, and would need again.
func (x *Index) VacatedBytes() int {
	if x.core == nil {
		return 0
	}
	return x.vacated * entryBytes
}
