// Package deliver is all that goes out on one MQTT connection: its subscriptions, and the
// messages that they bring.
//
// Plain subscriptions share one watch, whose filter passes at least what they do. Each of them
// holds for a range of positions, so a change has an exact place whatever the client's lag.
// Nothing is queued here: a message is read when the client has room for it.
package deliver

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
)

const (
	// MaxInFlight bounds the messages that await a client's acknowledgement, if its Receive Maximum does not.
	MaxInFlight = 1024
	// MaxSubscriptions bounds a session's subscriptions.
	MaxSubscriptions = session.MaxSubscriptions
	// MaxSubscriptionBytes bounds their text.
	MaxSubscriptionBytes = 256 << 10
	// MaxPulled bounds those of them that are $inbox or $share.
	MaxPulled = 64
)

// Options describe a connection.
type Options struct {
	// Writer takes whole packets from several goroutines. It blocks while the client is slow.
	Writer io.Writer
	// Connect is not kept. ClientID is its own, or the one that was assigned.
	Connect  *packet.Connect
	ClientID string
	// Session is as its Open left it, and nil unless subscriptions are to outlast the connection.
	Session *session.Session
	// Fail is told why the connection must end. It may be called more than once, and must not wait for Close.
	Fail func(error)
}

// A client is what a connection has asked of the packets that it gets.
type client struct {
	id                      string
	version                 packet.Version
	maxPacketBytes, aliases int
	noReasons               bool
	// sender is in the messages that it published, and filter bounds what it may see.
	sender uint64
	filter *access.Filter
}

// An Outbox sends one connection its messages. It has a goroutine only while it has
// something to send, and one for each $inbox and $share.
type Outbox struct {
	ctx    context.Context
	cancel context.CancelFunc
	shared *Shared
	broker *broker.Broker
	writer io.Writer
	fail   func(error)
	client client
	// fence has no epoch unless the session is persistent.
	fence  session.Fence
	flight flight
	pulls  sync.WaitGroup

	// wakes counts the calls of wake that run has yet to answer.
	wakes atomic.Int64
	// matched says that the watch may have something, and saveDue that the session should be stored.
	matched, saveDue atomic.Bool

	// turn is held for one batch, or one change of subscriptions. It guards the rest.
	turn  sync.Mutex
	table table
	// memory is for the batch.
	memory broker.StreamMemory
	// follower is nil with no plain subscriptions. Its filter is followed.
	follower *broker.Follower
	followed string
	// read is the position through which publications have been sent or passed over, and saved the session's cursor.
	read, saved uint64
	// broken: a batch or a SUBSCRIBE failed halfway, so read cannot be trusted, and the connection is ending.
	broken bool
	// These wait for room, and are served in this order, before the watch.
	resend      []session.Delivery
	leases      []*lease
	retainedDue []retainedWalk

	aliases map[string]uint16
	// gap describes a loss of which the client has yet to hear.
	gap       string
	idleTimer *time.Timer
}

// Open starts to deliver for the principal of ctx, beginning with what a session has waiting.
// CONNACK must have been written, and the Outbox of any earlier connection of the session closed.
func Open(ctx context.Context, shared *Shared, options Options) (*Outbox, error) {
	caller, err := access.Require(ctx, access.Known)
	if err != nil {
		return nil, err
	}
	c := options.Connect
	o := &Outbox{shared: shared, broker: shared.broker, writer: options.Writer, fail: options.Fail, client: client{
		id: options.ClientID, version: c.Version, noReasons: c.NoProblemInfo,
		maxPacketBytes: int(min(cmp.Or(c.MaxPacketBytes, packet.MaxBytes), packet.MaxBytes)), aliases: int(min(c.TopicAliasMaximum, maxAliases)),
		sender: message.SenderOf(caller.Name(), options.ClientID), filter: caller.Filter(),
	}}
	o.ctx, o.cancel = context.WithCancel(ctx)
	o.memory = o.broker.NewStreamMemory(caller)
	o.flight.window = int(min(cmp.Or(c.ReceiveMaximum, MaxInFlight), MaxInFlight))
	if options.Session == nil {
		return o, nil
	}
	if err := o.resume(options.Session); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Acknowledge takes a PUBACK, a PUBREC or a PUBCOMP.
func (o *Outbox) Acknowledge(a *packet.Ack) error {
	known, urgent := o.flight.acknowledge(a)
	if urgent {
		o.wake()
	}
	if !known && a.Type == packet.TypePubrec && !a.Code.Failed() {
		release := packet.Ack{Type: packet.TypePubrel, ID: a.ID, Code: packet.PacketIDNotFound}
		return o.write(release.Append(nil, o.client.version))
	}
	return nil
}

// Close stores what a persistent session has had, and hands back what was taken from
// inboxes. Writes must fail by now, and no other method may be running.
func (o *Outbox) Close() {
	o.cancel()
	o.turn.Lock()
	if o.persistent() {
		o.saveLast()
	}
	if o.follower != nil {
		o.follower.Close()
		o.follower = nil
	}
	o.shared.subscriptions.Add(-int64(o.table.current))
	o.table = table{}
	o.memory.Set(0)
	o.turn.Unlock()
	o.pulls.Wait()
}

// wake has a step taken soon. It does not wait.
func (o *Outbox) wake() {
	if o.wakes.Add(1) == 1 {
		go o.run()
	}
}

func (o *Outbox) run() {
	for {
		seen := o.wakes.Load()
		more, room, err := o.step()
		if err != nil {
			// wakes stays above 0, so nothing runs again.
			if o.ctx.Err() == nil {
				o.fail(err)
			}
			return
		}
		if room != nil {
			select {
			case <-room:
			case <-o.ctx.Done():
			}
		} else if !more && o.wakes.Add(-seen) == 0 {
			return
		}
	}
}

// step sends one batch, and reports whether there may be more. If there was no memory for any, room is closed once there is.
func (o *Outbox) step() (more bool, room <-chan struct{}, err error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	if err := o.ctx.Err(); err != nil || o.broken {
		return false, nil, err
	}
	b := newBatch(o.flight.room())
	defer b.recycle()
	hadRoom := b.room > 0
	err = o.send(b)
	if o.memory.Set(0); err == nil && b.lacking > 0 && len(b.packets) == 0 {
		room = o.memory.Ask(b.lacking)
	}
	return hadRoom && b.full(), room, err
}

func (o *Outbox) send(b *batch) (err error) {
	if err = o.fill(b); err == nil {
		o.memory.Set(cap(b.packets) + cap(b.json))
		err = o.record(b)
	}
	if o.broken = err != nil; o.broken {
		return err
	}
	if err := o.write(b.packets); err != nil {
		return err
	}
	o.shared.sent.Add(uint64(b.messages))
	for _, m := range b.leased {
		m.finish("")
	}
	return nil
}

func (o *Outbox) fill(b *batch) error {
	if err := o.addResent(b); err != nil {
		return err
	}
	o.addLeased(b)
	if err := o.addRetained(b); err != nil {
		return err
	}
	return o.addFollowed(b)
}

func (o *Outbox) write(packets []byte) (err error) {
	if len(packets) > 0 {
		_, err = o.writer.Write(packets)
	}
	return err
}

// lasting returns a context for what must be seen through even if the connection ends.
func (o *Outbox) lasting() (context.Context, context.CancelFunc) {
	const patience = 15 * time.Second
	return context.WithTimeout(context.WithoutCancel(o.ctx), patience)
}
