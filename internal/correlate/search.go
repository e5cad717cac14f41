package correlate

import (
	"math"
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/publication"
)

const (
	// maxSteps bounds one search. A step is about one candidate looked at.
	maxSteps = 200_000
	// stepsPerMember raises the bound where a single match is huge.
	stepsPerMember = 64

	never = math.MaxUint64 // later than every seq
)

// A search finds the matches that one publication, the anchor, completes: it
// is their last, or the first of those that end in an absence.
//
// No partial matches are kept between publications. The search fills the slots
// from the store in the order taken, so matches turn up earliest first and it
// can stop when it has enough. Three things keep it from wandering:
//
//   - survey counts backwards from the end to find the latest publication that
//     each slot can take, so a count that is short fails at once;
//   - if a publication that binds nothing new leads nowhere, so will every
//     later one in that slot, up to the next canceller;
//   - a slot with few candidates binds its variables out of turn, before a
//     slot with many is gone through.
type search struct {
	bindings
	findings
	indexUse
	plan    *plan
	store   *store
	granted int      // the steps that it began with
	only    []*entry // if set, the slots draw on these alone

	alternative *alternative
	anchor      *entry
	anchorSlot  int      // the lowest slot that it fills; -1 if it comes first
	vacant      []int    // by slot, the publications still needed
	filledAt    []uint64 // by slot, the seq of its last publication
	remaining   int      // the sum of vacant
	placed      []placement
	set         []*entry // the distinct publications placed

	// Each level of the recursion takes its part from the end of these.
	views   []view
	cursors []cursor
}

type placement struct {
	entry *entry
	slot  int
}

// A view is a slot's candidates under the present bindings.
type view struct {
	list    *list
	ceiling uint64 // the latest seq that leaves room for the slots after it
	end     int    // the number of candidates up to the ceiling
}

// A cursor goes through the candidates of a slot whose turn it is.
type cursor struct {
	slot, at, end int
}

// searches keeps the working memory out of the engines, of which there are many.
var searches = sync.Pool{New: func() any { return new(search) }}

// newSearch returns a search for the earliest keep matches. Release it afterwards.
func newSearch(pl *plan, held *store, keep int) *search {
	s := searches.Get().(*search)
	s.plan, s.store = pl, held
	s.grant(pl.stepLimit)
	s.bound = resized(s.bound, len(pl.variables))
	s.reset(keep)
	return s
}

func (s *search) grant(steps int) { s.granted, s.steps = steps, steps }

func (s *search) release() {
	s.store.steps += s.granted - s.steps
	s.plan, s.store, s.only, s.accept = nil, nil, nil, nil
	searches.Put(s)
}

