// Package mqtt serves the MQTT clients of a space, on the member that leads it.
//
// A connection's one goroutine reads its packets. Publications that arrive together become one
// entry, which is submitted without waiting for the one before, and a pipeline sends the
// acknowledgements in order as the entries become durable. Package deliver has all that goes
// the other way. A session whose client is away has a timer, for its will and its expiry.
package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/timing"
)

// syncPause is how soon a new leader tries again to catch up with the cluster.
const syncPause = 250 * time.Millisecond

// Options are all optional.
type Options struct {
	// Memory is shared by the hubs of a process.
	Memory *Memory
	// Grace is how long the clients that were connected at a crash, a stop or an election
	// have to come back before their wills are published. The default is 10 s.
	Grace  time.Duration
	Logger *slog.Logger
}

// A Hub has the connections of one space. It is safe for concurrent use.
type Hub struct {
	broker   *broker.Broker
	sessions broker.Sessions
	memory   *Memory
	grace    time.Duration
	counts   counts
	logger   *slog.Logger
	// A client can cause any number of complaints, which must not flood the log.
	complaints rate.Sometimes

	// ctx is the operator's. It ends at Stop, under mu, after which no worker is added.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	// mu may be taken under the broker's lock, so the broker is never called under it.
	mu sync.Mutex
	// shared is nil unless this member leads.
	shared *deliver.Shared
	// connections has the latest of each session.
	connections map[session.Key]*connection
	timers      map[session.Key]*time.Timer
	// due has the sessions whose timers have fired, and stepping says that a goroutine is taking them.
	due      []session.Key
	stepping bool
	// used says that a client has connected since the start.
	used bool
}

// Start looks after a space's sessions, and lets it serve connections, until Stop.
func Start(b *broker.Broker, o Options) *Hub {
	h := &Hub{
		broker: b, sessions: b.Sessions(),
		memory: cmp.Or(o.Memory, new(Memory)), grace: cmp.Or(o.Grace, defaultGrace),
		logger: cmp.Or(o.Logger, slog.Default()), complaints: rate.Sometimes{First: 10, Interval: time.Minute},
		connections: map[session.Key]*connection{}, timers: map[session.Key]*time.Timer{},
	}
	h.ctx, h.stop = context.WithCancelCause(access.AsOperator(context.Background()))
	h.workers.Go(h.supervise)
	return h
}

// Stop ends the connections, and returns when nothing uses the broker any more. It comes before Broker.Drain.
func (h *Hub) Stop() {
	h.mu.Lock()
	h.stop(errStopping)
	h.mu.Unlock()
	h.endConnections(errStopping)
	h.workers.Wait()
	h.standDown()
}

// Serve answers a CONNECT, serves the connection until it ends, and closes it. ctx has the
// client's principal, and its end ends the connection. Serve changes connect.
func (h *Hub) Serve(ctx context.Context, conn net.Conn, connect *Connect) {
	defer conn.Close()
	c, err := h.newConnection(ctx, conn, connect)
	if err == nil {
		defer c.end(errGone)
		err = h.enter(c)
	}
	if err != nil {
		Refuse(conn, connect, err)
	} else {
		err = c.serve(connect)
		h.leave(c)
	}
	if errors.Is(err, errDisconnected) || errors.Is(err, errGone) {
		return
	}
	if h.counts.countEnd(reasonCode(err)); !isBrokersFault(err) {
		h.complain("an MQTT connection was closed", c.key, err)
	}
	Linger(conn)
}

