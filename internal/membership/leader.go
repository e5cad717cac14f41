package membership

import (
	"context"

	"github.com/tidings/tidings/internal/store"
)

// Confirm returns the leader's answer to a call made after Confirm was called,
// or ErrNoMajority. It writes nothing.
func (r *Roll) Confirm(ctx context.Context) (leader Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, store.Patience, ErrNoMajority)
	defer cancel()
	asked := r.callSoon()
	err = r.await(ctx, func() bool {
		leader = r.confirmed
		return leader.Call > asked
	})
	return leader, err
}

// HasMajority reports whether a leader has been confirmed lately.
func (r *Roll) HasMajority() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confirmed.Call > 0 && r.now()-r.confirmed.Call < store.Patience
}

// IsLeader reports whether this node leads the journal.
func (r *Roll) IsLeader() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confirmed.Node == r.options.Node && r.now()-r.confirmed.Call < liveFor
}

// confirmedLeader returns the answer of a leader whose term another member
// shares. Its Call is the earlier of the two.
func confirmedLeader(answers map[string]Answer) (best Answer, found bool) {
	for _, leader := range answers {
		for _, other := range answers {
			call := min(leader.Call, other.Call)
			if leader.Leads && other.Node != leader.Node && other.Group == leader.Group && other.Term == leader.Term && call > best.Call {
				best, found = leader, true
				best.Call = call
			}
		}
	}
	return best, found
}
