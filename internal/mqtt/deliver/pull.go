package deliver

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	maxPull   = 128
	pullWait  = time.Minute
	leaseTime = 30 * time.Second
	// retryPause is the wait after a broker has been too busy for something.
	retryPause = time.Second
)

// A lease is one pull's notifications, on their way to the client.
type lease struct {
	sub *sub
	// Under the outbox's turn, sent counts those that have been sent or passed over.
	notifications []notification.Notification
	sent          int

	mu sync.Mutex
	// failures says for each notification why it is to come again, or is "" once it is acknowledged.
	failures []string
	// answered is closed when open, the number that still need an outcome, reaches 0.
	open     int
	answered chan struct{}
}

// A leasedMessage names one of a lease's notifications.
type leasedMessage struct {
	lease *lease
	index int
}

const (
	failureUnanswered = "the MQTT client left before it acknowledged this"
	failureTooLarge   = "it is larger than the MQTT client's maximum packet size"
)

func newLease(s *sub, notifications []notification.Notification) *lease {
	l := &lease{sub: s, notifications: notifications, open: len(notifications), answered: make(chan struct{})}
	for range notifications {
		l.failures = append(l.failures, failureUnanswered)
	}
	return l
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
	l.failures[m.index] = failure
	if l.open--; l.open == 0 {
		close(l.answered)
	}
}

// startPull begins to deliver from the inbox of an $inbox or a $share, whose group has been joined.
func (o *Outbox) startPull(s *sub) {
	ctx, stop := context.WithCancel(o.ctx)
	s.stopPull = stop
	o.pulls.Go(func() {
		defer o.leaveGroup(s)
		for ctx.Err() == nil {
			switch err := o.pullOnce(ctx, s); {
			case err == nil || ctx.Err() != nil || problem.Is(err, problem.LeaseLapsed):
			case problem.From(err).Code.Transient():
				timing.Pause(ctx, retryPause)
			default:
				o.fail(err)
				return
			}
		}
	})
}

// pullOnce asks for no more than the client has room for, so that the rest stay free for others.
func (o *Outbox) pullOnce(ctx context.Context, s *sub) error {
	room, opened := o.flight.roomOrWait()
	if room == 0 {
		select {
		case <-opened:
		case <-ctx.Done():
		}
		return nil
	}
	request := broker.PullRequest{Inbox: s.inboxName(), Max: min(room, maxPull), Wait: pullWait, Lease: leaseTime}
	pulled, err := o.broker.Pull(ctx, request)
	switch {
	case err != nil:
		return err
	case pulled.Subscriptions == 0 && s.group != "": // somebody deleted it
		return o.shared.createGroup(ctx, s, subscription.Bound{})
	case len(pulled.Notifications) == 0:
		return nil
	}
	defer pulled.Recycle()
	l := newLease(s, pulled.Notifications)
	o.turn.Lock()
	o.leases = append(o.leases, l)
	o.turn.Unlock()
	o.wake()
	o.awaitAnswers(ctx, l, pulled.Receipt)
	return o.settle(l, pulled.Receipt)
}

// awaitAnswers keeps a lease alive. After UNSUBSCRIBE, it still waits for the answers to what has been sent.
func (o *Outbox) awaitAnswers(subscribed context.Context, l *lease, receipt string) {
	renewal := time.NewTicker(leaseTime / 3)
	defer renewal.Stop()
	for unsubscribed := subscribed.Done(); ; {
		select {
		case <-l.answered:
			return
		case <-renewal.C:
			_ = o.broker.Extend(o.ctx, l.sub.inboxName(), receipt, leaseTime) // if it lapses, they come again
		case <-unsubscribed:
			unsubscribed = nil
			o.withdraw(l)
		case <-o.ctx.Done():
			return
		}
	}
}

// withdraw stops the sending of a lease, and returns how much of it has been sent.
func (o *Outbox) withdraw(l *lease) (sent int) {
	o.turn.Lock()
	defer o.turn.Unlock()
	for i := range o.leases {
		if o.leases[i] == l {
			o.leases = append(o.leases[:i:i], o.leases[i+1:]...)
			for unsent := l.sent; unsent < len(l.notifications); unsent++ {
				leasedMessage{l, unsent}.finish(failureUnanswered)
			}
			break
		}
	}
	return l.sent
}

// settle acknowledges what the client did, and has the rest come again.
func (o *Outbox) settle(l *lease, receipt string) error {
	sent := o.withdraw(l)
	ctx, cancel := o.lasting()
	defer cancel()
	if sent == 0 {
		return o.broker.ReleaseUncharged(ctx, l.sub.inboxName(), receipt)
	}
	var failed []broker.Failure
	l.mu.Lock()
	for i, failure := range l.failures {
		if n := &l.notifications[i]; failure == failureUnanswered {
			failed = append(failed, broker.Failure{Subscription: n.Subscription, Seq: n.Seq, Error: failure, Delay: broker.AtOnce})
		} else if failure != "" {
			failed = append(failed, broker.Failure{Subscription: n.Subscription, Seq: n.Seq, Error: failure})
		}
	}
	l.mu.Unlock()
	return o.broker.Ack(ctx, l.sub.inboxName(), receipt, failed)
}

// addLeased moves leased notifications into a batch.
func (o *Outbox) addLeased(b *batch) {
	for len(o.leases) > 0 && !b.full() {
		l := o.leases[0]
		from := leasedMessage{l, l.sent}
		if l.sent++; l.sent == len(l.notifications) {
			o.leases[0], o.leases = nil, o.leases[1:]
		}
		m, found := o.leasedAsMessage(b, from)
		if !found {
			from.finish("")
			continue
		}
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
