package index

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/prefetch"
)

// search walks the tree, or the rest of it, and collects x.candidates. It goes a level at a time,
// so that the cache misses of a level's nodes overlap.
func (x *matcher) search() {
	for x.visited < len(x.queue) {
		if len(x.queue)-x.visited > 1 {
			x.fetchContents()
		}
		x.visitLevel()
	}
}

// queueFirstLevel queues the root, and the children of it that the finds hold.
func (x *matcher) queueFirstLevel() {
	x.queue, x.visited = append(x.queue[:0], x.root), 0
	for _, f := range x.event.finds {
		if l := f.literal; l.record != 0 {
			x.named = append(x.named, x.header(l.record))
		} else if l.node != 0 {
			x.queue = append(x.queue, l.node)
			prefetch.Value(x.nodes.at(l.node))
		}
	}
	prefetch.Each(x.named[:min(len(x.named), recordsAhead)])
}

// visitLevel reports whether there is another.
func (x *matcher) visitLevel() bool {
	level, earlier := x.queue[x.visited:], len(x.candidates)
	x.visited = len(x.queue)
	for _, at := range level {
		n, before := x.nodes.at(at), x.searchWork
		if x.visit(n); x.meterAll {
			x.billVisit(n, before)
		}
	}
	for _, at := range x.queue[x.visited:] {
		prefetch.Value(x.nodes.at(at))
	}
	if earlier < recordsAhead {
		prefetch.Each(x.placements[earlier:min(len(x.placements), recordsAhead)])
	}
	return x.visited < len(x.queue)
}

// fetchContents fetches the entries and branches of the next level's nodes.
func (x *matcher) fetchContents() {
	const mostBytes = 256 // the processor reads further ahead by itself
	for _, at := range x.queue[x.visited:] {
		n := x.nodes.at(at)
		prefetch.Slice(x.entries.view(n.entries), mostBytes)
		prefetch.Slice(x.branches.view(n.branches), mostBytes)
	}
}

func (x *matcher) visit(n *node) {
	x.searchWork += int(n.entries.len + n.branches.len)
	columns := x.event.columns
	for entries := x.entries.view(n.entries); len(entries) > 0; {
		i := firstPassing(entries, x.event.reaches)
		if i == len(entries) {
			break
		}
		x.candidates, x.placements = append(x.candidates, &entries[i]), append(x.placements, x.placement(entries[i].placement))
		entries = entries[i+1:]
	}
	branches := x.branches.view(n.branches)
	for i := range branches {
		if branches[i].table.size == 0 {
			break // the finds hold its edges, and those of the rest
		}
		b, first := &branches[i], len(x.queue)
		switch {
		case columns[b.column].count > 0:
			x.probe(b, x.event.valuesOf(b.column))
		case b.kind == byColumn:
			x.probeColumns(b)
		case b.kind == byLiteral:
			x.probeLiterals(b)
			continue
		default:
			continue
		}
		// Two values can have one key, and a node must be visited once.
		if queued := x.queue[first:]; len(queued) > 1 && !b.isBound() {
			slices.Sort(queued)
			x.queue = x.queue[:first+len(slices.Compact(queued))]
		}
	}
}

// firstPassing returns the index of the first entry that passes, or len(entries). It is the
// hottest loop, and as a function of its own it keeps everything in registers.
//
//go:noinline
func firstPassing(entries []entry, reaches []reach) int {
	for i := range entries {
		if e := &entries[i]; reaches[e.column].covers(e.need) {
			return i
		}
	}
	return len(entries)
}

// probe queues the children of a branch that may hold a filter for the values.
func (x *matcher) probe(b *branch, values []value) {
	least, greatest := values[0].order, values[len(values)-1].order
	switch {
	case b.kind == byAtLeast:
		x.probeBounds(b, greatest)
	case b.kind == byAtMost:
		x.probeBounds(b, ^least)
	case b.kind == byGridCell:
		x.probeGrid(b, b.cell(least)-1, b.cell(greatest))
	case len(values) > minSaving*int(b.table.count):
		// Visiting every child is cheaper than a probe for each of so many values.
		x.queueAll(b)
	case b.kind == byValue:
		for i := range values {
			x.queueChild(b, equalKey(values[i].order, values[i].rest))
		}
	case b.kind == byLevel:
		x.probeLevel(b, values)
	default:
		for i := range values {
			if text := values[i].text; len(text) >= int(b.size) {
				x.searchWork += int(b.size) / searchBytesPerWork
				x.queueChild(b, b.endKey(text))
			}
		}
	}
}

func (x *matcher) probeBounds(b *branch, order uint64) {
	if order >= b.base {
		x.searchWork += int(b.table.count)
		x.queue = x.tables.appendUpTo(x.queue, &b.table, uint32(min((order-b.base)>>b.size, math.MaxUint32)))
	}
}

// probeGrid takes all the cells between an array's extremes, since one value
// may satisfy a range's lower bound, and another its upper bound.
func (x *matcher) probeGrid(b *branch, first, last int64) {
	if last-first > int64(b.table.count) {
		x.queueAll(b)
		return
	}
	for cell := first; cell <= last; cell++ {
		x.queueChild(b, hashNumber(uint64(cell)))
	}
}

func (x *matcher) probeColumns(b *branch) {
	for values := x.event.values; len(values) > 0; {
		column := values[0].column
		x.queueChild(b, hashNumber(uint64(column)))
		values = values[x.event.columns[column].count:]
	}
	for _, column := range x.event.searchedColumns {
		if x.event.literalColumns[column].finds > 0 {
			x.queueChild(b, hashNumber(uint64(column)))
		}
	}
}

// probeLiterals queues no child whose literal is missing, as tests that are implied are not run.
func (x *matcher) probeLiterals(b *branch) {
	e := &x.event
	c := &e.literalColumns[b.column]
	if c.finds <= minSaving*b.table.count {
		for place := c.lastFind; place != 0; place = e.finds[place-1].earlier {
			x.queueChild(b, literalKey(e.finds[place-1].number))
		}
		return
	}
	x.searchWork += probeWork * int(b.table.count)
	x.tables.eachKey(&b.table, func(key uint32) {
		if e.hasLiteral(literalOfKey(key)) {
			x.queueChild(b, key)
		}
	})
}

func (x *matcher) queueChild(b *branch, key uint32) {
	x.searchWork += probeWork
	if child := x.tables.find(&b.table, key); child != 0 {
		x.queue = append(x.queue, child)
	}
}

func (x *matcher) queueAll(b *branch) {
	x.queue = x.tables.appendUpTo(x.queue, &b.table, math.MaxUint32)
}
