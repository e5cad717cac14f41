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
	count *atomic.Int64
	// Excess is set for a connection past the limit, which may only be told so.
	Excess bool
	// Patience is how long the client may take over its first message.
	Patience time.Duration
}

// Free must be called once, when the connection has closed.
func (p Place) Free() {
	if p.count != nil {
		p.count.Add(-1)
	}
}

// PlaceStream counts a long-lived connection of another protocol, since it uses
// the same files as those of HTTP. Without a place, it must be closed unanswered.
func (s *Server) PlaceStream() (place Place, found bool) {
	if s.served.Add(1); s.hasRoomForStreams() {
		return Place{count: &s.served, Patience: headerTimeout}, true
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
	if c != nil && c.isExcess() {
		return Place{Excess: true, Patience: excessLife}
	}
	// Its space is not known yet, so all such connections count as one space's.
	if !s.hasRoomForStreams() || c != nil && c.recharge(charge{payer{lasting: true}, requestBytes}) != nil {
		s.turnedAway.Add(1)
		return Place{Excess: true, Patience: excessLife}
	}
	return Place{Patience: headerTimeout}
}

// hasRoomForStreams reports whether those that are counted may all be kept.
func (s *Server) hasRoomForStreams() bool {
	return s.served.Load() <= int64(s.options.Connections-s.options.Connections/keptForHTTP) && s.roomBytes(streamPercent) >= 0
}

func (s *Server) hasRoomForExcess() bool {
	return s.excess.Load() < int64(min(maxExcess, spareFiles()/4))
}
