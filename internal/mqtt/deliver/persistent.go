package deliver

import (
	"math/rand/v2"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/subscription"
)

// idleSaveTime is about how often the cursor of a connected session moves while nothing matches.
const idleSaveTime = 10 * time.Minute

func (o *Outbox) persistent() bool { return o.fence.Epoch != 0 }

// resume takes up a stored session's subscriptions, and what it had in flight.
func (o *Outbox) resume(stored *session.Session) error {
	o.turn.Lock()
	defer o.turn.Unlock()
	defer o.countSubscriptions(0)
	o.shared.opened.Ring()
	o.fence, o.read, o.saved, o.resend, o.flight.save = stored.Fence, stored.Cursor, stored.Cursor, stored.InFlight, o.saveSoon
	for _, d := range stored.InFlight {
		if d.Released {
			o.flight.inherit(d.ID, packet.TypePubcomp)
		} else {
			o.flight.inherit(d.ID, firstAck(d.QoS))
		}
	}
	for _, version := range stored.Subscriptions {
		t, err := parseTarget(version.Filter, version.Where)
		if err != nil {
			return err
		}
		s := &sub{Subscription: version, target: t}
		if s.group != "" {
			if err := o.shared.joinGroup(o.ctx, s, subscription.Bound{}); err != nil {
				return err
			}
		}
		if o.table.add(s); s.pulled() {
			o.startPull(s)
		}
	}
	o.table.dropPassed(o.read)
	if len(o.resend) > 0 {
		o.wake()
	}
	o.idleTimer = time.AfterFunc(idleSaveTime/2+rand.N(idleSaveTime), o.saveSoon)
	return o.follow()
}

func (o *Outbox) saveSoon() {
	o.saveDue.Store(true)
	o.wake()
}

// record stores what a persistent session must have before a batch is sent, and adds the PUBRELs that are due.
func (o *Outbox) record(b *batch) error {
	due := o.saveDue.Swap(false)
	if due {
		o.idleTimer.Reset(idleSaveTime)
		if err := o.skipUnmatched(o.ctx); err != nil {
			return err
		}
	}
	needed := b.followed || len(b.handed) > 0
	received, completed := o.flight.takeAcks(needed || due)
	if o.persistent() && (needed || len(received)+len(completed) > 0 || due && o.read > o.saved) {
		if err := o.save(&session.Deliver{Released: received, Acknowledged: completed, HandedOut: b.handed, Cursor: o.read}); err != nil {
			return err
		}
	}
	for _, id := range received {
		o.addPubrel(b, id)
	}
	return nil
}

func (o *Outbox) save(traffic *session.Deliver) error {
	ctx, cancel := o.lasting()
	defer cancel()
	traffic.Fence, o.saved = o.fence, traffic.Cursor
	_, err := o.broker.Sessions().Propose(ctx, traffic)
	return err
}

// saveLast stores the last acknowledgements. If it fails, they are as lost as in a crash.
func (o *Outbox) saveLast() {
	if o.idleTimer != nil {
		o.idleTimer.Stop()
	}
	ctx, cancel := o.lasting()
	defer cancel()
	var last session.Deliver
	if !o.broken && o.skipUnmatched(ctx) == nil {
		last.Cursor = o.read
	}
	if last.Released, last.Acknowledged = o.flight.takeAcks(true); len(last.Released)+len(last.Acknowledged) > 0 || last.Cursor > o.saved {
		_ = o.save(&last)
	}
}

// addResent moves into a batch what the session's last connection left in flight. It leaves the batch full unless it has moved all.
func (o *Outbox) addResent(b *batch) error {
	for ; len(o.resend) > 0 && (!b.full() || o.resend[0].Released); o.resend = o.resend[1:] {
		d := &o.resend[0]
		event, found, err := o.eventOf(d)
		if err != nil || found && !o.makeRoom(b, len(event.Data)) {
			return err
		}
		awaits, due := o.flight.markResent(d.ID)
		switch {
		case !due:
		case d.Released:
			o.addPubrel(b, d.ID)
			b.room--
		case !o.resendMessage(b, d, event, found):
			// As if the client had answered. For QoS 2 a PUBREL follows, in case it holds the identifier.
			o.flight.acknowledge(&packet.Ack{Type: awaits, ID: d.ID})
			b.room, b.looked = b.room-1, b.looked+1
		}
	}
	if len(o.resend) == 0 {
		o.resend = nil
	}
	return nil
}

func (o *Outbox) resendMessage(b *batch, d *session.Delivery, event publication.Event, found bool) (sent bool) {
	m, valid := message.FromEvent(event)
	if !found || !valid {
		o.noteGap(&notification.Notification{Reason: "no longer there to send again", FirstPosition: d.Position, LastPosition: d.Position})
		return false
	}
	p := m.Publish(b.now)
	p.ID, p.QoS, p.Retain, p.Dup, p.SubscriptionIDs = d.ID, d.QoS, d.Retain, true, d.SubscriptionIDs
	return o.addPublish(b, &p, leasedMessage{})
}

// eventOf finds a message that is in flight, unless the client has it. A retained one may be older than all of history.
func (o *Outbox) eventOf(d *session.Delivery) (event publication.Event, found bool, err error) {
	if d.Released {
		return event, false, nil
	}
	if event, found, err = o.broker.PublicationAt(o.ctx, d.Position); err != nil || found || d.Topic == "" {
		return event, found, err
	}
	var r *session.Retained
	err = o.broker.Sessions().Look(o.ctx, func(v broker.SessionView) { r = v.Ledger.Retained(d.Topic) })
	if r == nil || r.Event.Position != d.Position || !o.client.filter.MaySee(r.Event.Data) {
		return event, false, err
	}
	return r.Event, true, nil
}
