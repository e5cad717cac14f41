package correlate

// A table finds lists by hash, with linear probing. A built-in map takes
// several cache misses where this takes one, and an engine among thousands is
// always cold.
type table struct {
	places []filed // none, or a power of two and at most three quarters full
	count  int
}

type filed struct {
	hash uint64
	list *list // nil in an empty place
}

const minTableSize = 4

func (t *table) home(h uint64) int { return int(h>>32) & (len(t.places) - 1) }

// locate returns the place that holds a hash, or the empty one that would.
func (t *table) locate(h uint64) int {
	i := t.home(h)
	for t.places[i].list != nil && t.places[i].hash != h {
		i = (i + 1) & (len(t.places) - 1)
	}
	return i
}

func (t *table) find(h uint64) *list {
	if t.count == 0 {
		return nil
	}
	return t.places[t.locate(h)].list
}

// insert adds a hash that is not in the table.
func (t *table) insert(h uint64, list *list) {
	if t.count++; 4*t.count > 3*len(t.places) {
		t.resize(max(2*len(t.places), minTableSize))
	}
	t.places[t.locate(h)] = filed{h, list}
}

// remove takes out a hash that is, and moves back those that had probed past it.
func (t *table) remove(h uint64) {
	gap, mask := t.locate(h), len(t.places)-1
	for i := (gap + 1) & mask; t.places[i].list != nil; i = (i + 1) & mask {
		if (i-t.home(t.places[i].hash))&mask >= (i-gap)&mask {
			t.places[gap], gap = t.places[i], i
		}
	}
	t.places[gap] = filed{}
	if t.count--; 8*t.count < len(t.places) && len(t.places) > 4*minTableSize {
		t.resize(len(t.places) / 2)
	}
}

func (t *table) resize(size int) {
	old := t.places
	t.places = make([]filed, size)
	for _, p := range old {
		if p.list != nil {
			t.places[t.locate(p.hash)] = p
		}
	}
}
