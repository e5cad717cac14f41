package correlate

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/publication"
)

// A store holds the waiting publications twice over: in one chain in the order
// taken, which is the order in which they expire, and in a list for each term
// and value of its keys.
//
// Lists are found by hash alone, so no key is built or kept. Whoever reads a
// list checks the values, and a collision would cost only steps.
type store struct {
	oldest, newest *entry
	count          int
	lists          table
	// steps counts what searches have spent here, until it is taken.
	steps int
}

// hashSeed is secret so that publishers cannot craft collisions. No output
// depends on it.
var hashSeed = maphash.MakeSeed()

// hash mixes the values at some indexes into a key's id. The id's lowest bit is only
// carried over, so the hashes of a pair's partners differ in just that.
func hash(id uint64, values []publication.Value, indexes []int) uint64 {
	h := id &^ 1
	for _, i := range indexes {
		h = (bits.RotateLeft64(h, 29) ^ hashValue(&values[i])) * 0x9E3779B97F4A7C15
	}
	return h&^1 | id&1
}

// numberKeys follow from the seed. They are odd, so that no two integers have one hash.
var numberKeys = [3]uint64{maphash.Comparable(hashSeed, 0) | 1, maphash.Comparable(hashSeed, 1) | 1, maphash.Comparable(hashSeed, 2) | 1}

func hashValue(v *publication.Value) uint64 {
	if n, ok := v.Int(); ok {
		h := (uint64(n) ^ numberKeys[0]) * numberKeys[1]
		h = (h ^ h>>32) * numberKeys[2]
		return h ^ h>>29
	}
	if v.Kind() == publication.Text {
		return maphash.String(hashSeed, v.Text())
	}
	return ^maphash.Comparable(hashSeed, math.Float64bits(v.Float()))
}

// eachHash calls visit with the hash of every list that x belongs in, and its term.
func (x *entry) eachHash(pl *plan, visit func(t *term, h uint64)) {
	values := x.values
	for i := range len(x.terms) {
		t := &pl.terms[x.terms[i]]
		for k := range t.keys {
			visit(t, hash(t.keys[k].id, values, t.keys[k].columns))
		}
		values = values[len(t.binds)+len(t.tests):]
	}
}

// add puts x after every other entry.
func (s *store) add(pl *plan, x *entry) {
	if x.older = s.newest; x.older == nil {
		s.oldest = x
	} else {
		x.older.newer = x
	}
	s.newest = x
	s.count++
	if len(x.terms) == 1 && len(pl.terms[x.terms[0]].keys) == 1 {
		k := &pl.terms[x.terms[0]].keys[0]
		x.list = s.list(hash(k.id, x.values, k.columns))
		x.list.add(x)
		return
	}
	x.eachHash(pl, func(_ *term, h uint64) { s.list(h).add(x) })
}

func (s *store) list(h uint64) *list {
	l := s.lists.find(h)
	if l == nil {
		l = spareLists.Get().(*list)
		l.hash, l.entries = h, l.room[:0]
		s.lists.insert(h, l)
	}
	return l
}

func (s *store) holds(x *entry) bool { return x.older != nil || s.oldest == x }

func (s *store) remove(pl *plan, x *entry) {
	if x.list != nil {
		s.unlist(x.list, x)
	} else {
		x.eachHash(pl, func(_ *term, h uint64) { s.unlist(s.lists.find(h), x) })
	}
	if x.older == nil {
		s.oldest = x.newer
	} else {
		x.older.newer = x.newer
	}
	if x.newer == nil {
		s.newest = x.older
	} else {
		x.newer.older = x.older
	}
	x.older, x.newer = nil, nil
	s.count--
}

// demote leaves x only its ! terms.
func (s *store) demote(pl *plan, x *entry) {
	x.eachHash(pl, func(t *term, h uint64) {
		if !t.negative {
			s.unlist(s.lists.find(h), x)
		}
	})
	x.keepTerms(pl, func(t *term, _ []publication.Value) bool { return t.negative })
	x.used = true
}

func (s *store) unlist(l *list, x *entry) {
	if x.list = nil; len(l.entries) == 1 {
		s.lists.remove(l.hash)
		*l = list{}
		spareLists.Put(l)
	} else {
		l.remove(x)
	}
}

// candidates returns the shortest list that has all the publications of a term
// which agree with the bound variables, or nil if there is no such publication.
func (s *store) candidates(t *term, bound []publication.Value) *list {
	var shortest *list
	for i := range t.keys {
		k := &t.keys[i]
		if !allBound(bound, k.variables) {
			continue
		}
		l := s.lists.find(hash(k.id, bound, k.variables))
		if l == nil {
			return nil
		}
		if shortest == nil || len(l.entries) < len(shortest.entries) {
			shortest = l
		}
	}
	return shortest
}

func allBound(bound []publication.Value, variables []int) bool {
	for _, v := range variables {
		if bound[v].Kind() == publication.Missing {
			return false
		}
	}
	return true
}

// A list is a slice in the order taken, so it can be counted and bisected.
type list struct {
	entries []*entry
	room    [2]*entry // most keys never have more
	hash    uint64
	removed int          // since entries was last copied
	indexes *listIndexes // nil for most, which keeps a list in one cache line
}

type listIndexes struct {
	spans  *spanIndex
	ranges *rangeIndex
}

func (l *list) ensureIndexes() *listIndexes {
	if l.indexes == nil {
		l.indexes = new(listIndexes)
	}
	return l.indexes
}

var spareLists = sync.Pool{New: func() any { return new(list) }}

func (l *list) add(x *entry) {
	if l.entries = append(l.entries, x); cap(l.entries) > len(l.room) {
		clear(l.room[:])
	}
}

// find returns the index of the first entry whose seq is at least seq.
func (l *list) find(seq uint64) int {
	low, high := 0, len(l.entries)
	if high == 0 || l.entries[0].seq >= seq {
		return 0
	}
	if l.entries[high-1].seq < seq {
		return high
	}
	for low < high {
		if middle := (low + high) / 2; l.entries[middle].seq < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// findNear is find for a long list, where each entry that is looked at is a
// cache miss. It starts where the seq would be if the entries had come evenly.
func (l *list) findNear(seq uint64) int {
	n := len(l.entries)
	first, last := l.entries[0].seq, l.entries[n-1].seq
	if seq <= first || seq > last {
		return l.find(seq)
	}
	low := int(float64(seq-first) / float64(last-first) * float64(n-1))
	high := low + 1
	for stride := 1; l.entries[low].seq > seq; stride *= 4 {
		low, high = max(low-stride, 0), low
	}
	for stride := 1; l.entries[high-1].seq < seq && high < n; stride *= 4 {
		low, high = high, min(high+stride, n)
	}
	return low + (&list{entries: l.entries[low:high]}).find(seq)
}

// remove closes the gap from the nearer end, which is nearly always the gap itself.
func (l *list) remove(x *entry) {
	if l.indexes != nil {
		l.unindex(x)
	}
	if i := l.find(x.seq); i < len(l.entries)/2 {
		copy(l.entries[1:], l.entries[:i])
		l.entries[0] = nil
		l.entries = l.entries[1:]
	} else {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	if l.removed++; l.removed > 2*len(l.entries)+16 {
		if l.entries, l.removed = slices.Clone(l.entries), 0; l.indexes != nil {
			l.indexes.spans = nil
		}
	}
}
