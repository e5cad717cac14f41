package interest

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/language"
)

// A Builder gathers any number of patterns in bounded memory. The zero Builder
// has none. It cannot forget one: to narrow an interest, build it again.
type Builder struct {
	// MaxBytes, if it is not 0, is a lower bound than the package's on the size of the Set.
	MaxBytes int

	filters []*filter
	texts   map[string]struct{}
	index   coverIndex
	weight  int
	// set is up to date unless grown.
	set   Set
	grown bool
}

// Union returns a set that selects whatever one of sets does. It may parse them all, so call it outside any lock.
func Union(sets ...Set) Set {
	sets = slices.DeleteFunc(slices.Clone(sets), func(s Set) bool { return s.Len() == 0 })
	if len(sets) == 1 {
		return sets[0]
	}
	var b Builder
	for _, s := range sets {
		b.AddSet(s)
	}
	return b.Set()
}

// Add takes in the constant part of every term of a pattern. Bounds are plain
// filters that a publication must pass as well, such as a token's.
func (b *Builder) Add(p *language.Pattern, bounds ...*language.Pattern) {
	if b.HasEverything() {
		return
	}
	rows := rowsOf(p)
	for _, bound := range bounds {
		if choices := rowsOf(bound); len(rows)*len(choices) <= max(len(rows), maxRows) {
			rows = product(rows, choices)
		}
	}
	for _, r := range rows {
		if r = r.tidy(); !b.covers(r, r.String()) {
			b.keep(r.filters()...)
		}
	}
}

// AddSet takes in the filters of a set.
func (b *Builder) AddSet(s Set) {
	for _, f := range s.parse() {
		if !b.covers(f.row, f.text) {
			b.keep(f)
		}
	}
}

// HasEverything reports whether nothing that is added can make a difference.
func (b *Builder) HasEverything() bool { return b.index.everything != nil }

func (b *Builder) covers(r row, text string) bool {
	_, repeated := b.texts[text]
	return repeated || b.index.coversJointly(r)
}

func (b *Builder) limit() int { return min(cmp.Or(b.MaxBytes, MaxBytes), MaxBytes) - lengthBytes }

func (b *Builder) keep(filters ...*filter) {
	b.file(filters)
	// Merging takes time in proportion to all that is kept, so it waits until as much again has come.
	if b.weight > 2*b.limit() {
		b.shrink()
	}
}

func (b *Builder) file(filters []*filter) {
	if b.texts == nil {
		b.texts = map[string]struct{}{}
	}
	for _, f := range filters {
		if _, repeated := b.texts[f.text]; !repeated {
			b.texts[f.text], b.filters = struct{}{}, append(b.filters, f)
			b.weight, b.grown = b.weight+f.weight, true
			b.index.add(f)
		}
	}
}

// shrink drops the filters that others cover, and merges the rest if they are still too many.
func (b *Builder) shrink() {
	var live []*filter
	for _, f := range b.filters {
		// One at a time, so that of two which cover each other, one stays.
		if f.covered = f.covered || b.index.covers(f.row, f); !f.covered {
			live = append(live, f)
		}
	}
	limit, weight := b.limit(), weigh(live)
	if weight > limit {
		live = merge(live, limit-limit/16) // the room lets the next additions travel as small differences
	} else if b.weight < 2*weight && b.weight <= 2*limit {
		return // too few are covered to be worth filing the rest again
	}
	*b = Builder{MaxBytes: b.MaxBytes}
	b.file(live)
}

// Set returns the interest of all that has been added.
func (b *Builder) Set() Set {
	if !b.grown {
		return b.set
	}
	b.shrink()
	b.set, b.grown = Set{}, false
	for _, f := range b.filters {
		if !f.covered {
			b.set.texts = append(b.set.texts, f.text)
		}
	}
	if slices.Sort(b.set.texts); b.set.IsEverything() {
		b.set = Everything()
	}
	return b.set
}

func weigh(filters []*filter) (weight int) {
	for _, f := range filters {
		weight += f.weight
	}
	return weight
}
