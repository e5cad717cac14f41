package correlate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// The bounds on the keys of one Held.
const (
	maxHeldPositions = 100 // of each key
	maxHeldBytes     = 8 << 20
	maxHeldSteps     = 4_000_000
)

// A heldKey is the publications that agree on the variables of a key.
type heldKey struct {
	// term is the one by which the first of them has those variables.
	term    int
	entries []*entry
}

// Held sorts what is in a view by key, and describes the first few. It uses the view up.
func (v *View) Held(limit int) subscription.Held {
	held := subscription.Held{Terms: termTexts(v.pattern), Holding: v.holding, Partial: len(v.taken)+len(v.buffered) < v.holding}
	if v.holding == 0 {
		return held
	}
	variables := v.keyVariables()
	keys := v.group(variables)
	held.Total = len(keys)
	b, size := bindings{bound: make([]publication.Value, len(v.plan.variables)), steps: maxHeldSteps}, 0
	for _, k := range keys[:min(limit, len(keys))] {
		key := v.describe(k, variables[k.term])
		if v.pattern.Having != nil {
			v.measure(k, &key)
		} else {
			v.advance(k, &b, &key)
		}
		if b.steps <= 0 && len(held.Keys) > 0 {
			break
		}
		held.Keys, held.Partial = append(held.Keys, key), held.Partial || b.steps <= 0
		if size += 200 + len(key.Variables) + len(key.Values) + 12*(len(key.Positions)+len(key.Filled)+len(key.Next)); size > maxHeldBytes {
			break
		}
	}
	return held
}

func termTexts(p *language.Pattern) []string {
	texts := make([]string, len(p.Filters))
	var walk func(n *language.Node, mark string)
	walk = func(n *language.Node, mark string) {
		if n.Kind == language.NodeFilter {
			texts[n.Term] = mark + p.Filters[n.Term].String()
			return
		}
		if n.Kind == language.NodeNot {
			mark = "!"
		}
		for _, child := range n.Children {
			walk(child, mark)
		}
	}
	walk(p.Root, "")
	return texts
}

// keyVariables returns, for each term, the variables that make the key of its
// publications: those that all its partners bind too, or else all of its own.
func (v *View) keyVariables() [][]int {
	if h := v.pattern.Having; h != nil {
		return [][]int{h.Per}
	}
	shared := make([]variableSet, len(v.plan.terms))
	for i := range shared {
		shared[i] = v.plan.terms[i].bound
	}
	for _, a := range v.plan.alternatives {
		common, terms := a.bound, []int(nil)
		for _, s := range a.slots {
			common, terms = common.intersect(v.plan.terms[s.term].bound), append(terms, s.term)
		}
		for _, g := range a.guards {
			terms = append(terms, g.terms...)
		}
		for _, term := range terms {
			shared[term] = shared[term].intersect(common)
		}
	}
	all := make([][]int, len(shared))
	for i := range all {
		if all[i] = shared[i].list(); all[i] == nil {
			all[i] = v.plan.terms[i].bound.list()
		}
	}
	return all
}

// group returns the keys, the one with the oldest publication first.
func (v *View) group(variables [][]int) (keys []*heldKey) {
	var entries []*entry
	var in Input
	bind := func(x *entry) {
		x.values = nil
		in.resetTo(x)
		x.bind(v.plan, &in)
	}
	for i := range v.taken {
		if entries = append(entries, &v.taken[i]); v.pattern.Having != nil {
			bind(&v.taken[i])
		}
	}
	for i := range v.buffered {
		entries, v.buffered[i].seq = append(entries, &v.buffered[i]), 0
		bind(&v.buffered[i])
	}
	// On one clock the order taken is that of time, and nothing buffered comes before it.
	slices.SortStableFunc(entries, byTime)
	byID := map[string]*heldKey{}
	var id []byte
	for _, x := range entries {
		for i := range len(x.terms) {
			term := int(x.terms[i])
			values, _ := x.valuesFor(v.plan, term)
			id = id[:0]
			for _, variable := range variables[term] {
				id = binary.LittleEndian.AppendUint64(append(id, byte(variable)), hashValue(&values[v.plan.terms[term].column(variable)]))
			}
			k := byID[string(id)]
			if k == nil {
				k = &heldKey{term: term}
				byID[string(id)], keys = k, append(keys, k)
			}
			if len(k.entries) == 0 || k.entries[len(k.entries)-1] != x {
				k.entries = append(k.entries, x)
			}
		}
	}
	return keys
}

