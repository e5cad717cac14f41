package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
)

// An alternative is a pattern with every || multiplied out: slots for
// publications to fill, the order among them, and guards for the ! terms.
//
//	{A && B} -> !N -> C * 9
//
//	A ─┐
//	   ├─ guard N ─▶ C ─▶ C×7 ─▶ C
//	B ─┘
//
// A count is one slot however large it is. Its two ends are set apart, so the
// slots that start or end a match, or touch a guard, take one publication.
type alternative struct {
	number      int
	slots       []slot // in text order, so a slot comes after all that precede it
	guards      []guard
	first, last []int // the slots that nothing precedes, and nothing follows
	size        int   // the sum of the slots' counts
	closing     bool  // it ends in an absence
	opening     bool  // it begins with one
	bound       variableSet
}

type slot struct {
	term, count int
	after       []int // the slots directly before this one
	// stage is the greatest index such that every slot below it precedes this
	// slot and all later ones. The search looks at one stage at a time.
	stage         int
	opens, closes []int // the guards directly after and before it
	joins         []int // the variables that it binds and something else uses
}

// A guard forbids its terms between two groups of slots. With nothing to the
// right, it lasts until the window closes. With nothing to the left, it covers
// all that is held, which is all in the window.
type guard struct {
	terms       []int
	left, right []int
	needs       []int // its variables that the match binds; the rest are local
}

// expand multiplies out a part of a pattern, leftmost alternative first.
func expand(n *language.Node) []*alternative {
	switch n.Kind {
	case language.NodeOr:
		var all []*alternative
		for _, child := range n.Children {
			all = append(all, expand(child)...)
		}
		return all
	case language.NodeAnd:
		all := expand(n.Children[0])
		for _, child := range n.Children[1:] {
			all = cross(all, expand(child), (*alternative).and)
		}
		return all
	case language.NodeSequence:
		return expandSequence(n.Children)
	case language.NodeRepeat:
		return expandRepeat(n.Children[0], n.Count)
	default:
		return []*alternative{run(n.Term, 1)}
	}
}

func expandSequence(steps []*language.Node) []*alternative {
	var absent []int
	for ; steps[0].Kind == language.NodeNot; steps = steps[1:] {
		absent = appendTerms(absent, steps[0])
	}
	all := expand(steps[0])
	if absent != nil {
		for _, a := range all {
			a.opening = true
			a.guards = append(a.guards, guard{terms: absent, right: a.first})
		}
		absent = nil
	}
	for _, step := range steps[1:] {
		if step.Kind == language.NodeNot {
			absent = appendTerms(absent, step)
			continue
		}
		all = cross(all, expand(step), func(a, b *alternative) { a.then(absent, b) })
		absent = nil
	}
	if absent != nil {
		for _, a := range all {
			a.closing = true
			a.guards = append(a.guards, guard{terms: absent, left: a.last})
		}
	}
	return all
}

func expandRepeat(n *language.Node, count int) []*alternative {
	for n.Kind == language.NodeRepeat {
		n, count = n.Children[0], count*n.Count
	}
	if n.Kind == language.NodeFilter {
		a := run(n.Term, 1)
		if count > 2 {
			a.then(nil, run(n.Term, count-2))
		}
		a.then(nil, run(n.Term, 1))
		return []*alternative{a}
	}
	all, each := expand(n), expand(n)
	for range count - 1 {
		all = cross(all, each, func(a, b *alternative) { a.then(nil, b) })
	}
	return all
}

func appendTerms(dst []int, n *language.Node) []int {
	if n.Kind == language.NodeFilter {
		return append(dst, n.Term)
	}
	for _, child := range n.Children {
		dst = appendTerms(dst, child)
	}
	return dst
}

func run(term, count int) *alternative {
	return &alternative{slots: []slot{{term: term, count: count}}, first: []int{0}, last: []int{0}, size: count}
}

// cross joins each of lefts, which it uses up, with each of rights.
func cross(lefts, rights []*alternative, join func(a, b *alternative)) []*alternative {
	var all []*alternative
	for _, left := range lefts {
		for _, right := range rights {
			a := *left
			if len(rights) > 1 {
				a.slots, a.guards = slices.Clone(a.slots), slices.Clone(a.guards)
			}
			join(&a, right)
			all = append(all, &a)
		}
	}
	return all
}

func (a *alternative) and(b *alternative) {
	first, last := a.absorb(b)
	a.first, a.last = slices.Concat(a.first, first), slices.Concat(a.last, last)
	for i := range a.slots {
		a.slots[i].stage = 0
	}
}

func (a *alternative) then(absent []int, b *alternative) {
	first, last := a.absorb(b)
	for _, i := range first {
		a.slots[i].after = a.last
	}
	if absent != nil {
		a.guards = append(a.guards, guard{terms: absent, left: a.last, right: first})
	}
	a.last = last
}

// absorb copies in b's slots and guards, and returns the new indexes of its ends.
func (a *alternative) absorb(b *alternative) (first, last []int) {
	offset := len(a.slots)
	shift := func(indexes []int) []int {
		shifted := make([]int, len(indexes))
		for i, index := range indexes {
			shifted[i] = index + offset
		}
		return shifted
	}
	for _, s := range b.slots {
		a.slots = append(a.slots, slot{term: s.term, count: s.count, after: shift(s.after), stage: s.stage + offset})
	}
	for _, g := range b.guards {
		a.guards = append(a.guards, guard{terms: g.terms, left: shift(g.left), right: shift(g.right)})
	}
	a.size += b.size
	return shift(b.first), shift(b.last)
}

// link works out what the slots and guards share, once the alternative is whole.
func (a *alternative) link(terms []term) {
	var shared variableSet
	for _, s := range a.slots {
		t := &terms[s.term]
		shared = shared.union(a.bound.intersect(t.bound)).union(t.tested)
		a.bound = a.bound.union(t.bound)
	}
	for i := range a.guards {
		g := &a.guards[i]
		var used variableSet
		for _, t := range g.terms {
			used = used.union(terms[t].bound).union(terms[t].tested)
		}
		g.needs = used.intersect(a.bound).list()
		shared = shared.union(used)
		for _, s := range g.left {
			a.slots[s].opens = append(a.slots[s].opens, i)
		}
		for _, s := range g.right {
			a.slots[s].closes = append(a.slots[s].closes, i)
		}
	}
	for i := range a.slots {
		a.slots[i].joins = terms[a.slots[i].term].bound.intersect(shared).list()
	}
}

// A variableSet holds indexes into Pattern.Variables. There are at most
// language.MaxVariables.
type variableSet [4]uint64

func (s *variableSet) add(v int)     { s[v/64] |= 1 << (v % 64) }
func (s variableSet) has(v int) bool { return s[v/64]&(1<<(v%64)) != 0 }

func (s variableSet) union(t variableSet) variableSet {
	return variableSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func (s variableSet) intersect(t variableSet) variableSet {
	return variableSet{s[0] & t[0], s[1] & t[1], s[2] & t[2], s[3] & t[3]}
}

func (s variableSet) list() []int {
	var all []int
	for i, word := range s {
		for v := i * 64; word != 0; v, word = v+1, word>>1 {
			if word&1 != 0 {
				all = append(all, v)
			}
		}
	}
	return all
}
