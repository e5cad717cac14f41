package correlate

import (
	"slices"
	"unique"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// maxKeys bounds the lists that one publication joins for one term.
const maxKeys = 6

// A plan is what an engine derives from its pattern. It never changes.
type plan struct {
	terms        []term
	alternatives []*alternative
	// immediate and closing say whether some alternative completes with its
	// last publication, and whether some waits for its window to close.
	immediate, closing bool
	// marksOpenings: one alternative begins with an absence and another ends in
	// one. What cancelled the first is gone by the time that the second is decided,
	// so the sets that the first has delivered are marked.
	marksOpenings bool
	// A pair may have a queue.
	pair, queues bool
	pairBinders  []binder // for each variable
	// reaped is the term whose publications are dropped as soon as a ! term
	// cancels them, so that cancellers need not be held; or -1.
	reaped    int
	variables []string
	quietBy   []int // the variables whose values name a quiet period
	stepLimit int
	// sweeps: a ! term can leave publications useless. sweepOrder holds the terms
	// to look at then, and sweepPatience how many useful ones end a look.
	sweeps        bool
	sweepOrder    []int
	sweepPatience int
	// heavy is set if a publication can have extraBytes.
	heavy bool
	// judge is for the first aggregate that had this plan.
	judge *judge
}

// A term is a filter with its variable predicates sorted out. A held
// publication keeps one value for each of binds, then one for each of tests.
type term struct {
	binds         []use // the first eq of each variable
	tests         []use // comparisons with variables that other terms bind
	inner         []*language.Predicate
	bound, tested variableSet

	negative bool
	held     bool  // a later publication, or a deadline, may need this one
	keys     []key // how its publications are hashed
	// ends are the slots at which it completes a match, and starts those at
	// which it opens a window that ends in an absence.
	ends, starts []place
	// follows holds, for a ! term, the terms that stand directly before it.
	follows []int
	// opens is set for a ! term that begins a sequence, and supersedes if only
	// the latest of each key matters to it.
	opens, supersedes bool
	// places holds every slot that it fills.
	places []place
	// bytes is what it adds to a held publication.
	bytes int
	// pairColumns is, in a pair, where its values hold the variables that both terms bind.
	pairColumns []int
}

type use struct {
	*language.Predicate
	// variable is its operand, or the first of those in its arithmetic.
	variable int
	// variables holds them all, if it has arithmetic.
	variables []int
	path      unique.Handle[string]
	needle    string // of needleFor
}

// A key is a choice of variables by which a term's publications are hashed.
type key struct {
	id        uint64
	variables []int
	columns   []int // where the term's values hold them
}

type place struct {
	alternative *alternative
	slot        int
}

func newPlan(p *language.Pattern) *plan {
	pl := &plan{
		terms:        make([]term, len(p.Filters)),
		alternatives: expand(p.Root),
		variables:    p.Variables,
		quietBy:      quietVariables(p),
		stepLimit:    maxSteps,
	}
	for i, f := range p.Filters {
		pl.terms[i] = newTerm(f)
	}
	if p.Having != nil {
		pl.terms[0].held, pl.reaped = true, -1
		// Its one term binds every variable, so in this order its values are by index.
		slices.SortFunc(pl.terms[0].binds, func(a, b use) int { return a.variable - b.variable })
		pl.alternatives[0].link(pl.terms)
		pl.judge = newJudge(p)
		return pl
	}
	keys := make([][]variableSet, len(pl.terms))
	for i, a := range pl.alternatives {
		a.number = i
		a.link(pl.terms)
		pl.assignRoles(a)
		pl.collectKeys(a, keys)
		pl.stepLimit = max(pl.stepLimit, stepsPerMember*a.size)
	}
	for i := range pl.terms {
		pl.terms[i].setKeys(i, keys[i])
	}
	pl.reaped, pl.pair = pl.findReaped(), pl.isPair()
	if pl.pair {
		pl.planPair()
	}
	pl.marksOpenings = pl.closing && slices.ContainsFunc(pl.alternatives, func(a *alternative) bool { return a.opening })
	if p.Level >= level.Rules {
		pl.planSweeps()
		pl.weigh()
	}
	return pl
}

func quietVariables(p *language.Pattern) []int {
	if len(p.Per) > 0 {
		return p.Per
	}
	if p.Having != nil {
		return p.Having.Per
	}
	all := make([]int, len(p.Variables))
	for i := range all {
		all[i] = i
	}
	return all
}

func newTerm(f *language.Filter) term {
	var t term
	var others []use
	for i := range f.Predicates {
		p := &f.Predicates[i]
		if p.Variable == nil {
			continue
		}
		u := use{Predicate: p, variable: p.Variable.Index, path: unique.Make(p.Path.String()), needle: needleFor(p.Path)}
		p.Expression.EachVariable(func(v *language.Variable) { u.variables = append(u.variables, v.Index) })
		if p.Binds() && !t.bound.has(u.variable) {
			t.bound.add(u.variable)
			t.binds = append(t.binds, u)
		} else {
			others = append(others, u)
		}
	}
	for _, u := range others {
		var needs variableSet
		u.EachVariable(func(v *language.Variable) { needs.add(v.Index) })
		if needs.intersect(t.bound) == needs {
			t.inner = append(t.inner, u.Predicate)
		} else {
			t.tested = t.tested.union(needs)
			t.tests = append(t.tests, u)
		}
	}
	return t
}

// column returns where t's values hold a variable, or -1 if t does not bind it.
func (t *term) column(variable int) int {
	for i := range t.binds {
		if t.binds[i].variable == variable {
			return i
		}
	}
	return -1
}

func (pl *plan) assignRoles(a *alternative) {
	pl.closing, pl.immediate = pl.closing || a.closing, pl.immediate || !a.closing
	for i, s := range a.slots {
		t := &pl.terms[s.term]
		ends := !a.closing && slices.Contains(a.last, i)
		t.held = t.held || !ends || len(a.last) > 1
		if ends {
			t.ends = append(t.ends, place{a, i})
		}
		if a.closing && slices.Contains(a.first, i) {
			t.starts = append(t.starts, place{a, i})
		}
	}
	for _, g := range a.guards {
		for _, n := range g.terms {
			t := &pl.terms[n]
			if t.negative, t.held, t.opens = true, true, len(g.left) == 0; !t.opens {
				t.follows = appendNew(t.follows, a.slots[g.left[0]].term)
			}
		}
	}
}

// collectKeys gives each term a key for the variables that it shares with each
// other term. Wherever a search starts, every slot then has a list to look in.
func (pl *plan) collectKeys(a *alternative, keys [][]variableSet) {
	var present []int
	uses := make([]int, len(pl.terms))
	for _, s := range a.slots {
		present = appendNew(present, s.term)
		uses[s.term]++
	}
	share := func(t int, with variableSet) {
		keys[t] = appendNew(keys[t], pl.terms[t].bound.intersect(with))
	}
	for _, t := range present {
		for _, other := range present {
			if other != t || uses[t] > 1 {
				share(t, pl.terms[other].bound)
			}
		}
	}
	for _, g := range a.guards {
		for _, n := range g.terms {
			if share(n, a.bound); len(g.left) > 0 {
				share(a.slots[g.left[0]].term, pl.terms[n].bound)
			}
		}
	}
}

// setKeys replaces keys past the limit with one that serves for them all.
func (t *term) setKeys(number int, sets []variableSet) {
	if !t.held {
		return
	}
	for len(sets) > maxKeys {
		n := len(sets)
		sets = appendNew(sets[:n-2], sets[n-2].intersect(sets[n-1]))
	}
	for i, set := range sets {
		k := key{id: 2 * uint64(number*maxKeys+i), variables: set.list()}
		for _, v := range k.variables {
			k.columns = append(k.columns, t.column(v))
		}
		t.keys = append(t.keys, k)
	}
}

// findReaped recognizes A -> !B and A -> !B -> C where a B that shares A's key
// rules that A out for good. Elsewhere a cancelled publication may have another
// use, and a change of filter must be able to see what cancelled it.
func (pl *plan) findReaped() int {
	lead := pl.alternatives[0]
	if len(lead.guards) != 1 {
		return -1
	}
	reaped, cancellers := lead.slots[0].term, lead.guards[0].terms
	for _, a := range pl.alternatives {
		if len(a.guards) != 1 || a.closing != lead.closing || a.slots[0].term != reaped {
			return -1
		}
		g := a.guards[0]
		if len(g.left) == 0 || len(g.right) > 1 || len(a.slots) != 1+len(g.right) || !slices.Equal(g.terms, cancellers) {
			return -1
		}
		if slices.ContainsFunc(g.needs, func(v int) bool { return !pl.terms[reaped].bound.has(v) }) {
			return -1
		}
	}
	if slices.ContainsFunc(cancellers, func(n int) bool { return len(pl.terms[n].tests) > 0 }) {
		return -1
	}
	for _, n := range cancellers {
		pl.terms[n].held, pl.terms[n].keys = false, nil
	}
	return reaped
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