// newConnection returns a connection that has its key even with an error.
func (h *Hub) newConnection(ctx context.Context, conn net.Conn, connect *Connect) (*connection, error) {
	c := &connection{
		hub: h, conn: conn, left: make(chan struct{}),
		version: connect.Version, maxPacketBytes: connect.MaxPacketBytes, noProblemInfo: connect.NoProblemInfo,
	}
	var err error
	if c.caller, err = access.Require(ctx, access.Publish); err != nil {
		if c.caller, err = access.Require(ctx, access.Watch); err != nil {
			return c, err
		}
	}
	c.key.Owner = c.caller.Name()
	switch {
	case connect.AuthMethod.Set:
		return c, packet.Errorf(packet.BadAuthenticationMethod, "there is no enhanced authentication: the password is the token")
	case len(connect.ClientID) > maxClientIDBytes:
		return c, packet.Errorf(packet.ClientIDNotValid, "the client id is longer than %d bytes", maxClientIDBytes)
	case connect.ClientID != "":
		c.key.Client = connect.ClientID
	case connect.Version != packet.V5 && !connect.CleanStart:
		return c, packet.Errorf(packet.ClientIDNotValid, "a persistent session needs a client id")
	default:
		c.key.Client = rand.Text()
	}
	_ = conn.SetDeadline(time.Time{}) // on a closed connection the first read fails too
	c.ctx, c.end = context.WithCancelCause(ctx)
	c.writer.conn = conn
	c.pipeline.start(c)
	return c, nil
}

// enter makes a connection its session's latest, and returns once the one before has left.
func (h *Hub) enter(c *connection) error {
	h.mu.Lock()
	// The lead is checked under the lock, so that its loss finds the connection to end it.
	if !h.leads() {
		h.mu.Unlock()
		return errNotLeader
	}
	if h.ctx.Err() != nil {
		h.mu.Unlock()
		return errStopping
	}
	h.workers.Add(1)
	c.shared = h.ensureShared()
	older := h.connections[c.key]
	h.connections[c.key], h.used = c, true
	h.stopTimer(c.key)
	h.mu.Unlock()
	if older != nil {
		older.displace()
	}
	return nil
}

func (h *Hub) leave(c *connection) {
	defer h.workers.Done()
	h.mu.Lock()
	if h.connections[c.key] == c {
		delete(h.connections, c.key)
	}
	h.mu.Unlock()
	close(c.left)
	h.schedule(c.key, 0)
}

func (h *Hub) leads() bool {
	_, here := h.broker.Leader()
	return here
}

// supervise takes up the stored sessions when this member comes to lead, and drops everything when it ceases to.
func (h *Hub) supervise() {
	for h.ctx.Err() == nil {
		changed := h.broker.LeadChanged()
		switch {
		case !h.leads():
			h.endConnections(errNotLeader)
			h.standDown()
		case h.sessions.Sync(h.ctx) != nil:
			timing.Pause(h.ctx, syncPause)
			continue
		default:
			h.takeLead()
		}
		select {
		case <-changed:
		case <-h.ctx.Done():
		}
	}
}

// ensureShared is called under mu.
func (h *Hub) ensureShared() *deliver.Shared {
	if h.shared == nil {
		h.shared = deliver.Start(h.broker, h.logger)
	}
	return h.shared
}

func (h *Hub) takeLead() {
	h.mu.Lock()
	h.ensureShared()
	h.mu.Unlock()
	var stored []*session.Session
	_ = h.sessions.Look(h.ctx, func(v broker.SessionView) { stored = v.Ledger.Sessions() }) // the operator is not refused
	for _, s := range stored {
		h.schedule(s.Key, 0)
	}
}

func (h *Hub) endConnections(why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.connections {
		c.end(why)
	}
}

// standDown stops what only a leader does.
func (h *Hub) standDown() {
	h.mu.Lock()
	for key := range h.timers {
		h.stopTimer(key)
	}
	shared := h.shared
	h.shared = nil
	h.mu.Unlock()
	if shared != nil {
		shared.Stop()
	}
}

// complain logs what a client of 3.1.1, or a message of QoS 0, has no other way to show.
func (h *Hub) complain(what string, key session.Key, why error) {
	level := slog.LevelDebug
	h.complaints.Do(func() { level = slog.LevelInfo })
	h.logger.Log(h.ctx, level, what, "token", key.Owner, "client", key.Client, "reason", why)
}
