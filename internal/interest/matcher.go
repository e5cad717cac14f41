package interest

import (
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
)

// A publication may cost this much in slow tests, in about nanoseconds. One that
// would cost more is taken as wanted, so a stranger's filters cannot tie up a sender.
const (
	maxWork        = 100_000
	maxWorkPerByte = 200
)

// A Matcher says which publications a Set selects. The zero Matcher selects none. It is for one goroutine.
type Matcher struct {
	set     Set
	index   index.Index
	indexed map[string]indexedFilter
	weight  int
	// all is set if a filter selects everything, or is unreadable, or if they weigh too much.
	all bool

	tags   []uint64
	budget budget
}

type indexedFilter struct {
	handle index.Handle
	weight int
}

// A budget is the work that is left for one publication. It is negative once a test has been refused.
type budget int

func (b *budget) Allow(_ uint64, work int) bool {
	*b -= budget(work)
	return *b >= 0
}

func (b *budget) Undecided(uint64) { *b = -1 }

// Use makes m select what s does. It parses only the filters that are new to it.
func (m *Matcher) Use(s Set) {
	if m.set.Equal(s) {
		return
	}
	if m.set, m.all = s, s.IsEverything(); m.all {
		return // the index stays, as the next set is likely to resemble the last
	}
	indexed := make(map[string]indexedFilter, s.Len())
	for _, text := range s.texts {
		if f, ok := m.indexed[text]; ok {
			indexed[text] = f
		}
	}
	for text, f := range m.indexed {
		if _, kept := indexed[text]; !kept {
			m.index.Remove(f.handle)
			m.weight -= f.weight
		}
	}
	m.indexed = indexed
	for _, text := range s.texts {
		if _, ok := indexed[text]; !ok && !m.all {
			m.add(text)
		}
	}
}

func (m *Matcher) add(text string) {
	f, _ := parse(text)
	if m.all = len(f.row) == 0 || m.weight+f.weight > maxWeight; m.all {
		return
	}
	term := &language.Filter{Predicates: make([]language.Predicate, len(f.row))}
	for i, t := range f.row {
		term.Predicates[i] = *t.Predicate
	}
	m.index.AlwaysMetered = true
	m.indexed[text] = indexedFilter{m.index.Add(term, 0), f.weight}
	m.weight += f.weight
}

// Match reports whether a publication, as validated and compact JSON, is wanted.
func (m *Matcher) Match(data []byte) bool {
	if m.all {
		return true
	}
	m.budget = budget(maxWork + maxWorkPerByte*len(data))
	m.tags, _ = m.index.MatchMetered(data, m.tags[:0], &m.budget, false)
	return len(m.tags) > 0 || m.budget < 0
}
