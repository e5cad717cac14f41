package state_test

import (
	"fmt"
	"math"
	"slices"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// A feed is the model of what a subscription or a watch is owed. It has no
// index, queue or timer, and sees each publication at once.
type feed struct {
	filter      subscription.Filter
	pattern     *language.Pattern
	engine      *correlate.Engine
	from, until subscription.Bound
	// created holds the log time of creation, and the last position then.
	created  publication.Event
	version  uint32
	position uint64
	endedAt  int64

	// owed is indexed by seq, less one.
	owed  []*due
	acked uint64
}

// A due is one notification, and what has become of it.
type due struct {
	notification.Notification
	// since is the log time from which retention counts.
	since int64
	// shown is how it looked when it was first handed out.
	shown string
	// excused: a gap may stand for it. withheld: it must not be handed out.
	excused, withheld bool

	// The rest concerns the current consumer.
	attempts         int
	inDoubt, batched bool
	// suspect: it was in a pull that lapsed. triedAlone: it has failed by itself since.
	suspect, triedAlone bool
}

// parsed spares the model from parsing a scope for every publication.
var parsed = map[subscription.Filter]*language.Pattern{}

func parse(filter subscription.Filter) *language.Pattern {
	if parsed[filter] == nil {
		if len(parsed) > 1000 {
			clear(parsed)
		}
		pattern, err := language.ParseAt(filter.Text, filter.Level)
		must(err)
		parsed[filter] = pattern
	}
	return parsed[filter]
}

func (w *world) newFeed(filter subscription.Filter, from, until subscription.Bound) *feed {
	f := &feed{
		filter: filter, pattern: parse(filter), from: from, until: until, version: 1,
		created: publication.Event{Position: uint64(len(w.events)), Time: w.now}, position: w.trimmed.Position,
	}
	if !f.pattern.Plain() {
		f.engine = correlate.New(f.pattern, nil)
	}
	if w.trimmed.Position > 0 && slices.ContainsFunc(f.pattern.Filters, func(term *language.Filter) bool {
		start := f.bound(term.Start, from)
		return start.Kind != subscription.Earliest && f.started(start, w.trimmed)
	}) {
		f.owe(w.trimmed.Time+1, notification.Notification{Kind: notification.Gap})
	}
	f.endAt(0)
	for _, event := range w.events[f.position:] {
		f.see(event)
	}
	f.advance(w.now)
	f.endAt(w.now)
	return f
}

// bound returns the one that applies to a filter, as a time if it is relative.
func (f *feed) bound(own language.Bound, b subscription.Bound) subscription.Bound {
	switch own.Kind {
	case language.BoundUnset:
	case language.BoundEarliest:
		b.Kind = subscription.Earliest
	case language.BoundInstant:
		b = subscription.Bound{Kind: subscription.AtTime, Value: own.Nanos}
	case language.BoundRelative:
		b = subscription.Bound{Kind: subscription.Relative, Value: own.Nanos}
	}
	if b.Kind == subscription.Relative {
		return subscription.Bound{Kind: subscription.AtTime, Value: f.created.Time + b.Value}
	}
	return b
}

func (f *feed) started(from subscription.Bound, e publication.Event) bool {
	switch from.Kind {
	case subscription.Earliest:
		return true
	case subscription.AtTime:
		return e.Time >= from.Value
	case subscription.AtPosition:
		return e.Position >= uint64(from.Value)
	default:
		return e.Position > f.created.Position
	}
}

// last returns the end of a filter's range. One of the two is 0.
func (f *feed) last(term *language.Filter) (position uint64, logTime int64) {
	switch until := f.bound(term.End, f.until); until.Kind {
	case subscription.Now:
		return 0, f.created.Time
	case subscription.AtTime:
		return 0, until.Value
	case subscription.AtPosition:
		return uint64(until.Value), 0
	default:
		return 0, math.MaxInt64
	}
}

// over returns the log time after which no range has anything left, as far as
// the feed has come.
func (f *feed) over() (logTime int64) {
	for _, term := range f.pattern.Filters {
		position, until := f.last(term)
		if position > f.position {
			until = math.MaxInt64
		}
		logTime = max(logTime, until)
	}
	return logTime
}

func (f *feed) terms(e publication.Event) (terms []int) {
	scope := subscription.Filter{Text: f.filter.Scope, Level: f.filter.ScopeLevel}
	if f.filter.Guard != "" && !guard(e) || scope.Text != "" && !parse(scope).Selects(e.Data) {
		return nil
	}
	for i, term := range f.pattern.Filters {
		position, until := f.last(term)
		if term.Matches(e.Data) && f.started(f.bound(term.Start, f.from), e) && (e.Position <= position || e.Time <= until) {
			terms = append(terms, i)
		}
	}
	return terms
}

func (f *feed) owe(since int64, n notification.Notification) {
	if n.Seq = uint64(len(f.owed)) + 1; n.Version == 0 {
		n.Version = f.version
	}
	if f.endedAt != 0 {
		since = math.MaxInt64 // retention spares the end notice, and so what follows it
	}
	f.owed = append(f.owed, &due{Notification: n, since: since})
}

func (f *feed) oweAll(outputs []correlate.Output) {
	for _, out := range outputs {
		n := notification.Notification{
			Kind: notification.Match, Position: f.position, Time: out.Time, MatchTime: out.MatchTime,
			Events: out.Events, Variables: out.Variables, Values: out.Values,
		}
		if out.Gap != "" {
			n.Kind, n.Late, n.Unreadable, n.Future = notification.Gap, out.Late, out.Unreadable, out.Future
		}
		f.owe(out.Time, n)
	}
}

func (f *feed) advance(now int64) {
	if f.endAt(now - 1); f.engine != nil {
		f.oweAll(f.engine.Advance(now, nil))
	}
}

// endAt ends the feed if nothing after a log time can be in range.
func (f *feed) endAt(logTime int64) {
	if over := f.over(); over <= logTime {
		f.end(max(1, over))
	}
}

func (f *feed) end(logTime int64) {
	if f.endedAt != 0 {
		return
	}
	if f.engine != nil {
		f.oweAll(f.engine.Finish(logTime, nil))
	}
	f.engine, f.endedAt = nil, logTime
	f.owe(logTime, notification.Notification{Kind: notification.End})
}

func (f *feed) see(e publication.Event) {
	if f.advance(e.Time); f.endedAt != 0 {
		return
	}
	f.position = e.Position
	switch terms := f.terms(e); {
	case len(terms) == 0:
	case f.engine == nil:
		f.owe(e.Time, notification.Notification{
			Kind: notification.Match, Position: e.Position, Time: e.Time, Events: []publication.Event{e},
		})
	default:
		var input correlate.Input
		input.Reset(e)
		f.oweAll(f.engine.Offer(&input, terms, nil))
	}
	if f.over() < e.Time {
		f.end(e.Time)
	}
}

func (f *feed) change(filter subscription.Filter, fresh bool, now int64) {
	if f.version++; filter == f.filter || f.endedAt != 0 {
		return
	}
	f.filter, f.pattern = filter, parse(filter)
	if f.engine == nil || fresh {
		f.engine = correlate.New(f.pattern, nil)
	} else {
		var fired []correlate.Output
		f.engine, fired = f.engine.Change(f.pattern, now, f.terms, nil)
		f.oweAll(fired)
	}
	if f.pattern.Plain() {
		f.engine = nil
	}
	if f.over() <= now {
		f.end(now)
	}
}

func (f *feed) trim(last publication.Event) {
	if f.engine != nil {
		f.engine.Trim(last.Position)
	}
	for _, d := range f.owed[f.acked:] {
		// The notice that a range starts too early goes with the next trim.
		if d.since <= last.Time {
			d.excused, d.withheld = true, true
		}
	}
}

// receive checks the notification that follows a seq, and returns its own. A
// gap must go on for as long as notifications are withheld, up to limit.
func (f *feed) receive(n *notification.Notification, after, limit uint64) uint64 {
	first := n.Seq
	if n.Kind == notification.Gap {
		first = n.FirstSeq
	}
	if first != after+1 || n.Seq < first || n.Seq > min(limit, uint64(len(f.owed))) {
		failf("out of order: %s follows seq %d, and %d are owed", describe(n), after, min(limit, uint64(len(f.owed))))
	}
	d := f.owed[after]
	if n.Kind == notification.Gap && (d.withheld || d.Kind != notification.Gap) {
		f.receiveGap(n, limit)
		return n.Seq
	}
	if d.withheld {
		failf("duplicate: %s is handed out, and should be withheld", describe(n))
	}
	if describe(n) != describe(&d.Notification) {
		failf("wrong notification:\n got %s\nwant %s", describe(n), describe(&d.Notification))
	}
	shown := fmt.Sprint(n.Position, n.Time, n.Reason, n.FirstPosition, n.LastPosition)
	if d.shown != "" && d.shown != shown {
		failf("%s was %s and is now %s", describe(n), d.shown, shown)
	}
	d.shown = shown
	return n.Seq
}

func (f *feed) receiveGap(n *notification.Notification, limit uint64) {
	for _, d := range f.owed[n.FirstSeq-1 : n.Seq] {
		if !d.excused {
			failf("loss: %s stands for %s", describe(n), describe(&d.Notification))
		}
		if d.Kind == notification.Match && (d.Position < n.FirstPosition || d.Position > n.LastPosition) {
			failf("%s names positions %d to %d, and stands for %s", describe(n), n.FirstPosition, n.LastPosition, describe(&d.Notification))
		}
	}
	if n.Seq < min(limit, uint64(len(f.owed))) && f.owed[n.Seq].withheld && f.owed[n.Seq].excused {
		failf("%s leaves a second gap to follow", describe(n))
	}
}

// describe prints what the model knows of a notification.
func describe(n *notification.Notification) string {
	text := fmt.Sprintf("%s seq %d version %d redrive of %d", n.Kind, n.Seq, n.Version, n.RedriveOf)
	if n.Kind == notification.Gap {
		return text + fmt.Sprint(" left out ", n.Late, n.Unreadable, n.Future)
	} else if n.Kind != notification.Match {
		return text
	}
	text += fmt.Sprintf(" at %d %s %s %s%s", n.Position, clock(n.Time), clock(n.MatchTime), n.Variables, n.Values)
	for _, e := range n.Events {
		text += fmt.Sprintf(" (%d %s %s)", e.Position, clock(e.Time), e.Data)
	}
	return text
}
