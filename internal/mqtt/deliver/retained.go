package deliver

import (
	"slices"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/session"
)

// retainedPage bounds the messages that are collected in one turn at the broker's lock.
const retainedPage = 256

// A retainedWalk is the retained messages that a subscription is still owed. They are read
// as the client makes room. One that is replaced meanwhile is left to the watch.
type retainedWalk struct {
	// filter names the subscription, and position is where it was made.
	filter   string
	position uint64
	// after is the last topic that has been passed.
	after string
}

func (o *Outbox) cancelRetained(filter string) {
	o.retainedDue = slices.DeleteFunc(o.retainedDue, func(w retainedWalk) bool { return w.filter == filter })
}

// addRetained moves retained messages into a batch.
func (o *Outbox) addRetained(b *batch) error {
	var page []*session.Retained
	for len(o.retainedDue) > 0 && !b.full() {
		walk := &o.retainedDue[0]
		s, limit := o.table.find(walk.filter), min(retainedPage, max(b.room, 16))
		page = page[:0]
		err := o.broker.Sessions().Look(o.ctx, func(v broker.SessionView) {
			for _, r := range v.Ledger.RetainedMatching(s.topics, walk.after) {
				if page = append(page, r); len(page) == limit {
					break
				}
			}
		})
		if err != nil {
			return err
		}
		for _, r := range page {
			if b.full() || !o.makeRoom(b, len(r.Event.Data)) {
				return nil
			}
			if walk.after, b.looked = r.Topic, b.looked+1; r.Event.Position <= walk.position {
				o.addRetainedMessage(b, s, r)
			}
		}
		if len(page) < limit {
			o.retainedDue = slices.Delete(o.retainedDue, 0, 1)
		}
	}
	return nil
}

func (o *Outbox) addRetainedMessage(b *batch, s *sub, r *session.Retained) {
	m, found := message.FromEvent(r.Event)
	if !found || !o.client.filter.MaySee(r.Event.Data) || !o.wants(s, &m, &r.Event) || m.Expired(b.now) {
		return
	}
	p := m.Publish(b.now)
	p.QoS, p.Retain, p.SubscriptionIDs = min(p.QoS, s.QoS), true, s.appendID(b.ids[:0])
	o.handOut(b, &p, r.Event.Position, r.Topic)
}