// resized returns n zeros, in the memory of s if that is large enough.
func resized[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (s *search) exhausted() bool { return s.steps < 0 }

// run searches from each slot that the anchor can start or end a match in.
func (s *search) run(anchor *entry, closing bool) {
	if s.plan.pair && len(anchor.terms) == 1 && !closing && s.only == nil && s.accept == nil {
		for _, p := range s.plan.terms[anchor.terms[0]].ends {
			s.runPair(anchor, p)
		}
		return
	}
	for i := range len(anchor.terms) {
		t := &s.plan.terms[anchor.terms[i]]
		places := t.ends
		if closing {
			places = t.starts
		}
		for _, p := range places {
			s.runFrom(anchor, p)
		}
	}
	if len(s.matches) > 1 {
		s.settle()
	}
}

func (s *search) runFrom(anchor *entry, p place) {
	a := p.alternative
	s.alternative, s.anchor, s.anchorSlot, s.remaining = a, anchor, -1, a.size-1
	s.vacant, s.filledAt = resized(s.vacant, len(a.slots)), resized(s.filledAt, len(a.slots))
	for i := range a.slots {
		s.vacant[i] = a.slots[i].count
	}
	s.vacant[p.slot], s.filledAt[p.slot] = 0, anchor.seq
	s.placed, s.set = s.placed[:0], s.set[:0]
	if a.closing {
		s.placed, s.set = append(s.placed, placement{anchor, p.slot}), append(s.set, anchor)
	} else {
		s.anchorSlot = p.slot
	}
	number := a.slots[p.slot].term
	values, _ := anchor.valuesFor(s.plan, number)
	if s.unify(&s.plan.terms[number], anchor, values) {
		s.explore()
	}
	s.undo(mark{})
}

// explore goes on after the bindings have changed. Like extend and try, it
// returns false only if it is certain that no match lies this way.
func (s *search) explore() (alive bool) {
	if s.remaining == 0 {
		return s.complete()
	}
	base, n := len(s.views), len(s.alternative.slots)
	s.views = slices.Grow(s.views, n)[:base+n]
	if views := s.views[base:]; s.survey(views) {
		if narrow := s.narrowest(views); narrow >= 0 {
			alive = s.bindAhead(narrow, views[narrow])
		} else {
			alive = s.extend(views)
		}
	}
	s.views = s.views[:base]
	return alive
}

// survey fills in the views, and reports whether every slot has enough candidates.
func (s *search) survey(views []view) bool {
	slots := s.alternative.slots
	for i := range views {
		views[i] = view{ceiling: never - 1}
		if i < s.anchorSlot {
			views[i].ceiling = s.anchor.seq - 1
		}
	}
	var candidates *list
	for i, looked := len(slots)-1, -1; i >= 0; i-- {
		v, latest := &views[i], s.anchor.seq
		if s.vacant[i] > 0 {
			if s.steps--; slots[i].term != looked {
				looked = slots[i].term
				candidates = s.candidates(looked)
			}
			if candidates == nil {
				return false
			}
			if v.list, v.end = candidates, candidates.find(v.ceiling+1); v.end < s.vacant[i] {
				return false
			}
			latest = v.list.entries[v.end-s.vacant[i]].seq
		} else if i != s.anchorSlot {
			continue
		}
		for _, before := range slots[i].after {
			views[before].ceiling = min(views[before].ceiling, latest-1)
		}
	}
	return true
}

func (s *search) candidates(number int) *list {
	if s.only == nil {
		return s.store.candidates(&s.plan.terms[number], s.bound)
	}
	l := new(list)
	for _, x := range s.only {
		if _, ok := x.valuesFor(s.plan, number); ok {
			l.entries = append(l.entries, x)
		}
	}
	return l
}

// narrowest returns a slot that should bind its variables out of turn, or -1.
func (s *search) narrowest(views []view) int {
	narrow, widest := -1, 0
	for i := range views {
		if s.vacant[i] == 0 {
			continue
		}
		sl := &s.alternative.slots[i]
		binds := !allBound(s.bound, sl.joins)
		if binds && (narrow < 0 || views[i].end < views[narrow].end) {
			narrow = i
		}
		if binds || slices.ContainsFunc(s.plan.terms[sl.term].tests, func(u use) bool { return !s.ready(&u) }) {
			widest = max(widest, views[i].end)
		}
	}
	if narrow < 0 || 4*views[narrow].end >= widest {
		return -1
	}
	return narrow
}

// bindAhead explores each distinct way in which a slot can bind its variables.
func (s *search) bindAhead(index int, v view) (alive bool) {
	sl := &s.alternative.slots[index]
	t := &s.plan.terms[sl.term]
	tried := map[string]bool{}
	var key []byte
	for i := s.skip(s.plan, sl.term, v.list, 0, v.end); i < v.end; i = s.skip(s.plan, sl.term, v.list, i+1, v.end) {
		if s.steps -= 2; s.exhausted() {
			return true
		}
		m := s.mark()
		values, ok := v.list.entries[i].valuesFor(s.plan, sl.term)
		key = key[:0]
		for j := 0; ok && j < len(sl.joins); j++ {
			value := values[t.column(sl.joins[j])]
			ok, key = s.bind(sl.joins[j], value), value.AppendKey(key)
		}
		if ok && !tried[string(key)] {
			tried[string(key)] = true
			alive = s.explore() || alive
		}
		s.undo(m)
	}
	return alive
}

// extend tries each next placement, by publication and then by slot.
func (s *search) extend(views []view) (alive bool) {
	if s.remaining == 0 {
		return s.complete()
	}
	base := len(s.cursors)
	for cursors := s.openCursors(views); ; {
		c, x := earliest(cursors, views)
		if c == nil {
			break
		}
		if s.steps -= 1 + len(cursors)/8; s.exhausted() || s.tooLate(x) {
			alive = true
			break
		}
		ok, resume := s.try(x, c.slot, views)
		alive = alive || ok
		l := views[c.slot].list
		if c.at++; resume > 0 {
			c.at = max(c.at, l.find(resume))
		}
		c.at = s.nextCandidate(s.alternative.slots[c.slot].term, l, c.at, c.end)
	}
	s.cursors = s.cursors[:base]
	return alive
}

func earliest(cursors []cursor, views []view) (first *cursor, x *entry) {
	for i := range cursors {
		if c := &cursors[i]; c.at < c.end {
			if y := views[c.slot].list.entries[c.at]; x == nil || y.seq < x.seq {
				first, x = c, y
			}
		}
	}
	return first, x
}

// openCursors pushes a cursor for each slot whose predecessors are filled. It
// returns none if one of those has no candidate left.
func (s *search) openCursors(views []view) []cursor {
	slots, base, start := s.alternative.slots, len(s.cursors), 0
	if len(s.placed) > 0 {
		start = slots[s.placed[len(s.placed)-1].slot].stage
	}
	for s.vacant[start] == 0 {
		start++
	}
	ceiling, i := uint64(never), start
	for ; i < len(slots) && slots[i].stage <= start; i++ {
		if s.vacant[i] == 0 || !s.allFilled(slots[i].after) {
			continue
		}
		v := &views[i]
		c := cursor{slot: i, at: v.list.find(s.floor(i))}
		if c.at > v.end-s.vacant[i] {
			return nil
		}
		ceiling = min(ceiling, v.list.entries[v.end-s.vacant[i]].seq, s.guardCeiling(i))
		s.cursors = append(s.cursors, c)
	}
	s.steps -= (i - start) / 32
	cursors := s.cursors[base:]
	for i := range cursors {
		c := &cursors[i]
		l := views[c.slot].list
		c.end = l.find(ceiling + 1)
		c.at = s.nextCandidate(slots[c.slot].term, l, c.at, c.end)
	}
	return cursors
}

func (s *search) allFilled(slots []int) bool {
	for _, i := range slots {
		if s.vacant[i] > 0 {
			return false
		}
	}
	return true
}

// floor returns the earliest seq that a slot can take next. One publication
// may fill several slots that are not in sequence, and does so lowest first.
func (s *search) floor(index int) uint64 {
	if len(s.placed) == 0 {
		return 0
	}
	last := s.placed[len(s.placed)-1]
	if index <= last.slot {
		return last.entry.seq + 1
	}
	return max(last.entry.seq, s.lastOf(s.alternative.slots[index].after)+1)
}

func (s *search) lastOf(slots []int) (seq uint64) {
	for _, i := range slots {
		seq = max(seq, s.filledAt[i])
	}
	return seq
}

// try places x in a slot and goes on. If that fails in a way that later
// candidates would too, resume is the seq of the first that might not.
func (s *search) try(x *entry, index int, views []view) (alive bool, resume uint64) {
	sl := &s.alternative.slots[index]
	values, ok := x.valuesFor(s.plan, sl.term)
	joins, m := !allBound(s.bound, sl.joins), s.mark()
	if ok && s.unify(&s.plan.terms[sl.term], x, values) {
		members, before := len(s.set), s.filledAt[index]
		if members == 0 || s.set[members-1] != x {
			s.set = append(s.set, x)
		}
		s.placed, s.filledAt[index] = append(s.placed, placement{x, index}), x.seq
		s.vacant[index]--
		s.remaining--
		if joins {
			alive = s.explore()
		} else if alive = s.extend(views); !alive && len(s.pending) == m.pending {
			resume = s.nextChance(sl, x)
		}
		s.remaining++
		s.vacant[index]++
		s.placed, s.set, s.filledAt[index] = s.placed[:len(s.placed)-1], s.set[:members], before
	}
	s.undo(m)
	return alive, resume
}

// tooLate reports whether every match that goes on with x comes after all
// those that are wanted.
func (s *search) tooLate(x *entry) bool {
	if s.cutoff == nil {
		return false
	}
	prefix := s.set
	if len(prefix) == 0 || prefix[len(prefix)-1] != x {
		prefix = append(prefix, x)
	}
	// The work is charged only to searches that go on, so that stopping after
	// one huge match stays within the bound.
	late := compareSets(prefix, s.cutoff[:min(len(prefix), len(s.cutoff))]) > 0
	if !late {
		s.steps -= len(prefix) / 32
	}
	return late
}

// complete records the match, if no guard forbids it.
func (s *search) complete() bool {
	s.steps -= 1 + len(s.placed)/8
	for i := range s.alternative.guards {
		if s.cancelled(&s.alternative.guards[i]) {
			return false
		}
	}
	set, placed := s.set, s.placed
	if s.anchorSlot >= 0 {
		placed = append(placed, placement{s.anchor, s.anchorSlot})
		if len(set) == 0 || set[len(set)-1] != s.anchor {
			set = append(set, s.anchor)
		}
	}
	if s.accept == nil || s.accept(set, &s.steps) {
		s.record(s.alternative, set, placed)
	}
	return true
}

// assume binds what a publication binds in a term, and nothing else.
func (s *search) assume(t *term, values []publication.Value) {
	s.undo(mark{})
	for i := range t.binds {
		s.bind(t.binds[i].variable, values[i])
	}
}
