package correlate

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// A match is a set of publications, and one way in which it fits.
type match struct {
	set         []*entry // in the order taken
	alternative *alternative
	placed      []placement // by slot
}

// findings collects the earliest distinct matches of a search.
type findings struct {
	matches []match
	accept  acceptor
	// cutoff is the last set wanted, once enough are known.
	cutoff         []*entry
	keep, settleAt int

	entries    []*entry // the memory of the matches
	placements []placement
}

func (f *findings) reset(keep int) {
	f.matches, f.entries, f.placements = f.matches[:0], f.entries[:0], f.placements[:0]
	f.cutoff, f.keep, f.settleAt = nil, keep, keep
}

// add takes a match that is known to be the next in order, and placed by slot.
func (f *findings) add(a *alternative, set []*entry, placed []placement) {
	f.entries, f.placements = append(f.entries, set...), append(f.placements, placed...)
	f.matches = append(f.matches, match{f.entries[len(f.entries)-len(set):], a, f.placements[len(f.placements)-len(placed):]})
}

func (f *findings) record(a *alternative, set []*entry, placed []placement) {
	f.add(a, set, placed)
	slices.SortStableFunc(f.matches[len(f.matches)-1].placed, func(a, b placement) int { return a.slot - b.slot })
	if len(f.matches) >= f.settleAt {
		f.settle()
	}
}

// settle puts the matches in order, and keeps one fit of each set that is wanted.
func (f *findings) settle() {
	slices.SortFunc(f.matches, compareMatches)
	f.matches = slices.CompactFunc(f.matches, func(a, b match) bool { return slices.Equal(a.set, b.set) })
	if len(f.matches) >= f.keep {
		f.matches = f.matches[:f.keep]
		f.cutoff = f.matches[f.keep-1].set
	}
	f.settleAt = len(f.matches) + 1 + f.keep/4
}

// compareMatches prefers, of two fits of one set, the leftmost alternative
// with the earliest publications in the leftmost filters.
func compareMatches(a, b match) int {
	if order := cmp.Or(compareSets(a.set, b.set), a.alternative.number-b.alternative.number); order != 0 {
		return order
	}
	return slices.CompareFunc(a.placed, b.placed, func(p, q placement) int { return bySeq(p.entry, q.entry) })
}

// binder returns the leftmost publication of m that binds a variable, with its
// term's number, or nil.
func (m *match) binder(pl *plan, variable int) (*entry, int) {
	if m.alternative.bound.has(variable) {
		for _, p := range m.placed {
			if number := m.alternative.slots[p.slot].term; pl.terms[number].bound.has(variable) {
				return p.entry, number
			}
		}
	}
	return nil, 0
}

// value returns a variable's value, which is missing if m's alternative has none.
func (m *match) value(pl *plan, variable int) publication.Value {
	x, number := m.binder(pl, variable)
	if x == nil {
		return publication.Value{}
	}
	values, _ := x.valuesFor(pl, number)
	return values[pl.terms[number].column(variable)]
}
