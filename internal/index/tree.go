package index

import (
	"slices"
)

// A node holds the filters that took the steps leading to it. Most go on down
// one of its branches, and those that fit none stay as its entries.
type node struct {
	entries  vector
	branches vector // ascending by dimension
	step     step   // from the parent
	parent   ref
	// added is the weight of the entries that came since a split was considered.
	added uint32
}

// A branch maps the keys of one dimension to children. It is never empty.
type branch struct {
	dimension
	table table
}

// An entry is a filter in a node. Entries are scanned in sequence, and most
// are turned away by their prefilter without a look at the record.
type entry struct {
	// need and column are a prefilter. As a field, its padding would make an entry 24 bytes.
	need      reach
	column    uint32
	placement ref
}

func (e *entry) setPrefilter(f prefilter) { e.need, e.column = f.need, f.column }

// place takes a placement from a node, to which x.path leads, as far down as it goes.
func (x *core) place(p, at ref) {
	n, record := x.nodes.at(at), x.placement(p).record
	x.findRoutes(record)
	if r := x.bestRoute(n); r != nil {
		x.follow(p, at, *r)
		return
	}
	where := x.placement(p)
	where.node, where.position = at, n.entries.len
	f := x.choosePrefilter(record)
	x.entries.push(&n.entries, entry{f.need, f.column, p})
	x.noteSoleRecord(n)
	x.noteAdded(at)
}

// bestRoute returns the most selective of x.routes for which n has a branch, or nil.
func (x *core) bestRoute(n *node) (best *route) {
	branches := x.branches.view(n.branches)
	var bestScore float32
	for j := 0; j < len(x.routes) && len(branches) > 0; j++ {
		r := &x.routes[j]
		if i, ok := findBranch(branches, r.dimension); ok && !r.outclassed {
			if score := x.selectivity(r, &branches[i]); score > bestScore {
				best, bestScore = r, score
			}
		}
	}
	return best
}

// selectivity guesses that one publication in so many follows a route, if
// publications use names and values about as often as filters do.
func (x *core) selectivity(r *route, b *branch) float32 {
	keys := float32(b.table.count) / float32(max(r.list.len, 1))
	switch {
	case r.popularity > 0:
		return max(float32(x.recordCount)/float32(r.popularity), 1)
	case r.isBound():
		return 1 + r.weight
	case r.kind == byColumn:
		return rareColumn / 2
	}
	return keys * max(float32(x.recordCount)/float32(x.schema.columns[r.column].tests), 1)
}

func findBranch(branches []branch, d dimension) (int, bool) {
	return slices.BinarySearchFunc(branches, d, func(b branch, d dimension) int { return b.compare(d) })
}

// follow sends a placement down a route, copying it for each item of a list.
func (x *core) follow(p, from ref, r route) {
	keys := []uint32{r.key}
	if r.list.len > 0 {
		keys = make([]uint32, r.list.len)
		for i := range keys {
			keys[i] = r.itemKey(i)
		}
		slices.Sort(keys)
		keys = slices.Compact(keys)
	}
	h := x.header(x.placement(p).record)
	if r.kind == byLiteral && h.copies == 1 {
		r.tests.setImplied()
	}
	h.copies += uint32(len(keys) - 1)
	for i, key := range keys {
		if i > 0 {
			p = x.records.alloc(1)
			*x.placement(p) = placement{record: h.record, next: h.next}
			h.next = p
		}
		x.descend(p, from, step{r.dimension, key})
	}
}

func (x *core) descend(p, from ref, s step) {
	x.path = append(x.path, s)
	x.place(p, x.child(from, s))
	pop(&x.path)
}

// child returns the node one step below another, making it if need be.
func (x *core) child(parent ref, s step) ref {
	n := x.nodes.at(parent)
	i, found := findBranch(x.branches.view(n.branches), s.dimension)
	if !found {
		x.branches.push(&n.branches, branch{})
		branches := x.branches.view(n.branches)
		copy(branches[i+1:], branches[i:])
		branches[i] = branch{dimension: s.dimension}
		x.noteSoleRecord(n)
	}
	t := &x.branches.view(n.branches)[i].table
	if l := x.holderOfEdge(parent, s); l != nil {
		if l.node == 0 {
			l.node = x.newNode(parent, s)
			t.count++
		}
		return l.node
	}
	child := x.tables.find(t, s.key)
	if child == 0 {
		child = x.newNode(parent, s)
		x.tables.insert(t, edge{s.key, child})
	}
	return child
}

func (x *core) newNode(parent ref, s step) ref {
	at := x.nodes.alloc(1)
	*x.nodes.at(at) = node{parent: parent, step: s}
	return at
}

// holderOfEdge returns the literal that holds an edge from the root, or nil for an edge
// in a table. The table of such a branch has only its count.
func (x *core) holderOfEdge(parent ref, s step) *literal {
	if parent != x.root || s.kind != byLiteral {
		return nil
	}
	return x.schema.literals.at(literalOfKey(s.key))
}

// noteSoleRecord keeps literal.record in step with a node whose entries or branches have changed.
func (x *core) noteSoleRecord(n *node) {
	if l := x.holderOfEdge(n.parent, n.step); l != nil {
		if l.record = 0; n.entries.len == 1 && n.branches.len == 0 {
			l.record = x.placement(x.entries.at(n.entries.ref).placement).record
		}
	}
}

// removeEntry takes a placement's entry out of its node, by moving the last one there.
func (x *core) removeEntry(p ref) {
	where := x.placement(p)
	n := x.nodes.at(where.node)
	entries := x.entries.view(n.entries)
	last := entries[len(entries)-1]
	entries[where.position] = last
	x.placement(last.placement).position = where.position
	x.entries.dropLast(&n.entries)
	x.noteSoleRecord(n)
}

// prune frees a node if it is empty, and then its ancestors likewise.
func (x *core) prune(at ref) {
	for n := x.nodes.at(at); at != x.root && n.entries.len == 0 && n.branches.len == 0; {
		parent := x.nodes.at(n.parent)
		branches := x.branches.view(parent.branches)
		i, _ := findBranch(branches, n.step.dimension)
		t := &branches[i].table
		if l := x.holderOfEdge(n.parent, n.step); l != nil {
			l.node, t.count = 0, t.count-1
		} else {
			x.tables.remove(t, n.step.key)
		}
		if t.count == 0 {
			copy(branches[i:], branches[i+1:])
			x.branches.dropLast(&parent.branches)
			x.noteSoleRecord(parent)
		}
		x.nodes.free(at, 1)
		at, n = n.parent, parent
	}
}