func (v *View) describe(k *heldKey, variables []int) subscription.HeldKey {
	first, t := k.entries[0], &v.plan.terms[k.term]
	key := subscription.HeldKey{Variables: []byte{'{'}, Count: len(k.entries), Deadline: v.deadline(first)}
	values, _ := first.valuesFor(v.plan, k.term)
	for _, variable := range variables {
		column := t.column(variable)
		key.Variables = appendVariable(appendName(key.Variables, v.plan.variables[variable]), values[column], &t.binds[column], first.data())
	}
	key.Variables = append(key.Variables, '}')
	for i, x := range k.entries {
		if i < maxHeldPositions {
			key.Positions = append(key.Positions, x.position)
		}
		if x.seq == 0 {
			key.Waiting++
		}
	}
	return key
}

func (v *View) deadline(first *entry) int64 {
	if v.pattern.Within == 0 {
		return 0
	}
	return add(first.time, int64(v.pattern.Within))
}

// measure gives a key the values of its window, which is empty if all its publications are buffered.
func (v *View) measure(k *heldKey, key *subscription.HeldKey) {
	w, found := v.windows[k.entries[0].position]
	if !found {
		w.measures = aggregate.MeasuresOfNothing(v.pattern.Having)
	}
	key.Values, key.Count = v.plan.judge.appendJSON(nil, w.measures), w.count+key.Waiting
}

// advance gives a key the fullest partial match that starts at one of its first few publications.
// An opening ! term counts as filled while it has a publication to rule matches out.
func (v *View) advance(k *heldKey, b *bindings, key *subscription.HeldKey) {
	const mostStarts = 8
	for _, a := range v.plan.alternatives {
		for start := 0; start < min(len(k.entries), mostStarts) && len(k.entries)-start > key.Have/len(a.slots) && b.steps > 0; start++ {
			got, first := v.fill(a, k.entries[start:], b)
			if key.Need == 0 || got.Have > key.Have {
				key.Have, key.Need, key.Filled, key.Next = got.Have, a.size, got.Filled, got.Next
				key.Deadline = v.deadline(cmp.Or(first, k.entries[0]))
			}
		}
	}
	for _, x := range k.entries {
		for i := range len(x.terms) {
			if term := int(x.terms[i]); v.plan.terms[term].opens {
				key.Filled = appendNew(key.Filled, term)
			}
		}
	}
	slices.Sort(key.Filled)
}

// fill puts the earliest publications that agree into each slot in turn. first
// is the earliest of them, or nil.
func (v *View) fill(a *alternative, entries []*entry, b *bindings) (got subscription.HeldKey, first *entry) {
	defer b.undo(mark{})
	// ends holds the index after the last publication of each slot that is full.
	ends, short := make([]int, len(a.slots)), map[int]bool{}
	for i, s := range a.slots {
		at, count := 0, 0
		for _, before := range s.after {
			at = max(at, cmp.Or(ends[before], math.MaxInt))
		}
		for b.steps--; at < len(entries) && count < s.count && b.steps > 0; at++ {
			x, m := entries[at], b.mark()
			b.steps--
			if values, ok := x.valuesFor(v.plan, s.term); !ok || !b.unify(&v.plan.terms[s.term], x, values) {
				b.undo(m)
				continue
			}
			if count++; first == nil || byTime(x, first) < 0 {
				first = x
			}
		}
		if got.Have += count; count == s.count {
			ends[i], got.Filled = at, appendNew(got.Filled, s.term)
		} else if short[s.term] = true; at != math.MaxInt {
			got.Next = appendNew(got.Next, s.term)
		}
	}
	got.Filled = slices.DeleteFunc(got.Filled, func(term int) bool { return short[term] })
	return got, first
}
