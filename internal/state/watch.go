package state

import (
	"encoding/base64"
	"strconv"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A Watch is a feed that lives on one node and is not in the journal.
type Watch struct {
	sub *sub
	// id is the subscription_id of its notifications.
	id string
	// cursor is where its reader stands.
	cursor Cursor
	// replaying is where a resumed composite watch stood: it is computed again
	// from its start, and what was delivered before is dropped.
	replaying Cursor
	// A caught-up notice is due after the seq caughtUpAfter, if caughtUpAt is set.
	caughtUpAfter    uint64
	caughtUpAt       feed.Point
	started          uint64
	woken, inHistory bool
	demand           demand
	// err is why its feed was stopped.
	err error
	// observe is nil unless its aggregate is traced.
	observe func(engine.Judgement)
}

// A Cursor is all that is needed to go on with a watch, on any node.
type Cursor struct {
	// Space tells the cursors of one space from another's. It is 0 in the default space.
	Space uint64
	// Lapsed says that links were not asked for the watch's filter while it was away. It is not in a cursor's text.
	Lapsed bool
	// Traced has a resumed aggregate computed over its whole range. Nor is that in the text.
	Traced bool

	id          uint64
	created     feed.Point
	from, until subscription.Bound
	// earliest is the trimmed position when the watch last started.
	earliest uint64

	seq uint64
	// at is the place of the last notification, and ordinal the number
	// delivered from there.
	at      feed.Point
	ordinal uint64
	ended   bool
	// level judges its filter, as subscription.Filter.Level does.
	level level.Level
}

// A cursor of the second format is one of the first, with its Space in front.
const cursorFormat, spaceCursorFormat = 1, 2

// writeStart writes the part of a cursor that is the same throughout a watch, and
// writePlace the rest. A cursor's text is both, in base64.
func (c *Cursor) writeStart(w *codec.Writer) {
	if c.Space == 0 {
		w.Uint(cursorFormat)
	} else {
		w.Uint(spaceCursorFormat)
		w.Uint(c.Space)
	}
	w.Uint(c.id)
	c.created.Write(w)
	c.from.Write(w)
	c.until.Write(w)
	w.Uint(c.earliest)
}

func (c *Cursor) writePlace(w *codec.Writer) {
	w.Uint(c.seq)
	c.at.Write(w)
	w.Uint(c.ordinal)
	if w.Bool(c.ended); c.level != 0 {
		w.Uint(uint64(c.level))
	}
}

// ParseCursor reads the cursor of a notification.
func ParseCursor(text string) (Cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	r := codec.NewReader(data)
	format, space := r.Uint(), uint64(0)
	if format == spaceCursorFormat {
		space = r.Uint()
	}
	c := Cursor{
		Space: space, id: r.Uint(), created: feed.ReadPoint(r), from: subscription.ReadBound(r), until: subscription.ReadBound(r),
		earliest: r.Uint(), seq: r.Uint(), at: feed.ReadPoint(r), ordinal: r.Uint(), ended: r.Bool(),
	}
	if r.More() {
		c.level = level.Read(r)
	}
	if err != nil || r.Close() != nil || format != cursorFormat && space == 0 ||
		c.created.Time <= 0 || c.at.Time < 0 || c.from.Value < 0 || c.until.Value < 0 || c.seq > 1<<62 {
		return c, problem.New(problem.InvalidRequest, "that is not a cursor; give the \"cursor\" of a notification unchanged")
	}
	return c, nil
}

// NewCursor returns the start of a new watch. id tells it from others.
func (s *State) NewCursor(id uint64, from, until subscription.Bound) Cursor {
	c := Cursor{id: id, created: s.here(), from: s.resolve(from), until: s.resolveUntil(until), earliest: s.trimmed.Position}
	if s.level > level.First {
		c.level = s.level
	}
	return c
}

// Level returns that of the watch's filter.
func (c *Cursor) Level() level.Level { return c.level }

// Watches take their numbers from the top, clear of subscriptions'.
const watchNumbers = 1 << 63

// OpenWatch starts a watch at a cursor.
func (s *State) OpenWatch(filter subscription.Filter, pattern *language.Pattern, c Cursor) (*Watch, error) {
	if max(c.created.Position, c.at.Position, c.earliest) > s.head.Position || c.created.Time > s.now {
		return nil, problem.New(problem.InvalidRequest, "the cursor is from another broker, or from after this one's backup")
	}
	filter.Level = c.level
	w := &Watch{id: "watch-" + strconv.FormatUint(c.id, 36), cursor: c, demand: demand{waiting: true}}
	w.sub = newSub(0, 1)
	w.sub.ended, w.sub.seq, w.sub.acked = c.ended, c.seq, c.seq
	p := profile{watch: w}
	p.setRange(feed.Range{Created: c.created, From: c.from, Until: c.until})
	w.sub.setSpec(watchName, &subscription.Spec{Filter: filter}, p, nil)
	s.place(w.sub)
	w.sub.number = watchNumbers + uint64(w.sub.slot)
	s.stats.Watches++
	if c.ended {
		return w, nil
	}

	var floor feed.Point
	if c.seq > 0 || c.at.Time != 0 {
		floor = w.resume(pattern)
	}
	s.start(w.sub, pattern, floor, c.earliest)
	// These gaps go ahead of the caught-up notice, whose cursor is past them.
	if s.repeatLosses(w); c.Lapsed {
		s.reportLapse(w)
	}
	w.cursor.earliest = s.trimmed.Position
	if w.sub.lag != nil {
		w.started, w.inHistory = w.sub.lag.position, w.sub.lag.position < s.head.Position
	}
	s.addMark(w.sub, feed.Mark{Kind: feed.MarkCaughtUp}, w.sub.settings())
	return w, nil
}

// resume returns the point before which nothing bears on what is still to come.
func (w *Watch) resume(pattern *language.Pattern) feed.Point {
	c := w.cursor
	if pattern.Plain() {
		return feed.Point{Position: c.at.Position + 1}
	}
	w.replaying = c
	floor := feed.Point{Position: c.earliest + 1}
	if pattern.Within > 0 && pattern.By == nil && !pattern.Once && pattern.Quiet == 0 && !c.Traced {
		floor.Time = feed.Later(c.at.Time, -int64(pattern.Within)-1)
	}
	return floor
}

// deliveredBefore reports whether a resumed watch's reader already has n.
func (w *Watch) deliveredBefore(n *notification.Notification) bool {
	r := &w.replaying
	switch {
	case r.at.Time == 0 || n.Kind == notification.End || !isRecomputed(n):
		return false
	case n.Time != r.at.Time:
		return n.Time < r.at.Time
	case n.Position != r.at.Position:
		return n.Position < r.at.Position
	case r.ordinal > 0:
		r.ordinal--
		return true
	}
	return false
}

// isRecomputed reports whether a resumed watch would come to n again by reading history.
func isRecomputed(n *notification.Notification) bool {
	return n.Reason != reasonBeforeRetained && n.Site == ""
}

func (s *State) caughtUp(w *Watch, at feed.Point) {
	w.caughtUpAfter, w.caughtUpAt, w.inHistory = w.sub.seq, at, false
	s.wakeWatch(w)
}

// failWatch stops a watch's feed. Its reader gets what is queued, and then the error.
func (s *State) failWatch(w *Watch, err error) {
	s.stopFeed(w.sub)
	w.sub.ended, w.err = true, err
	s.reschedule(w.sub)
	s.wakeWatch(w)
}

// Observe has every judgement of a watch's aggregate shown to a function, which may
// be called outside the lock. The watch must have just been opened, so that no lane has it.
func (w *Watch) Observe(observe func(engine.Judgement)) {
	if w.observe = observe; w.sub.feed != nil {
		w.sub.feed.Observe(observe)
	}
}

// Stats counts what a watch's pattern holds and has left out, until it ends.
func (w *Watch) Stats() engine.Stats {
	if w.sub.feed == nil {
		return engine.Stats{}
	}
	return w.sub.feed.stats
}

// Err returns why a watch has no more than is queued, or nil.
func (w *Watch) Err() error { return w.err }

func (s *State) wakeWatch(w *Watch) {
	if s.markWoken(&w.demand); !w.woken {
		w.woken = true
		s.wakeups.Watches = append(s.wakeups.Watches, w)
	}
}

func (c *Cursor) pass(n *notification.Notification) {
	c.seq, c.ended = max(c.seq, n.Seq), n.Kind == notification.End
	if c.moveTo(n.Position, n.Time); n.Seq != 0 && isRecomputed(n) {
		c.ordinal++
	}
}

// passPlain leaves the time alone, since a position is enough to resume a plain filter.
func (c *Cursor) passPlain(position uint64) {
	c.moveTo(position, 0)
	c.seq, c.ordinal = c.seq+1, c.ordinal+1
}

func (c *Cursor) moveTo(position uint64, logTime int64) {
	if at := (feed.Point{Position: max(c.at.Position, position), Time: max(c.at.Time, logTime)}); at != c.at {
		c.at, c.ordinal = at, 0
	}
}

// InHistory reports whether a watch that began in the past has yet to reach the present.
func (w *Watch) InHistory() bool { return w.inHistory && !w.sub.ended }

// Ended reports whether the reader has had the end notice.
func (w *Watch) Ended() bool { return w.cursor.ended }

// Progress returns how many publications of history a watch has passed, and
// how many there are.
func (s *State) Progress(w *Watch) (done, total uint64) {
	if w.sub.lag == nil {
		return 0, 0
	}
	return w.sub.lag.position - w.started, s.head.Position - w.started
}

// CloseWatch ends a watch.
func (s *State) CloseWatch(w *Watch) {
	if !w.sub.deleted {
		s.discard(w.sub)
		s.stats.Watches--
	}
}
