package link

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/link/socket"
	"github.com/tidings/tidings/internal/publication"
)

const (
	// byeTime is how long the other end has to journal a Bye and close.
	byeTime = time.Second
	// mostUnstoredBytes is about the most that a Session holds of what has arrived: its window, and one entry.
	mostUnstoredBytes = 6 << 20
	// arrivalsPerStep keeps a flood of messages from starving the rest.
	arrivalsPerStep = 64
)

// A connection drives one Session. Reading and decoding, choosing and encoding,
// writing, and journaling each have a goroutine, so they overlap.
type connection struct {
	runner  *Runner
	socket  *socket.Conn
	session *federation.Session
	// One of dialler and guest is set.
	dialler *dialler
	guest   *access.Principal
	// send is the dialler's filter, and bound the token's, which the dialler learns from the greeting.
	send  *access.Filter
	bound atomic.Pointer[access.Filter]

	arrivals chan arrival
	// closed is closed when the socket is, for the reason whyClosed.
	closed    chan struct{}
	whyClosed error

	// These belong to the goroutine of serve.
	// outcomes has those of the entries under way, oldest first.
	outcomes []chan federation.Effects
	// unstored is what has arrived since the Session last had nothing to store.
	unstored, unwritten holding
	heardBye            bool
	live                *liveLink
	name                string

	// The runner's lock guards shown.
	shown shown
}

// An arrival is a message, or why it cannot be read.
type arrival struct {
	message federation.Message
	err     error
	bytes   int
}

func (r *Runner) newConnection(conn *socket.Conn) *connection {
	conn.Limit(federation.MaxMessageBytes)
	return &connection{
		runner: r, socket: conn, arrivals: make(chan arrival), closed: make(chan struct{}),
		unstored: holding{memory: r.options.Memory}, unwritten: holding{memory: r.options.Memory},
	}
}

// serve returns why the connection ended. ctx is the operator's.
func (c *connection) serve(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer close(c.closed)
		c.whyClosed = c.socket.Serve(ctx, socket.Handler{Message: c.decode, Stream: c.answer})
	}()
	if c.session == nil {
		err = c.welcome(ctx)
	}
	if err == nil {
		err = c.drive(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	c.leave(err)
	c.socket.End(err)
	<-c.closed
	c.unstored.set(0)
	c.unwritten.set(0)
	return err
}

func (c *connection) decode(ctx context.Context, data []byte) error {
	a := arrival{bytes: len(data)}
	a.message, a.err = federation.ReadMessage(data)
	select {
	case c.arrivals <- a:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *connection) drive(ctx context.Context) error {
	r := c.runner
	c.session.Portable = r.options.Portable
	c.session.MayPublish = func(data []byte) bool { return c.bound.Load().MayPublish(data) }
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		spaceChanged, interestChanged := r.federation.Changed(), r.own.changed.Next()
		out, err := c.step(ctx)
		if err != nil {
			return err
		}
		if out.Close != nil {
			c.awaitClose()
			return out.Close
		}
		arrivals, closed := c.arrivals, c.closed
		var outcome chan federation.Effects
		if len(c.outcomes) > 0 {
			outcome = c.outcomes[0]
		}
		if c.isFull() {
			arrivals = nil
		}
		if c.heardBye {
			closed = nil // what it said must still be journaled
		}
		timer.Reset(time.Duration(out.Wake - time.Now().UnixNano()))
		select {
		case a := <-arrivals:
			c.receive(a)
		case effects := <-outcome:
			c.outcomes = c.outcomes[1:]
			c.session.Applied(effects)
		case <-spaceChanged:
		case <-interestChanged:
		case <-timer.C:
		case <-closed:
			return c.whyClosed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		c.receiveWaiting()
	}
}

// isFull reports whether to read no more until what has arrived is stored.
func (c *connection) isFull() bool { return c.unstored.bytes > 0 && c.unstored.memory.isShort() }

func (c *connection) receiveWaiting() {
	for i := 0; i < arrivalsPerStep && !c.isFull(); i++ {
		select {
		case a := <-c.arrivals:
			c.receive(a)
		default:
			return
		}
	}
}

func (c *connection) receive(a arrival) {
	if c.live != nil {
		c.live.receivedBytes.Add(uint64(a.bytes))
	}
	switch m := a.message.(type) {
	case *federation.Batch:
		c.unstored.set(min(c.unstored.bytes+a.bytes, mostUnstoredBytes))
	case *federation.Bye:
		c.heardBye = true
	case *federation.Hello:
		if a.err == nil && c.guest == nil && m.Offer != "" {
			var bound *access.Filter
			bound, a.err = access.ParseFilter(m.Offer)
			c.bound.Store(bound)
		}
	}
	if a.err != nil {
		c.session.Fail(a.err)
	} else {
		c.session.Receive(a.message, time.Now().UnixNano())
	}
}

// step lets the Session decide, and starts what it asks for.
func (c *connection) step(ctx context.Context) (out federation.Output, err error) {
	r := c.runner
	if !r.federation.IsLeader() {
		return out, errNotLeader
	}
	v, err := r.view(ctx)
	if err != nil {
		return out, err
	}
	k := v.Ledger.Link(c.session.Link())
	switch {
	case k == nil:
	case c.dialler != nil && k.Settings != c.dialler.settings:
		return out, errors.New("the link's settings were changed")
	case k.State == federation.Admitted && k.Direction.Receives():
		if v.Own, err = r.own.covering(ctx, v.Ledger.Widenings()); err != nil {
			return out, err
		}
	}
	c.unwritten.set(c.socket.QueuedBytes())
	v.Read = func(after uint64) (events []publication.Event) {
		if c.unwritten.bytes == 0 || !c.unwritten.memory.isShort() {
			events, _ = r.federation.Read(ctx, after) // the next View shows a trim, and a damaged journal stops the broker
		}
		return events
	}
	wait, now := r.federation.Charge(c.guest, 0), time.Now()
	if wait > 0 {
		v.HoldUntil = now.Add(wait).UnixNano()
	}
	out = c.session.Step(&v, now.UnixNano())
	for _, m := range out.Send {
		data := federation.AppendMessage(nil, m)
		if c.socket.Send(data); c.live != nil {
			c.live.sentBytes.Add(uint64(len(data)))
		}
	}
	for _, e := range out.Propose {
		c.propose(ctx, e)
	}
	if len(c.outcomes) == 0 && wait == 0 {
		c.unstored.set(0)
	}
	c.show(k)
	return out, nil
}

// propose returns at once. The entries of one connection keep their order.
func (c *connection) propose(ctx context.Context, e federation.Entry) {
	outcome := make(chan federation.Effects, 1)
	c.outcomes = append(c.outcomes, outcome)
	pending := c.runner.federation.Submit(ctx, e)
	go func() {
		effects, err := pending.Wait(ctx)
		if err != nil {
			effects.Err = err
		} else if store, ok := e.(*federation.Store); ok {
			c.runner.federation.Charge(c.guest, store.Count)
		}
		outcome <- effects
	}()
}

// awaitClose gives the other end the time to act on a Bye, so that whoever sees a link gone here finds it gone there.
func (c *connection) awaitClose() {
	if c.heardBye {
		return
	}
	for limit := time.After(byeTime); ; {
		select {
		case a := <-c.arrivals:
			if _, crossed := a.message.(*federation.Bye); crossed {
				return
			}
		case <-c.closed:
			return
		case <-limit:
			return
		}
	}
}
