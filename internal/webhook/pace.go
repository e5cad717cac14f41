package webhook

import (
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/timing"
)

// longestNap is how soon an endpoint that waits learns of a new rate, or that its
// subscriptions are gone.
const longestNap = 2 * time.Second

// A pace says when an endpoint may have its next request. Only the node that sends
// to the endpoint knows it.
type pace struct {
	// rate is in requests a second; 0 is no limit.
	rate float64
	// lastTurn is when the latest request was sent, or will be.
	lastTurn time.Time
	// heldUntil is the end of the longest wait that the endpoint has asked for.
	heldUntil time.Time
}

func (p *pace) nextTurn() time.Time {
	if p.rate == 0 {
		return time.Time{}
	}
	return p.lastTurn.Add(time.Duration(float64(time.Second) / p.rate))
}

// untilClaim returns how long it is until more deliveries should be claimed.
func (p *pace) untilClaim(now time.Time) time.Duration {
	return max(p.heldUntil.Sub(now), p.nextTurn().Sub(now.Add(broker.RateLead)), 0)
}

// A job is a delivery that has been claimed.
type job struct {
	*broker.Delivery
	// sent is the part of it that goes out, which may be nothing.
	sent *broker.Delivery
	// turn is when it may go, or zero if that is too far off to hold a claim for.
	turn time.Time
}

// plan gives a delivery the next turn.
func (p *pace) plan(d *broker.Delivery, now time.Time) *job {
	j := &job{Delivery: d, sent: withoutNotices(d)}
	p.rate = d.Rate
	if wait := max(p.nextTurn().Sub(now), 0); wait <= longestNap && len(j.sent.Notifications) > 0 {
		j.turn = now.Add(wait)
		p.lastTurn = j.turn
	}
	return j
}

func (p *pace) holdUntil(end time.Time) {
	if end.After(p.heldUntil) {
		p.heldUntil = end
	}
}

// awaitTurn reports whether a job may be sent.
func (r *run) awaitTurn(e *endpoint, j *job) bool {
	if wait := time.Until(j.turn); wait > 0 {
		timing.Pause(r.taking, wait)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !j.turn.IsZero() && !time.Now().Before(e.pace.heldUntil)
}

// nap keeps an endpoint out of its lane if it is too early for it, and reports whether it did.
func (r *run) nap(e *endpoint) bool {
	wait := e.pace.untilClaim(time.Now())
	if wait == 0 {
		return false
	}
	e.wanted = false // the broker is asked again
	time.AfterFunc(min(wait, longestNap), func() {
		if r.taking.Err() != nil {
			return
		}
		rate, ready, err := r.broker.PeekEndpoint(r.taking, e.key)
		r.update(func() {
			e.pace.rate, e.claimed, e.wanted = rate, false, e.wanted || ready || err != nil
			r.schedule.review(e)
		})
	})
	return true
}
