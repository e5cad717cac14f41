package limit

import (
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

// freeUnder is how many more connections fit under both a number and a percentage of memory.
func (s *Server) freeUnder(connections int, percent int64) int64 {
	room := s.roomBytes(percent)
	if room < 0 {
		return -1
	}
	return min(int64(connections)-s.served.Load(), room/s.bytesEach())
}

var (
	errTooManyRequests = problem.New(problem.LimitReached,
		"this space has as many requests under way as the broker's memory allows; nothing was done, so send this one again")
	errTooManyLasting = problem.New(problem.LimitReached,
		"this space has as many watches, waiting pulls and other lasting connections as the broker's memory allows; close some, or give it more memory")
)

// book also returns how many such connections the payer now has, and how many more it has room for.
func (s *Server) book(c charge) (held, spare int64, err error) {
	percent, refusal := int64(requestPercent), errTooManyRequests
	if c.lasting {
		percent, refusal = lastingPercent, errTooManyLasting
	}
	a, each := &s.account, s.bytesEach()+c.bytes
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.byPayer[c.payer] + each
	allowed := (own + s.roomBytes(percent) - c.bytes) / 8 * spaceEighths
	if own > allowed {
		a.refusals.Add(1)
		return 0, 0, refusal
	}
	a.byPayer[c.payer] = own
	a.extraBytes.Add(c.bytes)
	return own / each, (allowed - own) / each, nil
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
