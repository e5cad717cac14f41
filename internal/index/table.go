package index

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
)

// An edge leads from a branch to the child for one key.
type edge struct {
	key   uint32
	child ref // zero in an empty place
}

// A table holds the edges of one branch, by open addressing, at most half full.
// One that outgrows maxTableSize becomes shardCount tables, so that growing
// never rehashes many edges at once.
type table struct {
	ref   ref
	size  uint32 // a power of two, or sharded
	count uint32
}

const (
	minTableSize = 4
	maxTableSize = 1 << 13
	sharded      = 1
	shardShift   = 24
	shardCount   = 1 << (32 - shardShift)
)

type tables struct {
	edges  arena[edge]
	shards arena[table]
}

// holder returns the table, or its shard, in which a key belongs.
func (s *tables) holder(t *table, key uint32) *table {
	if t.size == sharded {
		return s.shards.at(t.ref + ref(key>>shardShift))
	}
	return t
}

// places returns the storage of a table that is not sharded.
func (s *tables) places(t *table) []edge {
	if t.size == 0 {
		return nil
	}
	return s.edges.block(t.ref, t.size)
}

// locate returns the place that holds a key, or the empty one that would.
func locate(places []edge, key uint32) uint32 {
	mask := uint32(len(places) - 1)
	i := key & mask
	for places[i].child != 0 && places[i].key != key {
		i = (i + 1) & mask
	}
	return i
}

// find returns the child for a key, or zero.
func (s *tables) find(t *table, key uint32) ref {
	places := s.places(s.holder(t, key))
	if len(places) == 0 {
		return 0
	}
	return places[locate(places, key)].child
}

// noEdge stands for the places of a table that has none. It is never written.
var noEdge edge

// home returns the place where a search for a key begins.
func (s *tables) home(t *table, key uint32) *edge {
	if t = s.holder(t, key); t.size == 0 {
		return &noEdge
	}
	return &s.edges.block(t.ref, t.size)[key&(t.size-1)]
}

func (s *tables) fetch(t *table, key uint32) {
	prefetch.Bytes(s.home(t, key), 2*int(unsafe.Sizeof(edge{})))
}

// appendUpTo appends the children whose keys are at most limit.
func (s *tables) appendUpTo(dst []ref, t *table, limit uint32) []ref {
	if t.size == sharded {
		for i := range ref(shardCount) {
			dst = s.appendUpTo(dst, s.shards.at(t.ref+i), limit)
		}
		return dst
	}
	for _, e := range s.places(t) {
		if e.child != 0 && e.key <= limit {
			dst = append(dst, e.child)
		}
	}
	return dst
}

// someChild returns the first child from where a key would be, or zero if there is none.
func (s *tables) someChild(t *table, key uint32) ref {
	if t.size == sharded {
		for s.holder(t, key).count == 0 { // some shard has one
			key += 1 << shardShift
		}
	}
	places := s.places(s.holder(t, key))
	for i := range places {
		if child := places[(int(key>>1)+i)%len(places)].child; child != 0 {
			return child
		}
	}
	return 0
}

func (s *tables) eachKey(t *table, visit func(key uint32)) {
	if t.size == sharded {
		for i := range ref(shardCount) {
			s.eachKey(s.shards.at(t.ref+i), visit)
		}
		return
	}
	for _, e := range s.places(t) {
		if e.child != 0 {
			visit(e.key)
		}
	}
}

// replace gives a key a child, and returns the one that it had, or zero.
func (s *tables) replace(t *table, key uint32, child ref) (old ref) {
	if old = s.find(t, key); old == 0 {
		s.insert(t, edge{key, child})
	} else {
		places := s.places(s.holder(t, key))
		places[locate(places, key)].child = child
	}
	return old
}

// unchain takes a link out of the chain that starts at a key's child.
func (s *tables) unchain(t *table, key uint32, link ref, next func(ref) *ref) {
	switch at := s.find(t, key); {
	case at != link:
		for *next(at) != link {
			at = *next(at)
		}
		*next(at) = *next(link)
	case *next(link) != 0:
		s.replace(t, key, *next(link))
	default:
		s.remove(t, key)
	}
}

// insert adds an edge whose key is not in the table.
func (s *tables) insert(t *table, e edge) {
	if t.size == maxTableSize && 2*t.count == t.size {
		s.rebuild(t, table{ref: s.shards.alloc(shardCount), size: sharded})
	}
	if t.size == sharded {
		t.count++
		t = s.holder(t, e.key)
	}
	if 2*t.count == t.size {
		s.resize(t, max(2*t.size, minTableSize))
	}
	places := s.places(t)
	places[locate(places, e.key)] = e
	t.count++
}

// remove takes out a key that is in the table. An empty table holds no memory.
func (s *tables) remove(t *table, key uint32) {
	if t.size == sharded {
		s.remove(s.holder(t, key), key)
		if t.count--; t.count == 0 {
			s.shards.free(t.ref, shardCount)
			*t = table{}
		}
		return
	}
	places := s.places(t)
	closeGap(places, locate(places, key))
	switch t.count--; {
	case t.count == 0:
		s.rebuild(t, table{})
	case 6*t.count < t.size:
		s.resize(t, t.size/2)
	}
}

// closeGap empties a place, and moves back the edges that had probed past it.
// Tombstones would be simpler, but would slow a table down as it churns.
func closeGap(places []edge, gap uint32) {
	mask := uint32(len(places) - 1)
	for i := (gap + 1) & mask; places[i].child != 0; i = (i + 1) & mask {
		if (i-places[i].key)&mask >= (i-gap)&mask {
			places[gap], gap = places[i], i
		}
	}
	places[gap] = edge{}
}

func (s *tables) resize(t *table, size uint32) {
	s.rebuild(t, table{ref: s.edges.alloc(size), size: size})
}

// rebuild moves the edges of a table that is not sharded to an empty one.
func (s *tables) rebuild(t *table, fresh table) {
	for _, e := range s.places(t) {
		if e.child != 0 {
			s.insert(&fresh, e)
		}
	}
	if t.size > 0 {
		s.edges.free(t.ref, t.size)
	}
	*t = fresh
}
