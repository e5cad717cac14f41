package index

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tidings/tidings/internal/bytescan"
)

// An early literal is anchored at one of its windows, of 8, 4 or 2 bytes. A pass over
// a value for each width finds the windows that some literal has chosen, whatever the
// number of literals. An Aho-Corasick automaton would take one pass, but has to be
// rebuilt for each change.
//
// Literals of one length that have one window at one offset are a family. That is a
// literal with no text and no anchor, whose uses are its members. It keeps the chain
// at a window short, as its members are then found by their text.
const (
	windowWidths = 3
	// A tier has no anchors until it has more literals than this.
	firstDirect = 2
	// Each column has this many tags for its sieves.
	tierTags = 4
)

// A tier holds the anchors of one width.
type tier struct {
	anchors table // by windowKey
	// shards has the places of the table, or of each of its shards.
	shards [][]edge
	// sieve has their windows, and some stale ones until the next rebuild.
	sieve bytescan.Sieve
	stale uint32
}

// tierOf is for a length of at least 2.
func tierOf(length uint8) int { return min(bits.Len8(length)-2, windowWidths-1) }

func widthOf(tier int) int { return 2 << tier }

// windowKey turns the key round, since tables want their best bits at both ends.
func windowKey(padded []byte, offset, width int) uint32 {
	return twist(bytescan.Key(padded, offset, width))
}

// twist is its own inverse.
func twist(key uint32) uint32 { return key ^ key>>16 }

// seek makes a literal early, for one more test.
func (d *dictionary) seek(number ref) {
	l := d.at(number)
	if l.earlyUses++; l.earlyUses > 1 {
		return
	}
	if d.direct = append(d.direct, number); l.length == 1 {
		return
	}
	which, alike := tierOf(l.length), 0
	inTier := func(other ref) bool { return d.at(other).length > 1 && tierOf(d.at(other).length) == which }
	for _, other := range d.direct {
		if inTier(other) {
			alike++
		}
	}
	if alike <= firstDirect && d.tiers[which].anchors.count == 0 {
		return
	}
	for _, other := range d.direct {
		if inTier(other) {
			d.addAnchor(other)
		}
	}
	d.direct = slices.DeleteFunc(d.direct, inTier)
}

// stopSeeking undoes seek.
func (d *dictionary) stopSeeking(number ref) {
	l := d.at(number)
	switch l.earlyUses--; {
	case l.earlyUses > 0:
	case l.anchor == 0:
		d.direct = slices.DeleteFunc(d.direct, func(other ref) bool { return other == number })
	default:
		d.removeAnchor(number)
	}
}

func (d *dictionary) addAnchor(number ref) {
	l := d.at(number)
	which := tierOf(l.length)
	t := &d.tiers[which]
	key, like := d.chooseWindow(t, l)
	if like == 0 {
		l.anchor = number
		d.chain(t, key, number)
		if !t.sieve.Suits(int(t.anchors.count)) {
			d.rebuild(which)
		}
		t.sieve.Add(twist(key))
		return
	}
	if first := d.at(like); first.anchor != 0 {
		first.anchor = d.cells.alloc(literalCells(0))
		*d.at(first.anchor) = literal{uses: 1, length: l.length, offset: l.offset}
		d.chain(t, key, first.anchor)
		d.unchain(t, key, like)
		like = first.anchor
	}
	l.anchor = like
	d.at(like).uses++
}

func (d *dictionary) chain(t *tier, key uint32, anchor ref) {
	d.at(anchor).sameWindow = d.tables.replace(&t.anchors, key, anchor)
	d.notePlaces(t, key)
}

// notePlaces keeps t.shards in step with a change to a key.
func (d *dictionary) notePlaces(t *tier, key uint32) {
	count := 1
	if t.anchors.size == sharded {
		count = shardCount
	}
	note := func(shard int) {
		t.shards[shard] = d.tables.places(d.tables.holder(&t.anchors, uint32(shard)<<shardShift))
	}
	if len(t.shards) == count {
		note(int(key>>shardShift) % count)
		return
	}
	t.shards = make([][]edge, count)
	for shard := range count {
		note(shard)
	}
}

func (d *dictionary) unchain(t *tier, key uint32, anchor ref) {
	d.tables.unchain(&t.anchors, key, anchor, func(r ref) *ref { return &d.at(r).sameWindow })
	d.notePlaces(t, key)
}

// chooseWindow sets a literal's offset to that of the window which has the fewest unlike
// anchors, and then is the least common, in samples and in literals. It also returns a like anchor, if there is one.
func (d *dictionary) chooseWindow(t *tier, l *literal) (chosen uint32, like ref) {
	const familyCost, sampleCost = 64, 16
	least := math.MaxInt
	l.eachWindow(func(offset int, key uint32) {
		cost, same := int(*d.commonnessOf(key)), ref(0)
		if f := d.frequencies; f != nil {
			cost += min(sampleCost*int(*f.of(d.column, key)), math.MaxInt16)
		}
		for at := d.tables.find(&t.anchors, key); at != 0; at = d.at(at).sameWindow {
			if other := d.at(at); int(other.offset) == offset && other.length == l.length {
				same, cost = at, cost+familyCost
			} else {
				cost += math.MaxUint16
			}
		}
		if cost < least {
			least, l.offset, chosen, like = cost, uint8(offset), key, same
		}
	})
	return chosen, like
}

func (d *dictionary) removeAnchor(number ref) {
	l := d.at(number)
	anchor, which := l.anchor, tierOf(l.length)
	if l.anchor = 0; anchor != number {
		family := d.at(anchor)
		if family.uses--; family.uses > 0 {
			return
		}
	}
	t := &d.tiers[which]
	l.eachWindow(func(offset int, key uint32) {
		if offset == int(l.offset) {
			d.unchain(t, key, anchor)
		}
	})
	if anchor != number {
		d.cells.free(anchor, literalCells(0))
	}
	if t.stale++; t.stale > t.anchors.count/2 {
		d.rebuild(which)
	}
}

func (d *dictionary) rebuild(which int) {
	t, store, tag := &d.tiers[which], d.literalStore, d.column*tierTags+uint32(which)
	for len(store.tiers) <= int(tag) {
		store.tiers = append(store.tiers, nil)
	}
	if t.sieve, t.stale, store.tiers[tag] = (bytescan.Sieve{}), 0, nil; t.anchors.count > 0 {
		t.sieve = bytescan.NewSieve(widthOf(which), int(t.anchors.count))
		t.sieve.Tag, store.tiers[tag] = tag, t
		d.tables.eachKey(&t.anchors, func(key uint32) { t.sieve.Add(twist(key)) })
	}
	d.sieves = nil
	for i := range d.tiers {
		if t := &d.tiers[i]; t.anchors.count > 0 {
			t.sieve.Next, d.sieves = d.sieves, &t.sieve
		}
	}
}

// dropStaleWindows rebuilds the sieves that have any, as far as that is quick.
func (s *schema) dropStaleWindows() {
	room := uint32(1 << 17) // anchors, for about a millisecond
	for tag, t := range s.literals.tiers {
		if t != nil && t.stale > 0 && t.anchors.count <= room {
			room -= t.anchors.count
			s.dictionaryOf(uint32(tag / tierTags)).rebuild(tag % tierTags)
		}
	}
}
