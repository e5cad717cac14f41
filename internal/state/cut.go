package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
)

// Retention waits for nobody. A feed that stays behind a trim is cut: it starts
// again at the trim, with nothing held, and one gap stands for all before there.
// That renumbers what was never handed out, so it takes an entry.

// maxCutBytes bounds the marks in one Cut. A feed with more than that alone
// restarts after them.
const maxCutBytes = 8 << 20

// PlanCut cuts the watches that are behind the trim, and returns the entry that
// cuts some such subscriptions, or nil.
func (s *State) PlanCut() *entry.Cut {
	e, size := &entry.Cut{AsOf: s.now, Trimmed: s.trimmed.Position}, 0
	for slot := 0; slot < len(s.slots) && s.belowTrim > len(e.Feeds) && size < maxCutBytes; slot++ {
		switch sub := s.slots[slot]; {
		case sub == nil || !s.behindTrim(sub):
		case sub.watch != nil:
			s.restartFeed(sub, max(sub.seq, sub.acked), s.trimmed.Position, sub.firstUndelivered(), sub.lag.settings, sub.lag.marks)
		case s.level >= level.Isolation:
			cut := s.describeCut(sub)
			e.Feeds, size = append(e.Feeds, cut), size+len(cut.Pending)+16
		}
	}
	if len(e.Feeds) == 0 {
		return nil
	}
	return e
}

func (s *State) describeCut(sub *sub) entry.CutFeed {
	cut := entry.CutFeed{Number: sub.number, Seq: sub.seq, Position: sub.firstUndelivered() - 1}
	// A feed that holds nothing from before a trim has no use for its mark.
	marks := slices.DeleteFunc(slices.Clone(sub.lag.marks), func(m feed.Mark) bool { return m.Kind == feed.MarkTrim })
	settings, marks := sub.passMarks(sub.lag.settings, marks, s.trimmed.Position)
	if sub.ended {
		marks = slices.Insert(marks, 0, feed.Mark{Kind: feed.MarkEnd, At: s.trimmed})
	}
	if len(marks) == 0 && settings == sub.settings() {
		return cut
	}
	w, encoder := codec.Writer{}, feed.Encoder{Level: s.level}
	encoder.Settings(settings, &w)
	if encoder.Marks(marks, &w); len(w) > maxCutBytes {
		w = codec.Writer{restartAtEntry}
	}
	cut.Pending = w
	return cut
}

// firstUndelivered returns where the gap of a lagging feed would start. It goes
// into the entry, since another node may have computed less.
func (sub *sub) firstUndelivered() uint64 {
	var h hole
	if sub.hole != nil {
		h = *sub.hole
	}
	for _, it := range sub.items {
		h.cover(it)
	}
	next := sub.lag.position + 1
	if sub.mayHold() {
		next-- // what the clock completes has the position of the last publication
	}
	h.cover(feed.Item{Position: max(1, next)})
	first := min(h.firstPosition, cmp.Or(sub.feed.stats.FirstUnreported, h.firstPosition))
	for _, m := range sub.lag.marks {
		for _, letter := range m.Letters {
			first = min(first, max(1, cmp.Or(letter.FirstPosition, letter.Position)))
		}
	}
	return first
}

// restartAtEntry, alone, is a CutFeed.Pending that stands for too many marks.
const restartAtEntry = 0

// passMarks returns the settings at a position, and the marks from there on.
func (sub *sub) passMarks(settings feed.Settings, marks []feed.Mark, position uint64) (feed.Settings, []feed.Mark) {
	var rest []feed.Mark
	for _, m := range marks {
		switch {
		case m.At.Position >= position:
			rest = append(rest, m)
		case m.Kind == feed.MarkCaughtUp || m.Kind == feed.MarkEnd: // its reader is still to be told
			m.At.Position = position
			rest = append(rest, m)
		case m.Kind == feed.MarkFilter && new(sub.covers()).EndsBefore(settings.Filter, &m):
			settings.Version = m.Version // the new filter must not bring it back to life
		default:
			settings.Apply(&m)
		}
	}
	return settings, rest
}

func (s *State) cut(e *entry.Cut) {
	if e.Trimmed != s.trimmed.Position {
		return
	}
	for _, c := range e.Feeds {
		if sub := s.byNumber.get(c.Number); sub != nil && !sub.markedSince(e.AsOf) {
			s.cutFeed(sub, c)
		}
	}
}

func (s *State) cutFeed(sub *sub, c entry.CutFeed) {
	s.snapshotBeforeWrite(sub)
	restart, settings := s.trimmed.Position, sub.settings()
	var marks []feed.Mark
	if len(c.Pending) == 1 {
		restart = s.head.Position
	} else if len(c.Pending) > 0 {
		r, decoder := codec.NewReader(c.Pending), feed.Decoder{Level: s.level}
		if settings, marks = decoder.Settings(r), decoder.Marks(r); r.Close() != nil {
			s.fail(fmt.Errorf("the cut of %q: %w", sub.name(), r.Err()))
			return
		}
	}
	sent := max(sub.handedOut.seq, sub.triedThrough())
	if sent > c.Seq {
		// Another node has delivered from further on, and that must not come again.
		if restart = max(restart, sub.handedOut.position); sent > sub.handedOut.seq {
			restart = max(restart, s.raisedAt)
		}
		marks = slices.DeleteFunc(marks, func(m feed.Mark) bool { return m.Kind == feed.MarkRedrive && m.At.Position <= restart })
	}
	limits := sub.ensureLimits()
	limits.cutAt, limits.markedAt = s.now, s.now
	s.restartFeed(sub, sent, restart, c.Position+1, settings, marks)
}

// restartFeed gives a subscription an empty feed at a position, and a gap that
// follows the seq sent and starts at the position firstLost.
func (s *State) restartFeed(sub *sub, sent, position, firstLost uint64, settings feed.Settings, marks []feed.Mark) {
	settings, marks = sub.passMarks(settings, marks, position)
	marks = slices.Insert(marks, 0, feed.Mark{Kind: feed.MarkRestart, At: feed.Point{Position: position, Time: s.trimmed.Time}})
	h := s.widenHole(sub, 0, s.trimmed.Time)
	h.through, h.firstPosition, h.lastPosition, h.version, h.trimmed = sent+1, firstLost, position, settings.Version, true
	s.dequeue(sub, len(sub.items))
	s.dropDispatch(sub)
	sub.seq = h.through

	if sub.lag == nil {
		s.fallBehind(sub, s.head.Position)
	}
	kept := sub.feed.takePlaces()
	s.stopFeed(sub)
	sub.active().feed, sub.ended = sub.newFeed(settings, position), false
	sub.feed.places, sub.feed.correlates = kept, true // until it is compiled, it may
	if w := sub.watch; w != nil && w.observe != nil {
		if err := sub.feed.Compile(&s.feeds, nil); err != nil {
			s.fail(err)
		}
		sub.feed.Observe(w.observe)
	}
	s.setLag(sub, &lag{position: position, settings: settings, marks: marks, overflowed: true})
	s.removePassedPlaces(sub)
	s.refresh(sub)
}
