package deliver

import (
	"context"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/publication"
)

// follow gives the watch the filter that the subscriptions now need, from the position that has been read.
func (o *Outbox) follow() (err error) {
	filter := o.table.filter()
	switch {
	case filter == o.followed:
	case filter == "":
		o.follower.Close()
		o.follower = nil
	case o.follower == nil:
		o.follower, err = o.broker.Follow(o.ctx, filter, o.read, o.onMatch)
	default:
		err = o.follower.Restart(o.ctx, filter, o.read)
	}
	if err == nil {
		o.followed = filter
	}
	return err
}

// narrow is follow after subscriptions have gone. If it fails, the wider filter still serves.
func (o *Outbox) narrow() { _ = o.follow() }

func (o *Outbox) onMatch() {
	o.matched.Store(true)
	o.wake()
}

// skipUnmatched moves the position that has been read past whatever the watch has found nothing in.
func (o *Outbox) skipUnmatched(ctx context.Context) error {
	if o.follower == nil {
		return nil
	}
	followed, err := o.follower.Take(ctx, 0, 0, new(broker.StreamMemory), nil, nil)
	o.read = max(o.read, followed.Through)
	o.onMatch() // only a Take that drains it is sure to be followed by a call
	return err
}

// addFollowed moves the watch's matches into a batch.
func (o *Outbox) addFollowed(b *batch) error {
	for o.follower != nil && !b.full() && o.matched.Swap(false) {
		limit := b.room
		if o.table.acknowledged == 0 {
			limit = maxLooked
		}
		followed, err := o.follower.Take(o.ctx, limit, batchBytes-len(b.packets), &o.memory, func(e *publication.Event) { o.addMatch(b, e) }, o.noteGap)
		if err != nil {
			return err
		}
		o.memory.Set(len(b.packets))
		b.lacking = followed.Lacking
		if o.read = max(o.read, followed.Through); !followed.Drained {
			o.matched.Store(true)
		}
		if b.looked++; o.table.dropPassed(o.read) {
			o.narrow()
		}
	}
	return nil
}

// addMatch adds one message for all the subscriptions that want a publication, with the highest of their QoS.
func (o *Outbox) addMatch(b *batch, e *publication.Event) {
	b.looked++
	m, found := message.FromEvent(*e)
	if !found {
		return
	}
	var (
		wanted, keepsRetain bool
		qos                 byte
	)
	b.ids = b.ids[:0]
	for _, subs := range o.table.plain.Filters(m.Topic) {
		for _, s := range subs {
			if s.holdsAt(e.Position) && o.wants(s, &m, e) {
				wanted, keepsRetain, qos, b.ids = true, keepsRetain || s.RetainAsPublished, max(qos, s.QoS), s.appendID(b.ids)
			}
		}
	}
	if !wanted || o.expired(b, &m) {
		return
	}
	p := m.Publish(b.now)
	p.QoS, p.Retain, p.SubscriptionIDs = min(p.QoS, qos), p.Retain && keepsRetain, b.ids
	o.handOut(b, &p, e.Position, "")
	b.followed = true
}

// wants applies all that a subscription asks but its topic filter.
func (o *Outbox) wants(s *sub, m *message.Message, e *publication.Event) bool {
	return (!s.NoLocal || m.Sender != o.client.sender) && s.passes(e.Data)
}
