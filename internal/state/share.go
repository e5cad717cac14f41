package state

import "github.com/tidings/tidings/internal/entry"

// An Allotment is what the other spaces of the process leave a state for now. As with
// Options, it bears on what a subscription gets only through entries.
type Allotment struct {
	// QueuedElsewhere is how much of Options.QueueBytes they use, and QueueLimit
	// how much of it would be this state's if the largest gave way.
	QueuedElsewhere, QueueLimit int
	// HoldingBytes replaces Options.HoldingBytes.
	HoldingBytes int64
}

// Allot may be called between any two records.
func (s *State) Allot(share Allotment) {
	s.queuedElsewhere, s.queueLimit, s.options.HoldingBytes = share.QueuedElsewhere, share.QueueLimit, share.HoldingBytes
}

// Usage is how much a state has of what spaces share.
type Usage struct {
	QueuedBytes, DeadLetterBytes, AttemptBytes int
	HoldingBytes                               int64
	// RequestIDs counts idempotency keys and producers.
	Subscriptions, RequestIDs, Deliveries int
	// Lagging counts feeds. VacatedBytes is memory that they have left to others, and will need again.
	Lagging, VacatedBytes int
}

// Usage is cheap enough for every turn at the state.
func (s *State) Usage() Usage {
	ids, deliveries := s.requests.Len()
	return Usage{
		QueuedBytes: s.queuedBytes(), DeadLetterBytes: s.stats.DeadLetterBytes, AttemptBytes: s.attemptLog.Bytes(),
		HoldingBytes: s.feeds.Pool.HeldBytes(), Subscriptions: s.byNumber.count, RequestIDs: ids, Deliveries: deliveries,
		Lagging: s.stats.Scanning, VacatedBytes: s.index.VacatedBytes(),
	}
}

// ShortenQueues has a lane shorten the longest queues that nobody reads.
func (s *State) ShortenQueues() { s.wantReclaim, s.wakeups.Scan = true, true }

// AwaitsMemory reports whether PlanAllowances may have work that no wakeup will announce.
func (s *State) AwaitsMemory() bool {
	return len(s.wantAllowance)+len(s.wantMemory)+len(s.capped) > 0 || s.feeds.Pool.HeldBytes() > s.holdingShare(pressureShare)
}

// ExpiredKeys counts the idempotency keys that an entry at a log time could free.
func (s *State) ExpiredKeys(now int64) int { return s.requests.Expired(now) }

// HasClaims reports whether anything is handed out and not settled.
func (s *State) HasClaims() bool { return len(s.claims) > 0 }

func (s *State) shed(e *entry.Shed) {
	for s.stats.DeadLetterBytes > max(e.DeadLetterBytes, 0) {
		s.pushOutLetter(s.largestLetterHolder())
	}
	s.attemptLog.Shrink(e.AttemptBytes)
	s.requests.Shed(s.now, e.Deliveries)
}
