package limit

import "context"

// A seat is one connection's entry in the server's accounts. It belongs to the goroutine that serves the connection.
type seat struct {
	server *Server
	charge charge
	// These two are written under the lock of the census.
	tenant  tenantKeys
	vacated bool
}

// recharge leaves the connection with no charge if it is refused.
func (s *seat) recharge(next charge) error {
	s.discharge()
	held, spare, err := s.server.book(next)
	if err != nil {
		return err
	}
	if s.charge = next; next.lasting || held > briefPastShare {
		if err = s.checkShare(s.server.freeForRequests(), spare); err != nil {
			s.discharge()
		}
	}
	return err
}

func (s *seat) discharge() {
	if s.charge.bytes > 0 {
		s.server.refund(s.charge)
		s.charge = charge{}
	}
}

// admit charges for a request, with the part of its body that Reserve leaves out.
func (s *seat) admit(space string, bodyBytes int64) error {
	if bodyBytes < 0 || bodyBytes > freeBytes {
		bodyBytes = freeBytes
	}
	return s.recharge(charge{payer{space: space}, requestBytes + bodyBytes})
}

// Stay must come after CheckRequest, and before a request waits for long, as a watch does.
// It is refused while there is still room for other tenants, and for brief requests.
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
