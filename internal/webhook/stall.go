package webhook

import "time"

// stallTime is how long a full window may go with no request ending before it widens.
const stallTime = 500 * time.Millisecond

// watchForStall is called with r.mu held.
func (r *run) watchForStall(e *endpoint) {
	ended := e.ended
	time.AfterFunc(stallTime, func() { r.update(func() { r.schedule.widenIfStalled(e, ended) }) })
}

// widenIfStalled makes room beside requests that are stuck, so that they hold up only
// their own keys and subscriptions. ended is what e.ended was when its window filled.
func (s *schedule) widenIfStalled(e *endpoint, ended uint32) {
	if e.watched = false; e.busy == 0 {
		return // it may have been retired since
	}
	if e.ended == ended {
		e.window = max(e.window, min(2*e.busy, widestWindow))
	}
	s.review(e)
}
