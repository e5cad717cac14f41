package feed

import (
	"slices"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// A Mark is something other than a publication that a feed must meet at its
// exact place in the journal. It never changes.
type Mark struct {
	Kind MarkKind
	At   Point

	// Settings are the next version's. Only MarkFilter has the filter.
	Settings
	// Fresh means that the new filter inherits nothing.
	Fresh bool

	Letters []*notification.Notification
	Trimmed uint64
	// CapBefore is the allowance that held up to a MarkAllowance; 0 is none.
	CapBefore int64
}

// A MarkKind says what happened. The numbers are stored.
type MarkKind uint8

// The kinds of mark.
const (
	MarkVersion MarkKind = iota + 1 // with the same filter
	MarkFilter
	MarkRedrive
	MarkTrim
	MarkCaughtUp
	MarkAllowance
	MarkRestart // where a cut has put the feed
	MarkGap     // its Letters are gaps, for what links have lost
	MarkEnd     // it had ended before a cut, whatever filter it has been given since
)

// AllowanceBefore returns the allowance of a feed that has yet to meet marks,
// given the one in force after them all.
func AllowanceBefore(marks []Mark, latest Allowance) Allowance {
	for i := range marks {
		if marks[i].Kind == MarkAllowance {
			return Allowance{Bytes: marks[i].CapBefore, Capped: true}
		}
	}
	return latest
}

// Apply changes the settings as a mark says, if it says anything of them.
func (s *Settings) Apply(m *Mark) {
	switch m.Kind {
	case MarkFilter:
		*s = m.Settings
	case MarkVersion:
		s.Version, s.MaxHolding = m.Version, m.MaxHolding
	default:
	}
}

// Meet takes a compiled feed through a mark at its position, and reports
// whether it did. The mark may leave work that is due at once, such as dropping
// what a lower allowance has no room for, which the next call of any kind does.
func (w *Worker) Meet(f *Feed, sl *Slice, m *Mark) bool {
	if !w.Advance(f, sl, m.At.Time, nil) {
		return false
	}
	if work := f.workToMeet(m); work > 0 && !sl.afford(work) {
		return false
	}
	f.Apply(m)
	switch m.Kind {
	case MarkFilter:
		w.switchFilter(f, sl, m)
	case MarkRedrive:
		for _, letter := range m.Letters {
			sl.add(Redriven(letter, m.At.Time, f.Ended))
		}
	case MarkGap:
		f.addGaps(sl, m)
	case MarkTrim:
		if f.engine != nil {
			f.engine.Trim(m.Trimmed)
		}
	case MarkRestart, MarkEnd:
		if !f.Ended && (m.Kind == MarkEnd || f.OverAt(m.At)) { // or the cut has taken it past its last position
			f.ending = m.At
		}
	case MarkCaughtUp:
		if !f.OverAt(m.At) {
			sl.CaughtUp, sl.ItemsBefore = m.At, len(sl.Items)
		}
	default:
	}
	if f.engine != nil && m.Kind != MarkTrim {
		f.engine.Limit(0, m.At.Time) // what is dropped from here on is stamped no earlier
	}
	return true
}

// workToMeet is 0 for a mark that costs next to nothing.
func (f *Feed) workToMeet(m *Mark) int {
	held := f.Stats().Holding
	switch {
	case m.Kind == MarkFilter && m.Fresh:
		return held*trimWork + ParseWork(&m.Filter)
	case m.Kind == MarkFilter && f.engine != nil && f.engine.HoldingBytes() > 0:
		// Handing over may search once for each publication, and cannot be sliced.
		return CostlyWork + 1 + held*engineWork + ParseWork(&m.Filter)
	case m.Kind == MarkFilter:
		return ParseWork(&m.Filter)
	case m.Kind == MarkTrim && f.engine != nil && f.engine.MayTrim(m.Trimmed):
		return held * trimWork
	default:
		return 0
	}
}

// addGaps spares a feed whose range is over, or has yet to begin.
func (f *Feed) addGaps(sl *Slice, m *Mark) {
	if f.Ended || !f.begunBy(m.At) {
		return
	}
	for _, gap := range m.Letters {
		n := &Notice{Notification: *gap, Queued: m.At.Time}
		n.Version, n.Position, n.Time = f.Version, m.At.Position, m.At.Time
		sl.add(n.Item())
	}
}

// begunBy reports whether what follows at may be in range, as far as its start goes. A stand-in has no spans.
func (f *Feed) begunBy(at Point) bool {
	return len(f.spans) == 0 || slices.ContainsFunc(f.spans, func(r span) bool { return r.from.Position <= at.Position+1 && r.from.Time <= at.Time })
}

// Redriven returns the item that sends a dead letter again at a log time.
func Redriven(letter *notification.Notification, logTime int64, afterEnd bool) Item {
	again := &Notice{Notification: *letter, Queued: logTime}
	again.RedriveOf, again.Error, again.Events = letter.Seq, "", slices.Clone(letter.Events)
	if afterEnd {
		again.Queued = Never // retention spares the end notice, and so what follows it
	}
	return again.Item()
}

// switchFilter makes a feed judge publications by its new filter.
func (w *Worker) switchFilter(f *Feed, sl *Slice, m *Mark) {
	if f.Ended {
		return
	}
	next, err := w.compile(&f.Range, f.Filter, nil)
	if sl.Err = err; err != nil {
		return
	}
	f.program = next
	if m.Fresh {
		f.Close()
	}
	if f.engine != nil {
		var fired []engine.Output
		f.engine, fired = engine.Change(f.engine, next.pattern, m.At.Time, next.termsOf, w.outputs)
		w.emit(f, sl, fired)
	} else {
		f.engine = engine.New(next.pattern, w.Pool)
	}
	if f.OverAt(m.At) {
		f.ending = m.At
	}
}

// termsOf does for one publication what an index and narrow do.
func (p *program) termsOf(event publication.Event) (terms []int) {
	for term, f := range p.pattern.Filters {
		if f.Matches(event.Data) {
			terms = append(terms, term)
		}
	}
	terms, _ = p.narrow(&event, terms)
	return terms
}
