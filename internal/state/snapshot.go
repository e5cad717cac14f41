package state

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
)

// From level.Isolation on, a snapshot is frames, so that it can be read a little
// at a time. Each publication is in it once, ahead of all that refer to it:
//
//	snapshot = head… resource… attempts… replay… [links] session… { body… subscription… } end
//	frame    = kind length content
//
// At level.First it is the same contents with no frames: the head, the resources
// within it, and the subscriptions with their publications in place.
type frameKind uint64

const (
	headFrame frameKind = iota + 1
	resourceFrame
	bodyFrame
	subFrame
	endFrame
	// These came with level.Rules.
	attemptsFrame
	replayFrame
	linksFrame
	sessionFrame
)

const flushBytes = 256 << 10

// A snapshot is the state as it was at one entry, written out a piece at a time
// while later entries are applied. A subscription that is about to change
// before its turn is written first.
type snapshot struct {
	encoder  subWriter
	next     Piece
	nextSlot int
	scratch  codec.Writer
}

// A Piece is a part of a snapshot. It refers only to what never changes, so it
// is written without the lock, and publications are not copied until then.
type Piece struct {
	framed, last bool
	head         *head
	events       []publication.Event
	subs         codec.Writer
	err          error
}

// A head is all of a snapshot but its subscriptions.
type head struct {
	counters, claims codec.Writer
	requests         func(w *codec.Writer, flush func())
	resources        []*entry.Resource
	attempts         []attempt.Saved
	replays          []Replay
	links            links
	sessions         session.Snapshot
}

// BeginSnapshot starts a snapshot, and abandons any other. No Step may be out.
func (s *State) BeginSnapshot() {
	if s.steps > 0 {
		s.fail(errors.New("a snapshot began while feeds were lent"))
	}
	h := &head{requests: s.requests.Snapshot(s.level), links: s.links, sessions: s.sessions.Snapshot()}
	s.snapshot = &snapshot{encoder: subWriter{Encoder: feed.Encoder{Level: s.level}}, next: Piece{head: h}}
	s.snapshotEpoch++
	w := &h.counters
	if s.level >= level.Isolation {
		s.snapshot.encoder.Refs = &bodies.References{}
		w.Uint(uint64(s.level))
		w.Uint(s.raisedAt)
	}
	w.Int(s.now)
	s.head.Write(w)
	s.trimmed.Write(w)
	w.Uint(s.lastNumber)
	codec.WriteList(w, slices.Sorted(maps.Keys(s.writers)), func(writer uint64, w *codec.Writer) {
		w.Uint(writer)
		w.Uint(s.writers[writer])
	})
	h.resources, h.attempts, h.replays = s.resources.sorted(), s.attemptLog.Snapshot(), s.replays.all()
	var standing []*claim
	s.leases.tree.Scan(func(a appointment[*claim]) bool {
		standing = append(standing, a.value)
		return true
	})
	codec.WriteList(&h.claims, append(standing, s.lapsed.claims...), s.writeClaim)
}

// ContinueSnapshot returns the next piece, for which about sizeBytes have been encoded.
func (s *State) ContinueSnapshot(sizeBytes int) (piece Piece, done bool) {
	sn := s.snapshot
	sn.next.subs = slices.Grow(sn.next.subs, min(sizeBytes, len(s.slots)*256)*9/8)
	for ; sn.nextSlot < len(s.slots) && len(sn.next.subs) < sizeBytes; sn.nextSlot++ {
		if sub := s.slots[sn.nextSlot]; sub != nil {
			s.snapshotBeforeWrite(sub)
		}
	}
	piece, sn.next = sn.next, Piece{}
	piece.framed, piece.events, piece.err = sn.encoder.Refs != nil, sn.encoder.Refs.TakeNew(), sn.encoder.Err
	if piece.last = sn.nextSlot == len(s.slots); piece.last {
		s.snapshot = nil
	}
	return piece, piece.last
}

// AbandonSnapshot stops a snapshot that will not be continued.
func (s *State) AbandonSnapshot() { s.snapshot = nil }

// snapshotBeforeWrite must precede every change to a subscription.
func (s *State) snapshotBeforeWrite(sub *sub) {
	if s.snapshot != nil && sub.snapshotEpoch != s.snapshotEpoch && sub.watch == nil {
		sub.snapshotEpoch = s.snapshotEpoch
		s.snapshot.add(sub)
	}
}

func (sn *snapshot) add(sub *sub) {
	if sn.encoder.Refs == nil {
		sn.encoder.write(sub, &sn.next.subs)
		return
	}
	sn.scratch = sn.scratch[:0]
	sn.encoder.write(sub, &sn.scratch)
	writeFrame(&sn.next.subs, subFrame, sn.scratch)
}

func writeFrame(w *codec.Writer, kind frameKind, content []byte) {
	w.Uint(uint64(kind))
	w.Bytes(content)
}

// WriteTo writes the piece. A snapshot is its pieces in order.
func (p Piece) WriteTo(to io.Writer) (written int64, err error) {
	out := &pieceWriter{to: to, framed: p.framed, err: p.err}
	if h := p.head; h != nil {
		out.item = append(out.item, h.counters...)
		h.requests(&out.item, func() {
			if len(out.item) >= flushBytes {
				out.end(headFrame)
			}
		})
		if p.framed {
			out.item = append(out.item, h.claims...)
		} else {
			out.item.Count(len(h.resources))
		}
		out.end(headFrame)
		for _, resource := range h.resources {
			resource.Write(&out.item)
			out.end(resourceFrame)
		}
		for _, attempts := range h.attempts {
			attempts.Write(&out.item)
			out.end(attemptsFrame)
		}
		for i := range h.replays {
			h.replays[i].write(&out.item)
			out.end(replayFrame)
		}
		if h.links.stored() {
			h.links.write(&out.item)
			out.end(linksFrame)
		}
		h.sessions.Write(&out.item, func() { out.end(sessionFrame) })
		if !p.framed {
			out.ready = append(out.ready, h.claims...)
		}
	}
	for i := range p.events {
		bodies.WriteBody(&p.events[i], &out.item)
		out.end(bodyFrame)
	}
	out.flush()
	if out.ready = p.subs; p.last && p.framed {
		out.end(endFrame)
	}
	out.flush()
	return out.written, out.err
}

// A pieceWriter frames items, and passes them on in bounded amounts.
type pieceWriter struct {
	to          io.Writer
	framed      bool
	item, ready codec.Writer
	written     int64
	err         error
}

func (w *pieceWriter) end(kind frameKind) {
	if w.framed {
		writeFrame(&w.ready, kind, w.item)
	} else {
		w.ready = append(w.ready, w.item...)
	}
	if w.item = w.item[:0]; len(w.ready) >= flushBytes {
		w.flush()
	}
}

func (w *pieceWriter) flush() {
	if w.err == nil && len(w.ready) > 0 {
		var n int
		n, w.err = w.to.Write(w.ready)
		w.written += int64(n)
	}
	w.ready = w.ready[:0]
}
