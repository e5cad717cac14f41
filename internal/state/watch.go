package state

import (
	"encoding/base64"
	"strconv"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// A Watch is a feed that lives on one node and is not in the journal.
type Watch struct {
	sub *sub
	// cursor is where its reader stands.
	cursor Cursor
	// replaying is where a resumed composite watch stood: it is computed again
	// from its start, and what was delivered before is dropped.
	replaying Cursor
	// A caught-up notice is due after the seq caughtUpAfter, if caughtUpAt is set.
	caughtUpAfter uint64
	caughtUpAt    point
	started       uint64
	woken         bool
}

// A Cursor is all that is needed to go on with a watch, on any node.
type Cursor struct {
	id          uint64
	created     point
	from, until subscription.Bound
	// earliest is the trimmed position when the watch last started.
	earliest uint64

	seq uint64
	// at is the place of the last notification, and ordinal the number
	// delivered from there.
	at      point
	ordinal uint64
	ended   bool
}

const cursorFormat = 1

func (c *Cursor) String() string {
	w := make(codec.Writer, 0, 64)
	w.Uint(cursorFormat)
	w.Uint(c.id)
	c.created.write(&w)
	c.from.Write(&w)
	c.until.Write(&w)
	w.Uint(c.earliest)
	w.Uint(c.seq)
	c.at.write(&w)
	w.Uint(c.ordinal)
	w.Bool(c.ended)
	return base64.RawURLEncoding.EncodeToString(w)
}

// ParseCursor reads the cursor of a notification.
func ParseCursor(text string) (Cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	r := codec.NewReader(data)
	format := r.Uint()
	c := Cursor{
		id: r.Uint(), created: readPoint(r), from: subscription.ReadBound(r), until: subscription.ReadBound(r),
		earliest: r.Uint(), seq: r.Uint(), at: readPoint(r), ordinal: r.Uint(), ended: r.Bool(),
	}
	if err != nil || r.Close() != nil || format != cursorFormat ||
		c.created.time <= 0 || c.at.time < 0 || c.from.Value < 0 || c.until.Value < 0 || c.seq > 1<<62 {
		return c, problem.New(problem.InvalidRequest, "that is not a cursor; give the \"cursor\" of a notification unchanged")
	}
	return c, nil
}

// NewCursor returns the start of a new watch. id tells it from others.
func (s *State) NewCursor(id uint64, from, until subscription.Bound) Cursor {
	return Cursor{
		id: id, created: s.here(), from: s.resolve(from), until: s.resolveUntil(until), earliest: s.trimmed.position,
	}
}

// Watches take their numbers from the top, clear of subscriptions'.
const watchNumbers = 1 << 63

// OpenWatch starts a watch at a cursor.
func (s *State) OpenWatch(filter subscription.Filter, pattern *language.Pattern, c Cursor) (*Watch, error) {
	if max(c.created.position, c.at.position, c.earliest) > s.head.position || c.created.time > s.now {
		return nil, problem.New(problem.InvalidRequest, "the cursor is from another broker, or from after this one's backup")
	}
	w := &Watch{cursor: c}
	w.sub = &sub{
		name: "watch", watch: w, created: c.created, from: c.from, until: c.until,
		version: 1, spec: subscription.Spec{Filter: filter}, seq: c.seq, acked: c.seq, ended: c.ended,
	}
	s.place(w.sub)
	w.sub.number = watchNumbers + uint64(w.sub.slot)
	s.stats.Watches++
	if c.ended {
		return w, nil
	}

	var floor point
	if c.seq > 0 || c.at.time != 0 {
		floor = w.resume(pattern)
	}
	s.start(w.sub, pattern, floor, c.earliest)
	w.cursor.earliest = s.trimmed.position
	if w.sub.lag != nil {
		w.started = w.sub.lag.position
	}
	s.addMark(w.sub, mark{kind: markCaughtUp})
	return w, nil
}

// resume returns the point before which nothing bears on what is still to come.
func (w *Watch) resume(pattern *language.Pattern) point {
	c := w.cursor
	if pattern.Plain() {
		return point{position: c.at.position + 1}
	}
	w.replaying = c
	floor := point{position: c.earliest + 1}
	if pattern.Within > 0 && pattern.By == nil && !pattern.Once && pattern.Quiet == 0 {
		floor.time = later(c.at.time, -int64(pattern.Within)-1)
	}
	return floor
}

// deliveredBefore reports whether a resumed watch's reader already has n.
func (w *Watch) deliveredBefore(n *notification.Notification) bool {
	r := &w.replaying
	switch {
	case r.at.time == 0 || n.Kind == notification.End || n.Reason == reasonBeforeRetained:
		return false
	case n.Time != r.at.time:
		return n.Time < r.at.time
	case n.Position != r.at.position:
		return n.Position < r.at.position
	case r.ordinal > 0:
		r.ordinal--
		return true
	}
	return false
}

func (s *State) caughtUp(sub *sub, at point) {
	p := sub.program
	if endsHere := p != nil && p.end.position <= at.position && p.end.time <= at.time; !endsHere {
		sub.watch.caughtUpAfter, sub.watch.caughtUpAt = sub.seq, at
		s.wakeWatch(sub.watch)
	}
}

func (s *State) wakeWatch(w *Watch) {
	if !w.woken {
		w.woken = true
		s.wakeups.Watches = append(s.wakeups.Watches, w)
	}
}

// ReadWatch takes a watch's next notifications, which are incomplete in the
// way of an Offer's. Wakeups.Watches says when there are more.
func (s *State) ReadWatch(w *Watch, limit, maxBytes int) []notification.Notification {
	sub := w.sub
	w.woken = false
	var batch []notification.Notification
	var spare []publication.Event
	id := "watch-" + strconv.FormatUint(w.cursor.id, 36)
	for len(batch) < limit && maxBytes > 0 {
		n := notification.Notification{Subscription: sub.name}
		if at := w.caughtUpAt; at.time != 0 && sub.acked >= w.caughtUpAfter {
			n.Kind, n.Position, n.Time = notification.CaughtUp, at.position, at.time
			w.caughtUpAt = point{}
		} else if s.deliverable(sub, sub.acked) {
			maxBytes -= sub.describe(&n, sub.acked, &spare)
			if sub.trouble != nil && sub.trouble.hole.through != 0 {
				// The gap is for all that is trimmed, so resuming must not give another.
				n.Position, n.Time = s.trimmed.position, s.trimmed.time
			}
			s.acknowledge(sub, n.Seq)
		} else {
			break
		}
		w.cursor.pass(&n)
		n.SubscriptionID, n.Cursor = id, w.cursor.String()
		batch = append(batch, n)
	}
	s.askForScan(sub)
	return batch
}

func (c *Cursor) pass(n *notification.Notification) {
	c.seq, c.ended = max(c.seq, n.Seq), n.Kind == notification.End
	if at := (point{max(c.at.position, n.Position), max(c.at.time, n.Time)}); at != c.at {
		c.at, c.ordinal = at, 0
	}
	if n.Seq != 0 && n.Reason != reasonBeforeRetained {
		c.ordinal++
	}
}

// Ended reports whether the reader has had the end notice.
func (w *Watch) Ended() bool { return w.cursor.ended }

// Progress returns how many publications of history a watch has passed, and
// how many there are.
func (s *State) Progress(w *Watch) (done, total uint64) {
	if w.sub.lag == nil {
		return 0, 0
	}
	return w.sub.lag.position - w.started, s.head.position - w.started
}

// CloseWatch ends a watch.
func (s *State) CloseWatch(w *Watch) {
	if !w.sub.deleted {
		s.discard(w.sub)
		s.stats.Watches--
	}
}
