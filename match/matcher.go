package match

import (
	"bytes"
	"container/heap"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/publication"
)

// The engines count nanoseconds since 1970 in 64 bits.
var firstTime, lastTime = timeOf(0), time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC)

// A Matcher runs patterns under ids that the caller chooses. It reads no clock: it
// is told the time, which plays the part of a broker's log time. Given the same
// publications at the same times, each pattern has the results that a subscription
// would have, in the same order.
//
// The zero value is an empty matcher. It is not safe for concurrent use.
type Matcher struct {
	// MaxHoldingBytes bounds the publications that each pattern added from now on may
	// hold while it waits. Past that, or past a million publications, the oldest are
	// dropped and a gap says so. 0 sets no bound in bytes.
	MaxHoldingBytes int64

	now      int64
	position uint64
	index    index.Index
	byID     map[uint64]*rule
	// bySlot is how the index names the rules. It is nil at freeSlots.
	bySlot    []*rule
	freeSlots []uint32
	agenda    agenda

	// Working memory.
	validator  publication.Validator
	tags       []uint64
	dispatcher engine.Dispatcher
	input      engine.Input
	outputs    []engine.Output
}

// A rule is a pattern at work in one Matcher.
type rule struct {
	id      uint64
	slot    uint32
	handles []index.Handle
	engine  engine.Engine // nil if one publication decides the pattern
	// due is when the engine next has something to do, if place is not unscheduled.
	due   int64
	place int
}

// Add starts a pattern under an id, in place of any that had that id. It sees only
// the publications that are offered from now on.
func (m *Matcher) Add(id uint64, p *Pattern) {
	m.Remove(id)
	if m.byID == nil {
		m.byID = map[uint64]*rule{}
	}
	r := &rule{id: id, engine: engine.New(p.pattern, nil), place: unscheduled}
	if r.engine != nil {
		r.engine.Limit(max(m.MaxHoldingBytes, 0), m.now)
	}
	if last := len(m.freeSlots) - 1; last >= 0 {
		r.slot, m.freeSlots = m.freeSlots[last], m.freeSlots[:last]
	} else {
		r.slot, m.bySlot = uint32(len(m.bySlot)), append(m.bySlot, nil)
	}
	r.handles = engine.AddTerms(&m.index, p.pattern, r.slot, nil)
	m.byID[id], m.bySlot[r.slot] = r, r
}

// Remove drops the pattern with an id, and all that it holds, and reports whether there was one.
func (m *Matcher) Remove(id uint64) bool {
	r, found := m.byID[id]
	if !found {
		return false
	}
	for _, h := range r.handles {
		m.index.Remove(h)
	}
	if r.place != unscheduled {
		heap.Remove(&m.agenda, r.place)
	}
	delete(m.byID, id)
	m.bySlot[r.slot], m.freeSlots = nil, append(m.freeSlots, r.slot)
	return true
}

// Len returns the number of patterns.
func (m *Matcher) Len() int { return len(m.byID) }

// Offer advances to now, gives every pattern a JSON object, and appends what follows
// from both to results. It copies what it keeps of json.
//
// The error says why json is no publication, as that of [Index.Match] does, or that
// now is outside the years 1970 to 2261. Nothing has then changed.
func (m *Matcher) Offer(results []Result, now time.Time, json []byte) ([]Result, error) {
	if now.Before(firstTime) || !now.Before(lastTime) {
		return results, fmt.Errorf("the time %s is outside the years 1970 to 2261", now.Format(time.RFC3339))
	}
	data, outline, err := m.validator.Compact(json)
	if err != nil {
		return results, err
	}
	results = m.Advance(results, now)
	m.position++
	if m.tags = m.index.MatchOutlined(data, outline, m.tags[:0]); len(m.tags) == 0 {
		return results, nil
	}
	slices.Sort(m.tags)
	event := publication.Event{Position: m.position, Time: m.now, Data: bytes.Clone(data)}
	m.input.Reset(event)
	for rest := m.tags; len(rest) > 0; {
		slot, terms, others := m.dispatcher.CutTerms(rest)
		if r := m.bySlot[slot]; r.engine == nil {
			results = append(results, newResult(r.id, &engine.Output{Events: []publication.Event{event}, Time: m.now, MatchTime: m.now}))
		} else {
			results = m.collect(results, r, r.engine.Offer(&m.input, terms, m.outputs))
		}
		rest = others
	}
	return results, nil
}

// Advance tells the time when there is no publication, and appends what has fallen due,
// such as an absence whose window has closed. The results do not depend on how often it
// is called. Time never runs backwards: one before the latest counts as the latest.
func (m *Matcher) Advance(results []Result, now time.Time) []Result {
	if now.After(lastTime) {
		now = lastTime
	}
	if now.After(firstTime) {
		m.now = max(m.now, now.UnixNano())
	}
	for len(m.agenda) > 0 && m.agenda[0].due <= m.now {
		r := m.agenda[0]
		outputs, _ := r.engine.Step(m.now, m.outputs)
		results = m.collect(results, r, outputs)
	}
	return results
}

// Due returns the earliest time at which Advance has anything to do, for a timer.
// It reports false if only a publication can change anything.
func (m *Matcher) Due() (time.Time, bool) {
	if len(m.agenda) == 0 {
		return time.Time{}, false
	}
	return timeOf(m.agenda[0].due), true
}

// Finish ends the input at the latest time told, as "until" ends a subscription, and
// removes every pattern. It appends the results among the publications that were
// waiting for their turn under "by". A window that is still open gives none.
func (m *Matcher) Finish(results []Result) []Result {
	for _, r := range m.bySlot {
		if r == nil {
			continue
		}
		if r.engine != nil {
			results = m.collect(results, r, r.engine.Finish(m.now, m.outputs))
		}
		m.Remove(r.id)
	}
	return results
}

// collect follows every call of an engine.
func (m *Matcher) collect(results []Result, r *rule, outputs []engine.Output) []Result {
	for i := range outputs {
		results = append(results, newResult(r.id, &outputs[i]))
	}
	clear(outputs)
	m.outputs = outputs[:0]
	m.agenda.reschedule(r)
	return results
}
