package notification

import (
	"slices"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Brief is a notification in a quarter of the room, which tells in a pull of thousands.
// It has all of a plain match, and of any other what depends on the subscription.
type Brief struct {
	Subscription, Labels string
	ID                   SubscriptionID
	Seq, Position        uint64
	Version, Attempt     uint32
	// Event is the publication of a plain match, once that has been read.
	Event *publication.Event
	// Rest is set for any other notification. It is shared, and must not be changed.
	Rest *Notification
}

// Expand sets all of n but its SubscriptionID. A plain match gets room, which
// must have one element, as its events.
func (b *Brief) Expand(n *Notification, room []publication.Event) {
	switch {
	case b.Rest != nil:
		*n = *b.Rest
	case b.Event != nil:
		room[0], *n = *b.Event, Notification{Kind: Match, Time: b.Event.Time, Events: room}
	default:
		room[0], *n = publication.Event{Position: b.Position}, Notification{Kind: Match, Events: room}
	}
	n.Subscription, n.Labels, n.Seq, n.Position = b.Subscription, b.Labels, b.Seq, b.Position
	n.Version, n.Attempt = b.Version, int(b.Attempt)
}

// Size is that of the notification. A plain match must have its Event.
func (b *Brief) Size() int {
	if b.Rest != nil {
		return b.Rest.Size() + len(b.Subscription) + len(b.Labels)
	}
	return envelopeBytes + len(b.Subscription) + len(b.Labels) + eventSize(b.Event)
}

// Fetch starts to bring what a BriefEncoder will read into the processor's cache.
func (b *Brief) Fetch() {
	const usualBytes = 256
	if prefetch.Text(b.Subscription); b.Event != nil {
		prefetch.Slice(b.Event.Data, usualBytes)
	}
}

// A List is the notifications of one hand-out.
type List struct {
	// Space is for their ids. It is empty for default.
	Space  string
	Briefs []Brief

	expanded []Notification
	events   []publication.Event
}

// Notifications expands the briefs at the first call, and returns the same slice at any later one.
func (l *List) Notifications() []Notification {
	if len(l.expanded) > 0 || len(l.Briefs) == 0 {
		return l.expanded
	}
	count := len(l.Briefs)
	l.expanded, l.events = slices.Grow(l.expanded, count)[:count], slices.Grow(l.events, count)[:count]
	for i := range l.Briefs {
		b, n := &l.Briefs[i], &l.expanded[i]
		if b.Expand(n, l.events[i:i+1:i+1]); i > 0 && b.ID == l.Briefs[i-1].ID {
			n.SubscriptionID = l.expanded[i-1].SubscriptionID
		} else {
			n.SubscriptionID = b.ID.Text(l.Space)
		}
	}
	return l.expanded
}

// Reset empties the list, and keeps its memory.
func (l *List) Reset() {
	clear(l.Briefs)
	clear(l.expanded)
	clear(l.events)
	*l = List{Briefs: l.Briefs[:0], expanded: l.expanded[:0], events: l.events[:0]}
}

// A BriefEncoder is an Encoder for the briefs of one space.
type BriefEncoder struct {
	Space string
	whole Encoder
	// Subscriptions made in one request share the start of their ids, which is slow to format.
	times [1 << timeBits]formattedTime
}

const timeBits = 5

// A formattedTime is in base 36. Its length is 0 until it is used.
type formattedTime struct {
	created uint64
	length  uint8
	text    [15]byte
}

func (e *BriefEncoder) appendID(dst []byte, id SubscriptionID) []byte {
	t := &e.times[id.Created*0x9e3779b97f4a7c15>>(64-timeBits)]
	if t.created != id.Created || t.length == 0 {
		t.created, t.length = id.Created, uint8(len(appendBase36(t.text[:0], id.Created)))
	}
	return id.append(dst, e.Space, t.text[:t.length])
}

// Append is Encoder.Append. A plain match must have its Event.
func (e *BriefEncoder) Append(dst []byte, b *Brief) []byte {
	dst = appendEscaped(append(dst, `{"subscription":"`...), b.Subscription)
	dst = e.appendID(append(dst, `","subscription_id":"`...), b.ID)
	if b.Rest != nil {
		var n Notification
		b.Expand(&n, nil)
		return e.whole.appendAfterHead(appendKind(append(dst, `",`...), n.Kind), &n)
	}
	dst = appendUint(append(dst, `","kind":"match","seq":`...), b.Seq)
	dst = append(appendUint(append(dst, `,"version":`...), uint64(b.Version)), ',')
	if b.Labels != "" {
		dst = append(append(append(dst, `"labels":`...), b.Labels...), ',')
	}
	// The match and its publication have the same place.
	start := len(dst)
	dst = append(appendUint(append(dst, `"position":`...), b.Position), e.whole.timeField(b.Event.Time)...)
	dst = append(append(dst, `"publications":[{`...), dst[start:]...)
	if len(b.Event.Origin) > 0 {
		dst = e.whole.appendOrigin(dst, b.Event.Origin)
	}
	dst = append(append(dst, `"data":`...), b.Event.Data...)
	dst = append(append(dst, `}],"variables"`...), `:{},"attempt":`...)
	return append(appendUint(dst, uint64(b.Attempt)), '}')
}
