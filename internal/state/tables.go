package state

import (
	"math"

	"github.com/tidwall/btree"
)

// A numberTable finds subscriptions by number. Numbers are given out in order, so
// pages of them take a quarter of the memory of a map, and stay in the cache.
type numberTable struct {
	pages map[uint64]*numberPage
	count int
}

const pageNumbers = 16

type numberPage [pageNumbers]*sub

func (t *numberTable) get(number uint64) *sub {
	if page := t.pages[number/pageNumbers]; page != nil {
		return page[number%pageNumbers]
	}
	return nil
}

func (t *numberTable) add(sub *sub) {
	page := t.pages[sub.number/pageNumbers]
	if page == nil {
		if t.pages == nil {
			t.pages = map[uint64]*numberPage{}
		}
		page = new(numberPage)
		t.pages[sub.number/pageNumbers] = page
	}
	page[sub.number%pageNumbers] = sub
	t.count++
}

func (t *numberTable) remove(number uint64) {
	page := t.pages[number/pageNumbers]
	if page[number%pageNumbers] = nil; *page == (numberPage{}) {
		delete(t.pages, number/pageNumbers)
	}
	t.count--
}

// A nameTable holds subscriptions in the order of their names. With no keys of
// its own, it takes a third of the memory of a btree.Map.
type nameTable struct {
	*btree.BTreeG[*sub]
	// probe stands for a name that is looked for.
	probe *sub
	// hint is the way to the last name added, near which the next one tends to be.
	hint *btree.PathHint
}

func newNameTable() nameTable {
	before := func(a, b *sub) bool { return a.name() < b.name() }
	return nameTable{btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}), new(sub), new(btree.PathHint)}
}

func (t nameTable) add(sub *sub) { t.SetHint(sub, t.hint) }

func (t nameTable) named(name string) *sub {
	t.probe.text, t.probe.nameBytes = name, uint16(min(len(name), math.MaxUint16))
	return t.probe
}

func (t nameTable) get(name string) (*sub, bool) { return t.Get(t.named(name)) }

// walk visits the subscriptions from a name on, or back, for as long as visit says.
func (t nameTable) walk(from string, reverse bool, visit func(name string, sub *sub) bool) {
	walk := t.Ascend
	if reverse {
		walk = t.Descend
	}
	walk(t.named(from), func(sub *sub) bool { return visit(sub.name(), sub) })
}
