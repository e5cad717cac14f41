// Package index finds the filters that a publication satisfies.
//
// A filter is compiled to a record of tests on columns, and stored in one leaf
// of a tree whose edges are hash probes. Matching scans the publication into
// columns, walks the tree, and passes each entry that it meets through a cheap
// prefilter. The tree and the prefilters may let too much through, never too
// little: only the record decides. docs/matching.md gives the reasons.
//
// A filter with a group is in the tree by way of its leads (lead.go). Readings
// fill columns of their own (reading.go), and so do the literals that are found
// inside text (dictionary.go, find.go). Those that the search can do without wait until a
// filter is verified (late.go). Samples of the publications correct that choice (tune.go).
//
//	Add:   filter -compile.go, draft.go-> record -route.go, tree.go-> entry in a node; split.go grows the tree
//	Match: JSON -scan.go, event.go-> columns -search.go-> candidates -verify.go-> tags
package index

import (
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/language"
)

// An Index holds filters. Only Preview is safe for concurrent use. The other methods,
// Match included, are for one goroutine at a time, which is called its owner.
type Index struct {
	// core is nil while there is no filter, so an empty index holds no memory.
	*core
	sharing
	// AlwaysMetered is set, before the first Add, by an owner that never matches without a meter
	// or a limit on slow work. That spares keeping the parsed filters that have readings.
	AlwaysMetered bool
}

type core struct {
	filters     int
	recordCount int // of filters and of their leads
	schema      schema
	records     arena[test]
	operands    operandTable
	// popularity counts equality tests by a hash of their column and operand.
	// Publications are guessed to use a value about as often as filters do.
	popularity [2048]uint32

	// unplaced counts the entries that have ever left the tree, and vacated those of suspended filters, but for one each.
	unplaced, vacated int

	root     ref
	nodes    arena[node]
	entries  arena[entry]
	branches arena[branch]
	tables   tables

	// earlyReadings holds, by record, the readings that a filter needs before the search.
	earlyReadings map[ref][]*reading
	// parsed holds, by record, the filters that an overflow can leave to the evaluator. It is nil if AlwaysMetered.
	parsed map[ref]*language.Filter
	// derivedLimit is maxDerivedBytes, but for tests.
	derivedLimit int

	own matcher
	// crew is the owner's. Its first team begins with own.
	crew          crew
	sparePreviews sync.Pool
	// meanWork is what a publication cost in the last batch.
	meanWork atomic.Int64

	// tunable counts the filters that have a choice of guards.
	tunable int
	// tuner is nil before the first sample. untilSample more publications come before the next.
	tuner       *tuner
	untilSample int

	// The rest is working memory, kept to avoid allocation.
	drafts           []draft
	draftReadings    []draftReading
	draftHasEquality bool
	path             []step
	routes           []route
	votes            []vote
	crowded          []ref // nodes to consider splitting
}

// A Handle names a filter in an index, until the filter is removed.
type Handle uint32

// New returns an empty index.
func New() *Index { return new(Index) }

// NewMetered returns an empty index that is AlwaysMetered.
func NewMetered() *Index { return &Index{AlwaysMetered: true} }

// Len returns the number of filters, suspended ones included.
func (x *Index) Len() int {
	if x.core == nil {
		return 0
	}
	return x.filters
}

// Add stores the constant predicates of f. Match reports the filter by its tag,
// which need not be unique.
func (x *Index) Add(f *language.Filter, tag uint64) Handle { return x.add(f, tag, false) }

// AddNarrowed is Add, but Match may also leave the filter out where a predicate with a variable has no value to test.
func (x *Index) AddNarrowed(f *language.Filter, tag uint64) Handle { return x.add(f, tag, true) }

func (x *Index) add(f *language.Filter, tag uint64, narrowed bool) Handle {
	x.beginChange()
	defer x.changing.Unlock()
	if x.core == nil {
		x.core = &core{schema: newSchema(), derivedLimit: maxDerivedBytes}
		if !x.AlwaysMetered {
			x.parsed = map[ref]*language.Filter{}
		}
		x.root, x.own.core, x.crew.teams = x.nodes.alloc(1), x.core, []team{{&x.own}}
	}
	x.filters++
	record := x.compile(f, tag, narrowed)
	x.countTunable(record, 1)
	x.putIn(record)
	return Handle(record)
}

// putIn puts a filter into the tree, itself or by its leads.
func (x *core) putIn(record ref) {
	if !x.placeLeads(record) {
		x.place(record, x.root)
		x.splitCrowded()
	}
}

// Remove takes out a filter that Add returned and that is still there.
func (x *Index) Remove(h Handle) {
	x.beginChange()
	defer x.changing.Unlock()
	if x.filters--; x.filters == 0 {
		x.core = nil
		return
	}
	record := ref(h)
	if header := x.header(record); header.copies == suspended {
		x.vacated -= int(header.position)
		x.seekLiterals(header.tests()) // for discard to undo
	} else {
		x.stopSearchingFor(record)
	}
	x.discard(record)
}

func (x *core) stopSearchingFor(record ref) {
	x.countTunable(record, -1)
	x.stopReadingEarly(record)
	delete(x.parsed, record)
	x.takeOut(record)
}

// takeOut undoes putIn.
func (x *core) takeOut(record ref) {
	if x.header(record).node == 0 {
		x.removeLeads(record)
	} else {
		x.unplace(record)
	}
}

// unplace takes a record out of the tree.
func (x *core) unplace(record ref) {
	for p := record; p != 0; {
		at := *x.placement(p)
		x.removeEntry(p)
		x.unplaced++
		x.prune(at.node)
		if p != record {
			x.records.free(p, 1)
		}
		p = at.next
	}
}

// Match appends the tag of each filter that a publication satisfies, once for
// each filter and in no particular order. data must be compact and valid, as
// publication.AppendJSON leaves it.
func (x *Index) Match(data []byte, dst []uint64) []uint64 {
	if x.core == nil {
		return dst
	}
	dst = x.own.match(data, dst)
	if len(x.own.lessons) > 0 {
		x.teach(x.crew.teams[0][:1])
	}
	if x.isTuned() {
		x.tuneBy(data)
	}
	return dst
}
