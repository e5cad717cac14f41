package mqtt

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
)

var pingresp = new(packet.Pingresp).Append(nil, packet.V5)

// A connection is one client, from its CONNECT on. The goroutine that called Hub.Serve reads
// from it, and alone uses the fields that change.
type connection struct {
	hub    *Hub
	conn   net.Conn
	caller *access.Principal
	key    session.Key
	// ctx has the caller, and end gives it the cause with which the connection is closed.
	ctx context.Context
	end context.CancelCauseFunc
	// left is closed once the connection has done with its session.
	left chan struct{}

	version        packet.Version
	maxPacketBytes uint32
	noProblemInfo  bool

	// fence has no Epoch unless the session is stored. It is persistent if its traffic is stored too.
	fence         session.Fence
	persistent    bool
	expirySeconds uint32
	// The will itself is in the ledger. A large one is left to absences, which publish only a few at a time.
	hasWill, willIsLarge bool
	willDelaySeconds     uint32

	reader   reader
	writer   writer
	inbound  inbound
	pipeline pipeline
	shared   *deliver.Shared
	outbox   *deliver.Outbox
}

// serve returns once the session has been left, with the reason why the connection ended.
func (c *connection) serve(connect *Connect) error {
	var opened session.Effects
	err := aside(func() (err error) {
		opened, err = c.openSession(connect)
		return err
	})
	if err != nil {
		if c.ctx.Err() != nil {
			err = context.Cause(c.ctx)
		}
		Refuse(c.conn, connect, err)
		return err
	}
	hungUp := make(chan struct{})
	context.AfterFunc(c.ctx, func() {
		defer close(hungUp)
		c.hangUp(context.Cause(c.ctx))
	})
	if err = aside(func() error { return c.accept(connect, opened) }); err == nil {
		c.reader.start(c, connect.KeepAliveSeconds)
		err = c.read()
		c.reader.stop()
	}
	// What came before the end is stored and answered, even if the end was a malformed packet.
	err = cmp.Or(c.inbound.submit(), err)
	c.pipeline.drain()
	c.end(err)
	<-hungUp
	if c.outbox != nil {
		c.outbox.Close()
	}
	cause := context.Cause(c.ctx)
	c.closeSession(cause)
	return cause
}

// aside runs a deep call on a goroutine of its own. The reader's stack would stay as large
// as the call had made it, and that would be most of what an idle connection costs.
func aside(call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return <-result
}

// unlessGone passes over a write that failed because the client has gone. The reader learns
// that for itself, after the packets that are still to be read, which may end with DISCONNECT.
func unlessGone(err error) error {
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}

// fail ends the connection for an error beside the reader.
func (c *connection) fail(err error) {
	if unlessGone(err) != nil {
		c.end(err)
	}
}

// displace ends a connection for a newer one of its session, and returns once it has left.
// A client that reconnects at once can overtake its own last messages and its DISCONNECT,
// so a connection that still has something to read gets a moment for that.
func (c *connection) displace() {
	const step, patience = 10 * time.Millisecond, 250 * time.Millisecond
	for waited := step; waited <= patience; waited += step {
		select {
		case <-c.left:
			return
		case <-time.After(step):
		}
		if c.reader.silence() >= 2*step {
			break
		}
	}
	c.end(errTakenOver)
	<-c.left
}

// hangUp tells the client why the connection ends, if it can be told, and stops the reader.
func (c *connection) hangUp(cause error) {
	var last []byte
	if c.version == packet.V5 && !errors.Is(cause, errDisconnected) && !errors.Is(cause, errGone) {
		if errors.Is(cause, context.Canceled) {
			cause = errStopping
		}
		disconnect := packet.Disconnect{Code: reasonCode(cause), Reason: reasonText(cause, c.maxPacketBytes)}
		last = disconnect.Append(nil, c.version)
	}
	c.writer.finish(last)
	if c.conn.SetReadDeadline(time.Now()) != nil {
		_ = c.conn.Close()
	}
}

// read handles the client's packets, and returns why it has stopped.
func (c *connection) read() error {
	for c.ctx.Err() == nil {
		frame, err := c.reader.next()
		if err == nil {
			err = c.handle(frame)
		}
		if err == nil && !c.reader.frames.Ready() {
			err = c.inbound.submit()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(c.ctx)
}

func (c *connection) handle(frame packet.Frame) error {
	switch frame.Type() {
	case packet.TypePublish:
		return c.inbound.publish(frame)
	case packet.TypePubrel:
		return c.inbound.release(frame)
	case packet.TypePuback, packet.TypePubrec, packet.TypePubcomp:
		ack, err := packet.DecodeAck(frame, c.version)
		if err != nil {
			return err
		}
		return unlessGone(c.outbox.Acknowledge(&ack))
	case packet.TypeConnect:
		return packet.Errorf(packet.ProtocolError, "a connection has only one CONNECT")
	}
	p, err := packet.Decode(frame, c.version)
	if err != nil {
		return err
	}
	switch p := p.(type) {
	case *packet.Pingreq:
		if err = c.inbound.submit(); err == nil {
			c.pipeline.add(reply{packets: pingresp[:len(pingresp):len(pingresp)]})
		}
		return err
	case *packet.Disconnect:
		return c.disconnect(p)
	case *packet.Subscribe:
		return c.afterPublications(func() error { return c.outbox.Subscribe(p) })
	case *packet.Unsubscribe:
		return c.afterPublications(func() error { return c.outbox.Unsubscribe(p) })
	}
	return packet.Errorf(packet.ProtocolError, "a client may not send %s here", frame.Type())
}

// afterPublications changes subscriptions once the client's earlier publications have their positions.
func (c *connection) afterPublications(change func() error) error {
	if err := c.inbound.submit(); err != nil {
		return err
	}
	c.pipeline.drain()
	return unlessGone(aside(change))
}

func (c *connection) disconnect(p *packet.Disconnect) error {
	if c.expirySeconds == 0 && p.SessionExpirySeconds.Value != 0 {
		return packet.Errorf(packet.ProtocolError, "DISCONNECT may not give an expiry to a session that had none")
	}
	c.expirySeconds = p.SessionExpirySeconds.Or(c.expirySeconds)
	if p.Code == packet.Success {
		c.hasWill = false
	}
	return errDisconnected
}

func (c *connection) noteRefusal(messages int, why error) {
	c.hub.counts.refused.Add(uint64(messages))
	c.hub.complain("an MQTT message was refused", c.key, why)
}
