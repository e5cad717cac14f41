// Package offline matches publications against patterns with no broker.
package offline

import (
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A Match is a match of one pattern, or a gap. It is valid only during the
// call that receives it.
type Match struct {
	// Pattern is the number that Add returned.
	Pattern int
	// Seq counts the pattern's matches and gaps, from 1.
	Seq uint64
	// Position is that of the last publication offered when it completed.
	Position uint64
	engine.Output
}

// A Matcher treats its whole input as one request: the publications have
// positions from 1, and share one log time. The time ranges of filters are
// ignored. It is not safe for concurrent use.
type Matcher struct {
	now      int64
	position uint64
	index    *index.Index
	patterns []pattern
	engines  int // among the patterns
	// bases holds the different names after "by".
	bases   []*timeBasis
	observe func(e publication.Event, terms []int)

	// Working memory, reused so that a plain match allocates nothing.
	tags       []uint64
	handles    []index.Handle
	dispatcher engine.Dispatcher
	fetcher    engine.Fetcher
	input      engine.Input
	outputs    []engine.Output
	room       engine.Room
	event      [1]publication.Event
	match      Match
}

type pattern struct {
	engine engine.Engine // nil if the pattern is plain
	seq    uint64
	// logWindow is how far log time must go for its windows to close; 0 under "by".
	logWindow int64
}

// New returns a matcher whose log time is now, in Unix nanoseconds.
func New(now int64) *Matcher { return &Matcher{now: now, index: index.New()} }

// Now returns its log time.
func (m *Matcher) Now() int64 { return m.now }

// Wait moves log time on. A pattern notices that with its next publication, or at the end.
func (m *Matcher) Wait(d time.Duration) { m.now += int64(d) }

// Observe has each publication shown to a function, once for each pattern of which
// it passes some terms. Its arguments are valid only during the call. Observe comes before Add.
func (m *Matcher) Observe(observe func(e publication.Event, terms []int)) { m.observe = observe }

// Add adds a pattern and returns its number, counting from 0.
func (m *Matcher) Add(p *language.Pattern) (number int) {
	number = len(m.patterns)
	added := pattern{engine: engine.New(p, nil)}
	if p.By == nil && p.Within > 0 {
		added.logWindow = min(int64(p.Within), math.MaxInt64-1) + 1
	}
	if added.engine != nil {
		m.engines++
		added.engine.BuildIn(&m.room)
	}
	m.patterns = append(m.patterns, added)
	m.addToBasis(p, added.engine)
	addTerms := engine.AddTerms
	if m.observe != nil {
		addTerms = engine.AddWholeTerms
	}
	m.handles = addTerms(m.index, p, uint32(number), m.handles[:0])
	return number
}

// Offer gives the next publication, as validated and compact JSON, to every
// pattern. It emits what that completes, in the order of the patterns.
func (m *Matcher) Offer(data []byte, emit func(*Match)) {
	m.tags = m.index.Match(data, m.tags[:0])
	m.route(data, m.tags, emit)
}

// OfferAll is Offer for each in turn, but matches their filters on several cores.
func (m *Matcher) OfferAll(publications [][]byte, emit func(*Match)) {
	for len(publications) > 0 {
		results := m.index.MatchAhead(publications, 0)
		m.listEngines(results)
		for i := range results {
			m.fetcher.Next(m.now)
			m.route(publications[i], results[i].Tags, emit)
		}
		publications = publications[len(results):]
	}
}

// So few engines stay in the cache, and need no fetching.
const cachedEngines = 32

func (m *Matcher) listEngines(results []index.Result) {
	if m.fetcher.Reset(); m.engines <= cachedEngines {
		return
	}
	for i := range results {
		m.fetcher.AddPublication()
		for _, tag := range results[i].Tags {
			m.fetcher.Add(m.patterns[engine.SlotOf(tag)].engine)
		}
	}
}

func (m *Matcher) route(data []byte, tags []uint64, emit func(*Match)) {
	m.position++
	if len(tags)+len(m.bases) == 0 {
		return
	}
	if len(tags) > 1 {
		slices.Sort(tags)
	}
	m.event[0].Position, m.event[0].Time, m.event[0].Data = m.position, m.now, data
	m.input.Reset(publication.Event{Position: m.position, Time: m.now, Data: data})
	for rest := tags; len(rest) > 0; {
		slot, terms, others := m.dispatcher.CutTerms(rest)
		number := int(slot)
		if m.observe != nil {
			m.observe(m.event[0], terms)
		}
		if rest = others; m.patterns[number].engine != nil {
			if len(rest) == 0 {
				m.input.MarkLast()
			}
			m.emitAll(number, m.patterns[number].engine.Offer(&m.input, terms, m.outputs), emit)
		} else {
			m.match.Output = engine.Output{Events: m.event[:], Time: m.now, MatchTime: m.now}
			m.emit(number, emit)
		}
	}
	for _, b := range m.bases {
		b.overhear(&m.input, m.now)
	}
}

// Finish ends the input, and emits the matches among the publications that
// were waiting for their own time. The clock of "by" goes on to the latest time
// of any record, since a live subscription would have noticed that silence.
func (m *Matcher) Finish(emit func(*Match)) { m.finish(false, emit) }

// Close is Finish, but lets every open window run out.
func (m *Matcher) Close(emit func(*Match)) { m.finish(true, emit) }

func (m *Matcher) finish(runOut bool, emit func(*Match)) {
	for _, b := range m.bases {
		b.finish()
	}
	for number, p := range m.patterns {
		if p.engine == nil {
			continue
		}
		until := m.now
		if runOut {
			p.engine.RunOut()
			until += min(p.logWindow, math.MaxInt64-until)
		}
		m.emitAll(number, p.engine.Finish(until, m.outputs), emit)
	}
}

func (m *Matcher) emitAll(number int, outputs []engine.Output, emit func(*Match)) {
	for i := range outputs {
		m.match.Output = outputs[i]
		m.emit(number, emit)
	}
	// The first is left for the next to overwrite.
	if m.room.Empty(); len(outputs) > 1 {
		clear(outputs[1:])
	}
	m.outputs = outputs[:0]
}

func (m *Matcher) emit(number int, emit func(*Match)) {
	p := &m.patterns[number]
	p.seq++
	m.match.Pattern, m.match.Seq, m.match.Position = number, p.seq, m.position
	emit(&m.match)
}

// Stats returns the sum of the patterns' counts.
func (m *Matcher) Stats() engine.Stats {
	var sum engine.Stats
	for _, p := range m.patterns {
		if p.engine != nil {
			each := p.engine.Stats()
			sum.Holding += each.Holding
			sum.Late += each.Late
			sum.Unreadable += each.Unreadable
			sum.Future += each.Future
		}
	}
	return sum
}
