package session

import (
	"iter"

	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/publication"
)

// A Retained is the last message that was retained for a topic. It never changes, so it may be kept.
type Retained struct {
	Topic string
	Event publication.Event
	// Owner is the token against whose limit it counts.
	Owner string
}

// RetainedTopic reports whether a publication is a message with the retain flag, and
// whether it clears its topic, which one with no payload does.
func RetainedTopic(e publication.Event) (topic string, clears, retains bool) {
	if !message.Retains(e.Origin) {
		return "", false, false
	}
	m, ok := message.FromEvent(e)
	return m.Topic, len(m.Payload) == 0, ok
}

// Bytes is what it counts against the limits. A nil one counts nothing.
func (r *Retained) Bytes() int {
	if r == nil {
		return 0
	}
	return retainedBytes + 3*len(r.Topic) + len(r.Owner) + len(r.Event.Data) + len(r.Event.Origin)
}

// Retained returns a topic's message, or nil.
func (l *Ledger) Retained(topic string) *Retained {
	r, _ := l.retained.Get(topic)
	return r
}

// RetainedMatching yields the messages that a valid topic filter matches, in the order of their topics.
// It starts after a topic, or at the first for "", so that a long walk can be done in parts.
func (l *Ledger) RetainedMatching(filter, after string) iter.Seq2[string, *Retained] {
	return l.retained.Names(filter, after)
}

// CheckRetain refuses a message for which there would be no room, once so many more bytes have been retained.
func (l *Ledger) CheckRetain(r *Retained, aheadBytes int) error {
	return l.checkRetain(r, MaxRetainedBytes, aheadBytes)
}

func (l *Ledger) checkRetain(r *Retained, limit, aheadBytes int) error {
	old := l.Retained(r.Topic)
	more, moreOwned := r.Bytes()-old.Bytes(), r.Bytes()
	if old != nil && old.Owner == r.Owner {
		moreOwned = more
	}
	if more > 0 {
		more += aheadBytes
	}
	if moreOwned > 0 {
		moreOwned += aheadBytes
	}
	return l.retainedUsed.check(r.Owner, more, moreOwned, limit, "retained messages")
}

// Retain keeps a copy of a message in the place of its topic's last. It has twice the room
// that CheckRetain gives, for what was on its way at the time of the check. Beyond that the
// message is counted, and the topic is left with none, as the last one is no longer true.
func (l *Ledger) Retain(r Retained) {
	fits := l.checkRetain(&r, 2*MaxRetainedBytes, 0) == nil
	if l.ClearRetained(r.Topic); !fits {
		l.notRetained++
		return
	}
	r.Event = r.Event.Clone()
	l.retained.Set(r.Topic, &r)
	l.retainedUsed.add(r.Owner, r.Bytes())
}

// ClearRetained removes a topic's message, if it has one.
func (l *Ledger) ClearRetained(topic string) {
	if old := l.Retained(topic); old != nil {
		l.retained.Delete(topic)
		l.retainedUsed.add(old.Owner, -old.Bytes())
	}
}
