package link

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/link/socket"
	"github.com/tidings/tidings/internal/problem"
)

const (
	// maxGuests bounds the connections of one token. It leaves room for some that are being replaced.
	maxGuests = federation.MaxLinks + 32
	// largeAtOnce is how many large messages those connections may be reading.
	largeAtOnce = 8
	// helloTime is how long a connection has to say which link it is.
	helloTime = 10 * time.Second
)

// guests are the accepted connections of one token.
type guests struct {
	count int
	turns socket.Turns
}

// Accept serves another site's link over a request's connection, until either end ends it or the
// request's token is revoked. If it returns an error, it has written nothing.
func (r *Runner) Accept(w http.ResponseWriter, request *http.Request) error {
	p, err := access.Require(request.Context(), access.Link)
	if err != nil {
		return err
	}
	if err := socket.Check(request); err != nil {
		return err
	}
	// The level and the site's name are settled before a Session needs them.
	if err := r.federation.EnsureNamed(r.ctx); err != nil {
		return err
	}
	turns, err := r.addGuest(p.Name())
	if err != nil {
		return err
	}
	defer r.removeGuest(p.Name())
	if conn, err := socket.Accept(w, request); err == nil {
		ctx, cancel := context.WithCancelCause(r.ctx)
		defer cancel(nil)
		defer context.AfterFunc(request.Context(), func() { cancel(context.Cause(request.Context())) })()
		conn.Share(turns)
		c := r.newConnection(conn)
		c.guest = p
		c.bound.Store(p.Filter())
		_ = c.serve(ctx) // the link shows why, and the other end has been told
	}
	return nil
}

func (r *Runner) addGuest(token string) (socket.Turns, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.guests[token]
	switch {
	case r.ctx.Err() != nil:
		return nil, errStopping
	case g == nil:
		g = &guests{turns: socket.NewTurns(largeAtOnce)}
	case g.count >= maxGuests:
		return nil, problem.New(problem.LimitReached, "the token has its limit of %d connections of links", maxGuests)
	}
	if r.guests == nil {
		r.guests = map[string]*guests{}
	}
	r.guests[token] = g
	g.count++
	r.workers.Add(1)
	return g.turns, nil
}

func (r *Runner) removeGuest(token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.guests[token].count--; r.guests[token].count == 0 {
		delete(r.guests, token)
	}
	r.workers.Done()
}

// welcome begins the Session of an accepted connection.
func (c *connection) welcome(ctx context.Context) error {
	var first arrival
	select {
	case first = <-c.arrivals:
	case <-time.After(helloTime):
		return errors.New("no greeting came")
	case <-c.closed:
		return c.whyClosed
	}
	hello, ok := first.message.(*federation.Hello)
	if first.err != nil {
		return first.err
	} else if !ok {
		return errors.New("the first message is not a greeting")
	}
	r := c.runner
	start, err := r.federation.PositionAt(ctx, time.Now().UnixNano()-max(hello.Age, 0))
	if err != nil {
		return err
	}
	guest := federation.Guest{Owner: c.guest.Name(), Filter: c.guest.Filter().String(), Start: start}
	r.mu.Lock()
	for id, live := range r.links {
		if live.connection != nil {
			guest.Connected = append(guest.Connected, id)
		}
	}
	r.mu.Unlock()
	c.session = federation.Accept(hello, guest)
	return nil
}
