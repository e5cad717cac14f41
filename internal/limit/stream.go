package limit

import (
	"net/http"
	"sync/atomic"
	"time"
)

// keptForHTTP is the part of all connections, one in so many, that streams may not have.
// However many devices connect, an operator can then still ask what is going on.
const keptForHTTP = 16

// A Place is a connection's part of the server's limit.
type Place struct {
	// seat is nil unless the server counts the connection as served. count is nil if it is a request's, which gives it up itself.
	seat  *seat
	count *atomic.Int64
	// Excess is set for a connection past the limit, which may only be told so.
	Excess bool
	// Patience is how long the client may take over its first message.
	Patience time.Duration
}

// Assign counts the connection for a tenant, or refuses it if that has its share. It is not for one that is Excess.
func (p Place) Assign(t Tenant) error {
	s := p.seat
	s.assign(t)
	free := s.server.freeForStreams()
	if err := s.checkShare(free, free); err != nil {
		return err
	}
	if s.charge.bytes == 0 {
		return nil
	}
	return s.recharge(charge{payer{t.Space, true}, s.charge.bytes})
}

// Passing must come after Assign, and before the connection is passed on to another member.
func (p Place) Passing(space string) error {
	return p.seat.recharge(charge{payer{space, true}, p.seat.charge.bytes + passingBytes})
}

// Free must be called once, when the connection has closed.
func (p Place) Free() {
	if p.count == nil {
		return
	}
	if p.seat != nil {
		p.seat.discharge()
		p.seat.vacate()
	}
	p.count.Add(-1)
}

// PlaceStream counts a long-lived connection of another protocol, since it uses
// the same files as those of HTTP. Without a place, it must be closed unanswered.
func (s *Server) PlaceStream() (place Place, found bool) {
	if s.served.Add(1); s.freeForStreams() >= 0 {
		return Place{seat: &seat{server: s}, count: &s.served, Patience: headerTimeout}, true
	}
	s.served.Add(-1)
	s.turnedAway.Add(1)
	if !s.hasRoomForExcess() {
		return Place{}, false
	}
	s.excess.Add(1)
	return Place{count: &s.excess, Excess: true, Patience: excessLife}, true
}

// PlaceUpgraded is PlaceStream for a request's own connection, which is counted already.
func (s *Server) PlaceUpgraded(r *http.Request) Place {
	c := connOf(r.Context())
	if c == nil {
		return Place{Patience: headerTimeout}
	} else if c.isExcess() {
		return Place{Excess: true, Patience: excessLife}
	}
	// Until Assign, all such connections count as one space's.
	if s.freeForStreams() < 0 || c.admit("", 0) != nil {
		s.turnedAway.Add(1)
		return Place{Excess: true, Patience: excessLife}
	}
	return Place{seat: &c.seat, Patience: headerTimeout}
}

// freeForStreams is negative if those that are counted may not all be kept.
func (s *Server) freeForStreams() int64 {
	return s.freeUnder(s.options.Connections-s.options.Connections/keptForHTTP, streamPercent)
}

func (s *Server) hasRoomForExcess() bool {
	return s.excess.Load() < int64(min(maxExcess, spareFiles()/4))
}
