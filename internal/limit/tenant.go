package limit

import (
	"hash/maphash"
	"net/http"
	"sync"

	"github.com/tidings/tidings/internal/problem"
)

// A tenant may have so many times as many connections as are still free. A token
// meets its share before its space does, which leaves room for the space's other tokens.
const tokenTimes, spaceTimes = 15, 31

// briefPastShare is how many brief requests a space may have under way whatever the
// shares, so that a tenant whose devices or watches fill its share can still publish.
const briefPastShare = 64

// A Tenant is whom a connection counts for. It need not be authenticated, since a
// stranger who can fill a tenant's share can as easily take all connections.
type Tenant struct {
	Space string
	// Secret is that of a token that has a share of its own, or "".
	Secret string
	// Exempt is set for one that may have all connections.
	Exempt bool
}

// tenantKeys are hashes, so that no secret or long name is kept. Zero stands for no share.
type tenantKeys struct{ space, token uint64 }

var tenantSeed = maphash.MakeSeed()

func (t Tenant) keys() (k tenantKeys) {
	if t.Exempt {
		return k
	}
	if k.space = maphash.String(tenantSeed, t.Space); t.Secret != "" {
		k.token = maphash.Comparable(tenantSeed, t)
	}
	return k
}

// A census counts each tenant's connections.
type census struct {
	mu     sync.Mutex
	counts map[uint64]int64
}

func (c *census) add(k tenantKeys, n int64) {
	for _, key := range [...]uint64{k.space, k.token} {
		if key == 0 {
			continue
		}
		if c.counts[key] += n; c.counts[key] == 0 {
			delete(c.counts, key)
		}
	}
}

// assign counts the connection for a tenant, in place of the one that used it before.
func (s *seat) assign(t Tenant) {
	next, c := t.keys(), &s.server.census
	if next == s.tenant {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.vacated {
		c.add(s.tenant, -1)
		c.add(next, 1)
		s.tenant = next
	}
}

// vacate may be called from any goroutine, once.
func (s *seat) vacate() {
	c := &s.server.census
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(s.tenant, -1)
	s.vacated = true
}

var (
	errSpaceHasItsShare = problem.New(problem.LimitReached, "this space has its share of the broker's connections; close some")
	errTokenHasItsShare = problem.New(problem.LimitReached, "this token has its share of the broker's connections; close some")
)

// checkShare is told how many more connections there is room for in all, and in the tenant's space.
func (s *seat) checkShare(free, freeInSpace int64) (err error) {
	free, freeInSpace = max(free, 0), max(min(free, freeInSpace), 0)
	if s.tenant == (tenantKeys{}) || s.server.served.Load() <= freeInSpace {
		return nil // nobody can be near a share
	}
	c := &s.server.census
	c.mu.Lock()
	defer c.mu.Unlock()
	switch { // this connection is left out, so that a tenant's first is always within its share
	case c.counts[s.tenant.token]-1 > tokenTimes*freeInSpace:
		err = errTokenHasItsShare
	case c.counts[s.tenant.space]-1 > spaceTimes*free:
		err = errSpaceHasItsShare
	default:
		return nil
	}
	s.server.overShare.Add(1)
	return err
}

// freeForRequests counts as for streams, so that watches leave room for other tenants' devices too.
// Once that room is gone, tenants share what is kept for HTTP.
func (s *Server) freeForRequests() int64 {
	return max(s.freeForStreams(), s.freeUnder(s.options.Connections, openPercent)/keptForHTTP)
}

// Assign must come before anything is written. It counts a request's connection for a tenant, until
// another uses it. If the tenant has its share, the connection is closed after the reply and not left idle.
func Assign(w http.ResponseWriter, r *http.Request, t Tenant) {
	c := connOf(r.Context())
	if c == nil || c.isExcess() {
		return
	}
	if c.assign(t); t.Exempt {
		return
	}
	if free := c.server.freeForRequests(); c.checkShare(free, free) != nil {
		w.Header().Set("Connection", "close")
	}
}
