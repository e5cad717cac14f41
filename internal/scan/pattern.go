package scan

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/feed"
)

// A parsed filter takes some twenty times the memory of its text, and far more than its
// place in an index. A plain feed has none while it is live, so when many fall behind at
// once, a scanner keeps only some of their patterns, and parses the others when it needs them.

const (
	// compileWork is for each byte of a filter that is parsed and indexed, and regexpWork
	// for each of its regular expressions. A pattern has under one byte for each unit of work.
	compileWork, regexpWork = 100, 10_000
	// maxKeptWork bounds the patterns that a scanner keeps, but for the last.
	maxKeptWork = 4 << 20
	// maxReparsedWork bounds what a step parses to save itself reading or matching.
	maxReparsedWork = sharedWork / 4
)

// A weight is what it takes to compile a member's filter.
type weight struct {
	// work is all of it, and slowWork the part that its length does not explain.
	work, slowWork int
}

func weigh(f *feed.Feed) weight {
	slow := f.SlowParseWork()
	w := weight{compileWork*len(f.Filter.Text) + slow, slow}
	if pattern := f.Pattern(); pattern != nil { // a stand-in has none
		w.work += regexpWork * pattern.Regexps
	}
	return w
}

// CompileWork is what it takes to parse a member's filter and to index it.
func (m *Member[O]) CompileWork() int { return m.weight.work }

// QuickToParse reports whether that takes time in proportion to the filter's length.
func (m *Member[O]) QuickToParse() bool { return m.weight.slowWork <= feed.CostlyWork }

// keepOrDropPattern settles the matter for a member that has had a step.
func (sc *Scanner[O]) keepOrDropPattern(m *Member[O]) {
	switch {
	case m.keptWork > 0 || !m.Feed.CanDropPattern():
	case m.weight.work > 0 && sc.keptWork < sc.MaxKeptWork:
		m.keptWork = m.weight.work
		sc.keptWork += m.keptWork
	default:
		m.Feed.DropPattern()
	}
}

// compile leaves a filter that is too slow to compile for the lane of costly feeds.
func (st *Step[O]) compile(m *Member[O]) bool {
	if m.indexed {
		if m.Feed.PatternDropped() && m.weight.slowWork <= m.Slice.FirstWork {
			m.Slice.Heaviest = max(m.Slice.Heaviest, m.weight.slowWork) // the other lane could not index it
		}
		return m.Slice.Err == nil
	}
	work := m.Feed.WorkToCompile()
	if m.Slice.Heaviest = max(m.Slice.Heaviest, work); work > m.Slice.FirstWork {
		return false
	}
	if m.Slice.Err = m.Feed.Compile(st.scanner.worker.Config, nil); m.Slice.Err != nil {
		return false
	}
	m.weight = weigh(m.Feed)
	work += m.weight.work - m.weight.slowWork
	st.work, st.compileWork = st.work+work, st.compileWork+work
	return true
}

// reparse gives a member its pattern, at least for the rest of the step.
func (st *Step[O]) reparse(m *Member[O]) bool {
	m.Slice.Err = cmp.Or(m.Slice.Err, m.Feed.Compile(st.scanner.worker.Config, nil))
	return m.Slice.Err == nil
}

// havePatterns parses those that some members lack, or reports false if that would take too long.
func (st *Step[O]) havePatterns(among func(*Member[O]) bool) bool {
	var lacking []*Member[O]
	work := 0
	for _, m := range st.Members {
		if among(m) && m.Feed.PatternDropped() {
			if lacking, work = append(lacking, m), work+m.weight.work; work > maxReparsedWork || !m.QuickToParse() {
				return false
			}
		}
	}
	return !slices.ContainsFunc(lacking, func(m *Member[O]) bool { return !st.reparse(m) })
}

// reparseToRejoin is for a member that has caught up, and that its lender could not afford to parse.
func (st *Step[O]) reparseToRejoin(m *Member[O]) {
	if !m.Feed.PatternDropped() || m.QuickToParse() {
		return
	}
	// While publications keep coming, it would be of use only if the scanner then kept it.
	worthwhile := m.from == st.head.Position || st.scanner.keptWork < st.scanner.MaxKeptWork
	if m.Slice.Heaviest = max(m.Slice.Heaviest, m.weight.slowWork); worthwhile && m.weight.slowWork <= m.Slice.FirstWork && !st.spent() {
		st.work += m.weight.work
		st.reparse(m)
	}
}
