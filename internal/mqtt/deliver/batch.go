package deliver

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/session"
)

const (
	// A batch has no more than batchBytes and one message, and less while memory is short.
	batchBytes = 128 << 10
	// maxLooked ends a batch that finds little to send, so that a SUBSCRIBE gets its turn.
	maxLooked = 2048
	// Only so many topics get an alias, each of at most maxAliasedBytes.
	maxAliases      = 64
	maxAliasedBytes = 256
	// gapProperty is the user property that tells of lost messages.
	gapProperty = "tidings-gap"
)

// A batch is the packets of one write, which share one entry in a persistent session.
type batch struct {
	packets []byte
	now     int64
	// room is how many more messages of QoS 1 or 2 the client takes, and looked how many have been considered.
	room, looked int
	messages     int
	// lacking is the room that the next message needs, if the batch has ended for want of it.
	lacking int
	// handed holds those that the journal must know of first.
	handed []session.Delivery
	// followed: it has messages from the watch, so a session's cursor must move first.
	followed bool
	// leased holds those from an inbox that are done once they are written.
	leased []leasedMessage

	json []byte
	ids  []uint32
}

// idleBatches lets a connection with nothing to send hold no buffer.
var idleBatches = sync.Pool{New: func() any { return new(batch) }}

func newBatch(room int) *batch {
	b := idleBatches.Get().(*batch)
	b.now, b.room = time.Now().UnixNano(), room
	return b
}

func (b *batch) recycle() {
	if cap(b.packets)+cap(b.json) <= 4*batchBytes {
		clear(b.handed)
		*b = batch{packets: b.packets[:0], handed: b.handed[:0], json: b.json, ids: b.ids}
		idleBatches.Put(b)
	}
}

func (b *batch) full() bool {
	return b.room <= 0 || len(b.packets) >= batchBytes || b.looked >= maxLooked || b.lacking > 0
}

// makeRoom reports whether there is memory for a message of about a size. If not, the batch is full.
func (o *Outbox) makeRoom(b *batch, size int) bool {
	if o.memory.Room(size) < size {
		b.lacking = size
		return false
	}
	o.memory.Set(len(b.packets) + size)
	return true
}

// addPublish encodes a message, and gives it an identifier if it needs one and has none.
// It reports false if the message is too large for the client.
func (o *Outbox) addPublish(b *batch, p *packet.Publish, from leasedMessage) (fits bool) {
	fresh := p.QoS > 0 && p.ID == 0
	if fresh {
		p.ID = o.flight.nextID()
	}
	if !o.encodeWithGap(b, p) && !o.encodeAliased(b, p) && !o.encode(b, p) {
		o.shared.tooLarge.Add(1)
		return false
	}
	if fresh {
		o.flight.add(p.ID, p.QoS, from)
	}
	if b.messages++; p.QoS > 0 {
		b.room--
	}
	return true
}

// handOut is addPublish for a message that is known by its position, or as the retained one of a topic.
func (o *Outbox) handOut(b *batch, p *packet.Publish, position uint64, retainedTopic string) {
	if o.addPublish(b, p, leasedMessage{}) && p.QoS > 0 && o.persistent() {
		b.handed = append(b.handed, session.Delivery{
			ID: p.ID, QoS: p.QoS, Retain: p.Retain, Position: position, Topic: retainedTopic, SubscriptionIDs: slices.Clone(p.SubscriptionIDs),
		})
	}
}

func (o *Outbox) encode(b *batch, p *packet.Publish) (fits bool) {
	start := len(b.packets)
	b.packets = p.Append(b.packets, o.client.version)
	if fits = len(b.packets)-start <= o.client.maxPacketBytes; !fits {
		b.packets = b.packets[:start]
	}
	return fits
}

// encodeWithGap is encode for the first message after a loss.
func (o *Outbox) encodeWithGap(b *batch, p *packet.Publish) bool {
	if o.gap == "" {
		return false
	}
	marked := *p
	marked.User = append(slices.Clip(p.User), packet.UserProperty{Name: gapProperty, Value: o.gap})
	if !o.encode(b, &marked) {
		return false
	}
	o.gap = ""
	return true
}

// encodeAliased is encode for a topic that has an alias or can get one. The first topics keep theirs.
func (o *Outbox) encodeAliased(b *batch, p *packet.Publish) bool {
	if o.client.aliases == 0 {
		return false
	}
	aliased := *p
	if aliased.Alias = o.aliases[p.Topic]; aliased.Alias != 0 {
		aliased.Topic = ""
		return o.encode(b, &aliased)
	}
	aliased.Alias = uint16(len(o.aliases) + 1)
	if len(o.aliases) >= o.client.aliases || len(p.Topic) > maxAliasedBytes || !o.encode(b, &aliased) {
		return false
	}
	if o.aliases == nil {
		o.aliases = map[string]uint16{}
	}
	o.aliases[strings.Clone(p.Topic)] = aliased.Alias
	return true
}

func (o *Outbox) addPubrel(b *batch, id uint16) {
	b.packets = (&packet.Ack{Type: packet.TypePubrel, ID: id}).Append(b.packets, o.client.version)
}

// expired counts a message that has waited too long.
func (o *Outbox) expired(b *batch, m *message.Message) bool {
	if !m.Expired(b.now) {
		return false
	}
	o.shared.expired.Add(1)
	return true
}

// noteGap makes a loss visible: in a counter, in the log, and in MQTT 5 on the next message.
func (o *Outbox) noteGap(n *notification.Notification) {
	text := n.Reason
	if n.Site != "" {
		text = fmt.Sprintf("site %s: %s", n.Site, text)
	} else if n.FirstPosition != 0 {
		text = fmt.Sprintf("positions %d to %d: %s", n.FirstPosition, n.LastPosition, text)
	}
	o.shared.gaps.Add(1)
	o.shared.warnings.Do(func() {
		o.shared.log.Warn("an MQTT client may have missed messages", "client", o.client.id, "gap", text)
	})
	if o.client.version == packet.V5 && packet.Printable(text) {
		o.gap = text
	}
}
