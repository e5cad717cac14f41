package index

import (
	"sort"

	"github.com/tidings/tidings/internal/bytescan"
)

// A find is an early literal that a publication has.
type find struct {
	literal *literal
	number  ref
	// earlier is the place of the column's find before this one, counting from 1.
	earlier uint32
}

func (e *event) clearLiterals() {
	found, columns, reaches := e.found, e.literalColumns, e.reaches
	for _, f := range e.finds {
		found[f.number/64] = 0
	}
	for _, column := range e.searchedColumns {
		columns[column], reaches[column] = literalColumn{}, 0
	}
	e.finds, e.searchedColumns, e.earlierHaystacks, e.passes = e.finds[:0], e.searchedColumns[:0], e.earlierHaystacks[:0], e.passes[:0]
}

// findLiterals makes the passes that the new haystacks need.
func (e *event) findLiterals() {
	store := e.schema.literals
	for passes := e.passes; len(passes) > 0 && !e.gaveUpLiterals(); {
		var hits []bytescan.Hit
		hits, passes = e.sifter.Sift(e.text, passes)
		for _, hit := range e.keepLikely(hits) {
			if number := ref(hit.Key); hit.At == sureHit {
				e.addFind(hit.Tag/tierTags, number, store.at(number))
			} else if !e.gaveUpLiterals() {
				e.tryChain(hit)
			}
		}
	}
	e.passes = e.passes[:0]
}

// Many literals can share a window, and a text can be little else. Under a meter
// the search is then given up, and every filter that might have been found is undecided.
func (e *event) gaveUpLiterals() bool { return e.literalWork > e.maxLiteralWork }

// assumeLiterals takes the publication to have all early literals, in the columns where it has any text.
func (e *event) assumeLiterals() {
	for _, column := range e.searchedColumns {
		d := e.schema.dictionaryOf(column)
		d.tables.eachKey(&d.byText, func(key uint32) {
			for number := d.tables.find(&d.byText, key); number != 0; number = d.at(number).sameHash {
				if e.literalWork += linkWork; d.at(number).earlyUses > 0 {
					e.addFind(column, number, d.at(number))
				}
			}
		})
	}
}

// tryChain looks for the literals that are anchored at a hit's window. None can
// match across the ends of the haystack, as those are marked.
func (e *event) tryChain(hit bytescan.Hit) {
	column := hit.Tag / tierTags
	for number := ref(hit.Key); number != 0; {
		l := e.schema.literals.at(number)
		e.literalWork += linkWork
		if start := int(hit.At) - int(l.offset); start >= 0 && start+int(l.length) <= len(e.text) {
			if text := between(e.text, start, start+int(l.length)); l.anchor == 0 {
				e.tryFamily(column, text)
			} else if l.text() == text {
				e.addFind(column, number, l)
			}
		}
		number = l.sameWindow
	}
}

func (e *event) tryFamily(column uint32, text string) {
	d := e.schema.dictionaryOf(column)
	e.literalWork += 2 * linkWork
	if member := d.lookup(text); member != 0 {
		e.addFind(column, member, d.at(member))
	}
}

func (e *event) addFind(column uint32, number ref, l *literal) {
	word, bit := &e.found[number/64], uint64(1)<<(number%64)
	if *word&bit != 0 {
		return
	}
	*word |= bit
	c, order, r := &e.literalColumns[column], literalOrder(number), &e.reaches[column]
	earlier := c.lastFind
	*r, c.lastFind, c.finds = r.union(reachOf(order, order)), uint32(len(e.finds)+1), c.finds+1
	e.finds = append(e.finds, find{l, number, earlier})
}

func literalOrder(number ref) uint64 { return uint64(number) << 32 }

func literalNumber(order uint64) ref { return ref(order >> 32) }

func (e *event) hasLiteral(number ref) bool { return e.found[number/64]>>(number%64)&1 != 0 }

// anyLiteralWork is about what hasAnyLiteral may cost.
func (e *event) anyLiteralWork(ts tests) int {
	return min(int(e.literalColumns[ts[0].column].finds)*cheapTestWork, ts.list().len)
}

// hasAnyLiteral reports whether the publication has a literal of an opLiterals.
func (e *event) hasAnyLiteral(ts tests) bool {
	const searchCost = 16 // in items looked at
	l, c := ts.list(), &e.literalColumns[ts[0].column]
	if l.len <= searchCost*int(c.finds) {
		for i := range l.len {
			if e.hasLiteral(l.literal(i)) {
				return true
			}
		}
		return false
	}
	for place := c.lastFind; place != 0; place = e.finds[place-1].earlier {
		number := e.finds[place-1].number
		if i := sort.Search(l.len, func(i int) bool { return l.literal(i) >= number }); i < l.len && l.literal(i) == number {
			return true
		}
	}
	return false
}
