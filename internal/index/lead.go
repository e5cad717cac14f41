package index

import (
	"cmp"
	"math"
	"slices"
)

// A filter with a group has no one way down the tree. So its record stays out,
// and a lead goes in for each row of its most selective group:
//
//	[a,eq,1] {[b,eq,2] || [c,eq,3]} {[d,>,4] || [e,>,5]}
//
//	lead: [a,eq,1][b,eq,2] --+--> the record
//	lead: [a,eq,1][c,eq,3] --+
//
// A lead is a record of a few cheap tests, and one lead at least passes whenever
// the filter holds. A row may give way to the rows of one of its own groups, but
// two groups of a row are never combined, so there are no more leads than tests.
//
// A lead that has left no test out decides the filter, as both of the two above would without
// the last group. If the leads leave none out of their group, the record need not test that again.

const (
	// A lead has this many tests at most from its own row, and as many from those around it.
	maxLeadTests = 3
	// A longer test is not copied into the leads of a group beside it.
	maxSharedCells = 4
	// equalityShare is the share of publications guessed to have a value that no other filter names.
	equalityShare = 1e-4
)

// unselective is the share of a test that gives the tree nothing to go by.
var unselective = float32(math.Inf(+1))

func (t *test) leadsTo() ref  { return ref(t.order >> 32) }
func (t *test) nextLead() ref { return ref(t.order) }
func (t *test) decides() bool { return t.rest != 0 }

// filterOf returns the record that a lead is to, or else the record itself.
func (x *core) filterOf(record ref) ref {
	for ts := x.header(record).tests(); len(ts) > 0; ts = ts.next() {
		if ts[0].op == opLead {
			return ts[0].leadsTo()
		}
	}
	return record
}

// placeLeads puts a record's leads in the tree, or reports that it is better off there itself.
// The record's next is then its first lead, and it has no node.
func (x *core) placeLeads(record ref) bool {
	h := x.header(record)
	group := x.leadingGroup(h.tests())
	if group == nil {
		return false
	}
	if h.copies = 0; x.placeLeadsOf(h, h.tests(), group, nil, 0) {
		group.setImplied()
	}
	return true
}

// placeLeadsOf places the leads of a row's leading group, and reports whether each of them implies the group.
// around holds tests from the rows that contain the row, which have so many in all.
func (x *core) placeLeadsOf(h *header, row, group tests, around []tests, allAround int) (implied bool) {
	around, allAround, implied = x.mostSelective(row, slices.Clone(around), maxSharedCells), allAround+row.count()-1, true
	group.eachRow(func(row tests) {
		if inner := x.leadingGroup(row); inner != nil {
			implied = x.placeLeadsOf(h, row, inner, around, allAround) && row.count() == 1 && implied
			return
		}
		own := x.mostSelective(row, nil, math.MaxUint32)
		whole := len(own) == row.count()
		x.placeLead(h, append(own, around...), whole && len(around) == allAround)
		implied = implied && whole
	})
	return implied
}

func (x *core) placeLead(h *header, chosen []tests, decides bool) {
	slices.SortStableFunc(chosen, func(a, b tests) int { return cmp.Compare(x.rank(&a[0]), x.rank(&b[0])) })
	cells := uint32(1)
	for _, ts := range chosen {
		cells += ts[0].cells()
	}
	x.recordCount++
	lead := x.newRecord(h.tag, cells)
	rest := lead.tests()
	for _, ts := range chosen {
		rest = rest[copy(rest, ts[:ts[0].cells()]):]
		x.schema.retain(ts[0].column)
		ts.eachLiteral(func(number ref) { x.schema.literals.at(number).uses++ })
		if ts[0].op == opRange {
			x.schema.retain(ts[1].column)
		}
	}
	rest[0] = test{op: opLead, order: uint64(h.record)<<32 | uint64(h.next)}
	if decides {
		rest[0].rest = 1
	}
	h.next = lead.record
	x.countEqualities(lead.tests())
	x.seekLiterals(lead.tests())
	x.place(lead.record, x.root)
	x.splitCrowded()
}

func (x *core) removeLeads(record ref) {
	for lead := x.header(record).next; lead != 0; {
		ts := x.header(lead).tests()
		for ts[0].op != opLead {
			ts = ts.next()
		}
		next := ts[0].nextLead()
		x.unplace(lead)
		x.discard(lead)
		lead = next
	}
}

// mostSelective adds a row's tests to chosen, and keeps those that a lead is best made of.
func (x *core) mostSelective(row tests, chosen []tests, maxCells uint32) []tests {
	for ; len(row) > 0; row = row.next() {
		if t := &row[0]; t.op != opGroup && t.op != opExpression && t.cells() <= maxCells && x.share(row) < unselective {
			chosen = append(chosen, row)
		}
	}
	slices.SortStableFunc(chosen, func(a, b tests) int { return cmp.Compare(x.share(a), x.share(b)) })
	return chosen[:min(len(chosen), maxLeadTests)]
}

// leadingGroup returns a row from its most selective group on. It returns nil
// if none is selective, or if the leads would have to do without a better test.
func (x *core) leadingGroup(row tests) (group tests) {
	least := unselective
	for ; len(row) > 0; row = row.next() {
		if row[0].op != opGroup && row[0].cells() <= maxSharedCells {
			continue
		}
		if share := x.share(row); share < least {
			if least, group = share, nil; row[0].op == opGroup {
				group = row
			}
		}
	}
	return group
}

// share guesses how many publications in one get past the first test, as far as the tree can check it.
func (x *core) share(ts tests) float32 {
	switch t := &ts[0]; {
	case t.negated || t.isLate() || t.op == opPredicate || t.op == opExpression || t.op == opRead:
		return unselective
	case t.op == opGroup:
		var sum float32
		ts.eachRow(func(row tests) { sum += x.rowShare(row) })
		return sum
	case t.isEquality():
		return equalityShare + float32(*x.popularityOf(t))/float32(x.recordCount+len(x.popularity))
	case t.op == opList:
		return equalityShare * float32(ts.list().len)
	case t.op == opLiteral || t.op == opLiterals:
		return x.literalShare(ts)
	case t.op == opPrefix || t.op == opSuffix || t.op == opContains || t.op == opTopic:
		return x.fragmentShare(ts)
	default:
		return ranks[t.op]
	}
}

// literalShare goes by samples, or else by how short a literal is, and by how many other tests have it.
func (x *core) literalShare(ts tests) (share float32) {
	ts.eachLiteral(func(number ref) {
		l := x.schema.literals.at(number)
		if l.measured != 0 {
			share += x.schema.dictionaryOf(ts[0].column).measuredShare(l)
			return
		}
		share += max(1/float32(uint64(1)<<min(3*int(l.length)/2, 32)), equalityShare) + float32(l.uses-1)/float32(x.recordCount+len(x.popularity))
	})
	return share
}

// fragmentShare takes each byte of text to be worth three bits.
func (x *core) fragmentShare(ts tests) float32 {
	bits := len(ts.payload())
	if x.schema.columns[ts[0].column].view != addressView {
		bits *= 3
	}
	return max(float32(math.Ldexp(1, -bits)), equalityShare)
}

func (x *core) rowShare(row tests) float32 {
	least := unselective
	// The columns of a late reading are empty during the search.
	for ; len(row) > 0 && row[0].op != opRead; row = row.next() {
		least = min(least, x.share(row))
	}
	return least
}
