package deliver

import (
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/notification"
)

const (
	failureUnanswered = "the MQTT client left before it acknowledged this"
	failureTooLarge   = "it is larger than the MQTT client's maximum packet size"
)

// A lease is one pull's notifications, on their way to the client.
type lease struct {
	sub     *sub
	receipt string
	// Under the outbox's turn, sent counts the notifications that have been sent or passed
	// over. When no more will be, they are dropped, and gone is closed.
	notifications []notification.Notification
	sent          int
	gone          chan struct{}

	mu sync.Mutex
	// outcomes has an item for each notification, with no Error once it is acknowledged.
	outcomes []broker.Failure
	// answered is closed when open, the number that still need an outcome, reaches 0.
	open     int
	answered chan struct{}
}

func newLease(s *sub, pulled broker.Pulled) *lease {
	l := &lease{
		sub: s, receipt: pulled.Receipt, notifications: pulled.Notifications(), open: len(pulled.Briefs),
		gone: make(chan struct{}), answered: make(chan struct{}),
	}
	for i := range l.notifications {
		n := &l.notifications[i]
		l.outcomes = append(l.outcomes, broker.Failure{Subscription: n.Subscription, Seq: n.Seq, Error: failureUnanswered, Delay: broker.AtOnce})
	}
	return l
}

// failures returns the notifications that are to come again.
func (l *lease) failures() []broker.Failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.outcomes), func(f broker.Failure) bool { return f.Error == "" })
}

// A leasedMessage names one of a lease's notifications.
type leasedMessage struct {
	lease *lease
	index int
}

// answer takes the client's PUBACK. The standard has a shared message discarded if it is refused.
func (m leasedMessage) answer(a *packet.Ack) {
	if a.Code.Failed() && m.lease.sub.inbox != "" {
		m.finish("the MQTT client refused it with " + a.Code.String())
	} else {
		m.finish("")
	}
}

func (m leasedMessage) finish(failure string) {
	l := m.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if outcome := &l.outcomes[m.index]; failure != failureUnanswered {
		outcome.Error, outcome.Delay = failure, 0
	}
	if l.open--; l.open == 0 {
		close(l.answered)
	}
}

// stopSending takes a lease out of those that wait for room, if it is among them.
func (o *Outbox) stopSending(l *lease) {
	place := slices.Index(o.leases, l)
	if place < 0 {
		return
	}
	for unsent := l.sent; unsent < len(l.notifications); unsent++ {
		leasedMessage{l, unsent}.finish(failureUnanswered)
	}
	o.leases, l.notifications = slices.Delete(o.leases, place, place+1), nil
	close(l.gone)
}

// addLeased moves leased notifications into a batch.
func (o *Outbox) addLeased(b *batch) {
	for len(o.leases) > 0 && !b.full() {
		l := o.leases[0]
		if !o.makeRoom(b, l.notifications[l.sent].Size()) {
			return
		}
		from := leasedMessage{l, l.sent}
		if m, found := o.leasedAsMessage(b, from); found {
			o.addLeasedMessage(b, &m, from)
		} else {
			from.finish("")
		}
		if l.sent++; l.sent == len(l.notifications) {
			o.stopSending(l)
		}
	}
}

func (o *Outbox) addLeasedMessage(b *batch, m *message.Message, from leasedMessage) {
	l := from.lease
	p := m.Publish(b.now)
	p.QoS, p.Retain = min(p.QoS, l.sub.QoS), p.Retain && l.sub.RetainAsPublished
	p.SubscriptionIDs = l.sub.appendID(b.ids[:0])
	switch fits := o.addPublish(b, &p, from); {
	case !fits && l.sub.inbox != "":
		from.finish(failureTooLarge)
	case !fits:
		from.finish("")
	case p.QoS == 0:
		b.leased = append(b.leased, from)
	}
}

// leasedAsMessage returns an inbox's notification as JSON, or the message that a shared group's stands for.
func (o *Outbox) leasedAsMessage(b *batch, from leasedMessage) (m message.Message, found bool) {
	s, n := from.lease.sub, &from.lease.notifications[from.index]
	switch {
	case s.inbox != "":
		b.json = new(notification.Encoder).Append(b.json[:0], n)
		m = message.Message{Topic: s.Filter, Payload: b.json, QoS: 1}
		m.PayloadFormat, m.ContentType = packet.Some[uint8](1), packet.Some("application/json")
		return m, true
	case n.Kind == notification.Gap:
		o.noteGap(n)
	case n.Kind == notification.Match && len(n.Events) == 1:
		m, found = message.FromEvent(n.Events[0])
		return m, found && !o.expired(b, &m)
	}
	return m, false
}
