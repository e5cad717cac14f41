package limit

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/problem"
)

// About what a connection takes in stacks and buffers, and what each of the others adds.
// At these sizes, DefaultConnections would take more than a small machine has.
const (
	connectionBytes = 24 << 10
	tlsBytes        = 24 << 10
	requestBytes    = 24 << 10
	passingBytes    = 24 << 10
)

const (
	// As connections fill these percentages of the memory limit, streams of other protocols are refused,
	// then requests that last, then new connections, and last the requests of those that are open.
	streamPercent, lastingPercent, openPercent, requestPercent = 52, 56, 59, 62
	// A lower limit is taken to be this one: it is a goal for the collector, and no machine's size.
	minMemoryBytes = 256 << 20
	// A space may have so many eighths of what the others leave.
	spaceEighths = 7
)

// An account adds up the memory of connections.
type account struct {
	// extraBytes is beyond bytesEach.
	extraBytes atomic.Int64
	refusals   atomic.Uint64

	mu      sync.Mutex
	byPayer map[payer]int64
}

// A payer is a space's brief requests or its lasting ones, so that its watches cannot stop its publishers.
type payer struct {
	space   string
	lasting bool
}

// A charge is what one connection's present use takes, beyond bytesEach.
type charge struct {
	payer
	bytes int64
}

func (s *Server) bytesEach() int64 {
	if s.options.TLS != nil {
		return connectionBytes + tlsBytes
	}
	return connectionBytes
}

func (s *Server) connectionsBytes() int64 {
	return s.served.Load()*s.bytesEach() + s.account.extraBytes.Load()
}

// roomBytes is negative if connections take more than that much of memory.
func (s *Server) roomBytes(percent int64) int64 {
	if s.options.MemoryBytes == 0 {
		return math.MaxInt64 / 2
	}
	return max(s.options.MemoryBytes, minMemoryBytes)/100*percent - s.connectionsBytes()
}

var (
	errTooManyRequests = problem.New(problem.LimitReached,
		"this space has as many requests under way as the broker's memory allows; nothing was done, so send this one again")
	errTooManyLasting = problem.New(problem.LimitReached,
		"this space has as many watches, waiting pulls and other lasting connections as the broker's memory allows; close some, or give it more memory")
)

func (s *Server) book(c charge) error {
	percent, refusal := int64(requestPercent), errTooManyRequests
	if c.lasting {
		percent, refusal = lastingPercent, errTooManyLasting
	}
	a := &s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.byPayer[c.payer] + s.bytesEach() + c.bytes
	if left := own + s.roomBytes(percent) - c.bytes; own > left/8*spaceEighths {
		a.refusals.Add(1)
		return refusal
	}
	a.byPayer[c.payer] = own
	a.extraBytes.Add(c.bytes)
	return nil
}

func (s *Server) refund(c charge) {
	a := &s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPayer[c.payer] -= s.bytesEach() + c.bytes; a.byPayer[c.payer] == 0 {
		delete(a.byPayer, c.payer)
	}
	a.extraBytes.Add(-c.bytes)
}

// recharge leaves the connection with no charge if it is refused.
func (c *conn) recharge(next charge) error {
	c.discharge()
	err := c.server.book(next)
	if err == nil {
		c.charge = next
	}
	return err
}

func (c *conn) discharge() {
	if c.charge.bytes > 0 {
		c.server.refund(c.charge)
		c.charge = charge{}
	}
}

// admit charges for a request, with the part of its body that Reserve leaves out.
func (c *conn) admit(space string, bodyBytes int64) error {
	if bodyBytes < 0 || bodyBytes > freeBytes {
		bodyBytes = freeBytes
	}
	return c.recharge(charge{payer{space: space}, requestBytes + bodyBytes})
}

// Stay must come after CheckRequest, and before a request waits for long, as a watch does.
// It is refused while there is still room for other spaces, and for brief requests.
func Stay(ctx context.Context) error {
	return amend(ctx, func(c *charge) { c.lasting = true })
}

// Passing must come after CheckRequest, and before a request is passed on to another member.
func Passing(ctx context.Context, lasting bool) error {
	return amend(ctx, func(c *charge) { c.lasting, c.bytes = lasting, c.bytes+passingBytes })
}

func amend(ctx context.Context, change func(*charge)) error {
	c := connOf(ctx)
	if c == nil || c.charge.bytes == 0 {
		return nil
	}
	next := c.charge
	if change(&next); next == c.charge {
		return nil
	}
	return c.recharge(next)
}

// PassStream is Passing for a connection of another protocol. Call done when it has closed.
func (s *Server) PassStream(space string) (done func(), err error) {
	passing := charge{payer{space, true}, passingBytes}
	if err := s.book(passing); err != nil {
		return nil, err
	}
	return func() { s.refund(passing) }, nil
}
