package state

import (
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
)

// A Snapshot is the state as it was at one entry, written out a piece at a time
// while later entries are applied. A subscription that is about to change
// before its turn is written first.
type Snapshot struct {
	unread   codec.Writer
	nextSlot int
}

// BeginSnapshot starts a snapshot, and abandons any other.
func (s *State) BeginSnapshot() {
	s.snapshot = &Snapshot{}
	s.snapshotEpoch++
	w := &s.snapshot.unread
	w.Int(s.now)
	s.head.write(w)
	s.trimmed.write(w)
	w.Uint(s.lastNumber)
	codec.WriteList(w, slices.Sorted(maps.Keys(s.writers)), func(writer uint64, w *codec.Writer) {
		w.Uint(writer)
		w.Uint(s.writers[writer])
	})
	s.requests.Snapshot(level.First)(w, func() {})
	codec.WriteList(w, slices.Sorted(maps.Keys(s.resources)), func(key string, w *codec.Writer) {
		s.resources[key].Write(w)
	})

	var standing []*claim
	s.leases.tree.Scan(func(a appointment[*claim]) bool {
		standing = append(standing, a.value)
		return true
	})
	codec.WriteList(w, append(standing, s.lapsed.claims...), s.writeClaim)
}

// ContinueSnapshot returns the next piece, of about the given size. The pieces
// are to be joined, and passed to Restore.
func (s *State) ContinueSnapshot(sizeBytes int) (piece []byte, done bool) {
	snapshot := s.snapshot
	snapshot.unread = slices.Grow(snapshot.unread, min(sizeBytes, len(s.slots)*256)*9/8)
	for ; snapshot.nextSlot < len(s.slots) && len(snapshot.unread) < sizeBytes; snapshot.nextSlot++ {
		if sub := s.slots[snapshot.nextSlot]; sub != nil {
			s.preserve(sub)
		}
	}
	piece, snapshot.unread = snapshot.unread, nil
	if done = snapshot.nextSlot == len(s.slots); done {
		s.snapshot = nil
	}
	return piece, done
}

// AbandonSnapshot stops a snapshot that will not be continued.
func (s *State) AbandonSnapshot() { s.snapshot = nil }

// preserve must precede every change to a subscription.
func (s *State) preserve(sub *sub) {
	if s.snapshot != nil && sub.snapshotEpoch != s.snapshotEpoch && sub.watch == nil {
		sub.snapshotEpoch = s.snapshotEpoch
		sub.write(&s.snapshot.unread)
	}
}

func (p point) write(w *codec.Writer) {
	w.Uint(p.position)
	w.Int(p.time)
}

func (s *State) writeClaim(c *claim, w *codec.Writer) {
	w.Int(c.receipt)
	w.Int(c.deadline)
	w.Text(c.inbox)
	w.Text(c.sender)
	w.Bool(c.lapsed)
	w.Bool(s.claims[c.receipt] == nil)
	codec.WriteList(w, c.runs, func(r run, w *codec.Writer) {
		r.Write(w)
		if r.sub.deleted {
			w.Text(r.sub.name) // an acknowledgement may still list it as failed
		} else {
			w.Text("")
		}
	})
}

func (sub *sub) write(w *codec.Writer) {
	w.Uint(sub.number)
	w.Text(sub.name)
	w.Text(sub.owner)
	sub.created.write(w)
	sub.from.Write(w)
	sub.until.Write(w)
	sub.spec.Write(w)
	w.Uint(uint64(sub.version))
	w.Uint(sub.changed)
	w.Uint(uint64(sub.epoch))
	w.Bool(sub.paused)
	w.Bool(sub.ended)
	w.Uint(sub.seq)
	w.Uint(sub.acked)
	codec.WriteList(w, sub.queue, item.write)
	if w.Bool(sub.trouble != nil); sub.trouble != nil {
		sub.trouble.write(w)
	}
	if w.Bool(sub.lag != nil); sub.lag != nil {
		sub.lag.write(w)
	}
	if w.Bool(sub.program != nil); sub.program != nil {
		sub.program.write(w)
	}
}

func (it item) write(w *codec.Writer) {
	if w.Bool(it.notice != nil); it.notice != nil {
		w.Int(it.notice.queued)
		it.notice.Write(w)
		return
	}
	w.Uint(it.position)
	w.Uint(uint64(it.version))
	w.Uint(uint64(it.size))
}

func (t *trouble) write(w *codec.Writer) {
	codec.WriteList(w, t.charges, func(c charge, w *codec.Writer) {
		w.Uint(c.through)
		w.Count(c.count)
	})
	w.Uint(t.batched)
	w.Uint(t.doubt)
	w.Text(t.lastError)
	w.Int(t.retryAt)
	w.Text(t.pauseReason)

	w.Uint(t.hole.through)
	w.Uint(t.hole.firstPosition)
	w.Uint(t.hole.lastPosition)
	w.Uint(uint64(t.hole.version))
	w.Int(t.hole.time)
	w.Bool(t.hole.trimmed)
	w.Bool(t.hole.skipped)

	w.Uint(t.lettersDropped)
	codec.WriteList(w, t.letters, (*notification.Notification).Write)
	if w.Bool(t.pending != nil); t.pending != nil {
		t.pending.spec.Write(w)
		w.Bool(t.pending.fresh)
		w.Int(t.pending.ticket)
		w.Int(t.pending.deadline)
	}
}

func (l *lag) write(w *codec.Writer) {
	w.Uint(l.position)
	w.Uint(uint64(l.version))
	l.filter.Write(w)
	codec.WriteList(w, l.marks, func(m mark, w *codec.Writer) {
		w.Uint(uint64(m.kind))
		m.at.write(w)
		w.Uint(uint64(m.version))
		m.filter.Write(w)
		w.Bool(m.fresh)
		codec.WriteList(w, m.letters, (*notification.Notification).Write)
		w.Uint(m.trimmed)
	})
}

// The rest of a program is compiled again from its filter.
func (p *program) write(w *codec.Writer) {
	w.Uint(p.stats.Late)
	w.Uint(p.stats.Unreadable)
	w.Uint(p.stats.Future)
	if w.Bool(p.engine != nil); p.engine != nil {
		w.Bytes(p.engine.AppendState(nil))
	}
}
