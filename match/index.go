package match

import (
	"slices"

	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/publication"
)

// An Index holds filters under ids that the caller chooses. The zero value is
// an empty index. It is not safe for concurrent use, and that includes Match.
type Index struct {
	index index.Index
	// first has each filter's first alternative, and further has the others.
	first     map[uint64]index.Handle
	further   map[uint64][]index.Handle
	validator publication.Validator
}

// Add stores a filter under an id, in place of any that had that id.
func (x *Index) Add(id uint64, f *Filter) {
	x.Remove(id)
	if x.first == nil {
		x.first, x.further = map[uint64]index.Handle{}, map[uint64][]index.Handle{}
	}
	x.first[id] = x.index.Add(f.pattern.Filters[0], id)
	for _, alternative := range f.pattern.Filters[1:] {
		x.further[id] = append(x.further[id], x.index.Add(alternative, id))
	}
}

// Remove takes out the filter with an id, and reports whether there was one.
func (x *Index) Remove(id uint64) bool {
	first, found := x.first[id]
	if !found {
		return false
	}
	x.index.Remove(first)
	for _, h := range x.further[id] {
		x.index.Remove(h)
	}
	delete(x.first, id)
	delete(x.further, id)
	return true
}

// Len returns the number of filters.
func (x *Index) Len() int { return len(x.first) }

// Match appends to ids the id of each filter that a JSON object satisfies, once
// each and in no particular order. Reuse ids, and matching allocates nothing,
// except in readings other than lower(…) and *.
//
// The error says why json is no publication: it is not one valid object, repeats
// a key, or is past 1 MiB or 64 levels. ids then comes back unchanged.
func (x *Index) Match(ids []uint64, json []byte) ([]uint64, error) {
	compact, outline, err := x.validator.Compact(json)
	if err != nil {
		return ids, err
	}
	start := len(ids)
	ids = x.index.MatchOutlined(compact, outline, ids)
	if len(x.further) > 0 {
		slices.Sort(ids[start:])
		ids = ids[:start+len(slices.Compact(ids[start:]))]
	}
	return ids, nil
}
