package federation

import (
	"errors"
	"slices"

	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/origin"
)

// A sender is the half of a Session that reads history for the peer.
type sender struct {
	// resume is a request that Step has yet to take up.
	resume *Resume
	round  uint64
	// next is the batch being chosen, whose Through is how far history has been read. Between
	// Steps it has nothing in it. sent is the Through of the one before.
	next Batch
	sent Cursor
	// sentBytes and ackedBytes are those of the round.
	sentBytes, ackedBytes uint64
	acked                 Ack

	matcher      interest.Matcher
	matcherIsOld bool

	nextEmpty, nextProgress int64
}

func (s *Session) receiveResume(m *Resume) error {
	if !s.direction.Sends() || !s.peer.Admitted || m.Round <= s.out.round {
		return errors.New("a request for publications is out of place")
	}
	s.out.resume, s.out.round, s.out.sentBytes, s.out.ackedBytes = m, m.Round, 0, 0
	return nil
}

func (o *sender) receiveAck(m *Ack) error {
	if m.Round == 0 || m.Round != o.round || m.Bytes > o.sentBytes {
		return errors.New("an acknowledgement is for what was not sent")
	}
	o.ackedBytes, o.acked = m.Bytes, *m
	return nil
}

// locate turns a peer's cursor into one of the present incarnation.
func (l *Ledger) locate(k *Link, c Cursor) Cursor {
	switch i := slices.IndexFunc(l.epochs, func(e epoch) bool { return e.incarnation == c.Incarnation }); {
	case i < 0:
		// It has had nothing yet, or had it from an incarnation that a restore undid. It drops any repeats.
		c = Cursor{Position: k.Start}
	case i+1 < len(l.epochs):
		parted := l.epochs[i+1]
		c.Position, c.Losses = min(c.Position, parted.position), min(c.Losses, parted.losses)
	}
	return Cursor{l.Incarnation(), max(c.Position, k.Start), max(c.Losses, k.startLosses)}
}

// send chooses at most one batch, so that a long backlog holds up nothing else.
func (s *Session) send(v *View, k *Link, now int64, out *Output) {
	o := &s.out
	if o.resume != nil {
		o.sent, o.nextEmpty = o.resume.Cursor, now
		o.next = Batch{Serial: s.peer.Serial, Everything: s.peer.Everything, Through: v.Ledger.locate(k, o.sent)}
		if o.resume = nil; o.next.Through.Position > v.Head || o.next.Through.Losses > v.Ledger.lossCount {
			s.end(Refused, "one end has had more than the other's journal holds; was a folder copied back, and not restored from a backup?", false)
			return
		}
	}
	if o.round == 0 || o.sentBytes-o.ackedBytes >= windowBytes {
		return
	}
	b := &o.next
	if b.Serial != s.peer.Serial {
		// What was passed over goes out under the interest that passed it over.
		if b.Through != o.sent {
			o.flush(now, out)
			out.wakeBy(now)
			return
		}
		b.Serial, b.Everything = s.peer.Serial, s.peer.Everything
	}
	before := b.Through
	s.choose(v, k, s.addLosses(v, k))
	switch {
	case len(b.Publications)+len(b.Losses) > 0 || b.Through != o.sent && now >= o.nextEmpty:
		o.flush(now, out)
	case b.Through != o.sent:
		out.wakeBy(o.nextEmpty)
	}
	if more := b.Through.Position < v.Head || b.Through.Losses < v.Ledger.lossCount; more && b.Through != before {
		out.wakeBy(now)
	} else if more {
		out.wakeBy(now + emptyEvery)
	}
}

func (o *sender) flush(now int64, out *Output) {
	b := o.next
	b.Round = o.round
	out.Send = append(out.Send, &b)
	o.sentBytes += uint64(b.size())
	o.sent, o.nextEmpty, o.next.Losses, o.next.Publications = b.Through, now+emptyEvery, nil, nil
}

// addLoss reports whether the batch had room.
func (b *Batch) addLoss(loss Loss) bool {
	if slices.Contains(b.Losses, loss) {
		return true
	}
	if len(b.Losses) == maxBatchLosses {
		return false
	}
	b.Losses = append(b.Losses, loss)
	return true
}

// addLosses begins a batch with the losses that are due, and returns the position at which it must end.
func (s *Session) addLosses(v *View, k *Link) (end uint64) {
	l, b := &v.Ledger, &s.out.next
	if b.Through.Position < v.Trimmed {
		b.addLoss(Loss{l.site.Name, Trimmed})
		b.Through.Position = v.Trimmed
	}
	forgotten := l.lossCount - uint64(len(l.losses))
	if b.Through.Losses < forgotten {
		b.addLoss(Loss{l.site.Name, Overflowed})
		b.Through.Losses = forgotten
	}
	for _, loss := range l.losses[b.Through.Losses-forgotten:] {
		if loss.position > b.Through.Position {
			return loss.position
		}
		if loss.link != k.ID && !hasAdmitted(s.peer.sites, loss.Site) && !b.addLoss(loss.Loss) {
			return b.Through.Position
		}
		b.Through.Losses++
	}
	return v.Head
}

// choose adds to the batch what the peer wants of one read of history.
func (s *Session) choose(v *View, k *Link, end uint64) {
	b := &s.out.next
	if b.Through.Position >= end {
		return
	}
	if !b.Everything && s.filters.always == nil && s.peer.interest.Len() == 0 {
		b.Through.Position = end // a peer that only publishes costs no reading
		return
	}
	if s.out.matcherIsOld && !b.Everything {
		s.out.matcher.Use(s.peer.keptInterest(&v.Ledger, k))
		s.out.matcherIsOld = false
	}
	var source origin.Source
	bytes := 0
	for _, event := range v.Read(b.Through.Position) {
		if event.Position != b.Through.Position+1 || event.Position > end || bytes >= batchBytes || len(b.Publications) == batchPublications {
			return
		}
		var link uint64
		source, link = origin.SourceOf(event.Origin, source)
		switch {
		case link == k.ID || !s.wants(event.Data):
		case link == 0 || hasAdmitted(s.told.sites, source.Site):
			b.Publications = append(b.Publications, s.export(&v.Ledger, event, source))
			bytes += b.Publications[len(b.Publications)-1].size()
		case hasAdmitted(s.peer.sites, source.Site):
			// It came by an earlier path from what is now the peer's side.
		case !b.addLoss(Loss{source.Site, NewPath}): // its site has left, so this link may not name it
			return
		}
		b.Through.Position++
	}
}

func (s *Session) noteProgress(k *Link, now int64, out *Output) {
	read, sent, ok := s.Progress()
	switch {
	case !ok || read == k.Read && sent == k.Sent:
	case now < s.out.nextProgress:
		out.wakeBy(s.out.nextProgress)
	default:
		out.Propose, s.out.nextProgress = append(out.Propose, &Progress{s.fence, read, sent}), now+progressEvery
	}
}
