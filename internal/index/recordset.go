package index

import (
	"math/bits"
	"slices"
)

// A recordSet holds the records that one publication has had verified, among those
// that it can reach in several ways: through two items of a list, or two leads.
type recordSet struct {
	places []ref // by open addressing; none until the first is added
	// most is how many it may be given.
	most int
}

func (s *recordSet) reset(most int) { s.places, s.most = s.places[:0], most }

// add reports whether the record is new.
func (s *recordSet) add(record ref) bool {
	if len(s.places) == 0 {
		s.makeRoom()
	}
	places := s.places
	for i := uint(uint64(record) * oddA >> 32); ; i++ {
		switch place := &places[i&uint(len(places)-1)]; *place {
		case 0:
			*place = record
			return true
		case record:
			return false
		}
	}
}

func (s *recordSet) makeRoom() {
	size := 2 << bits.Len(uint(s.most))
	s.places = slices.Grow(s.places, size)[:size]
	clear(s.places)
}
