package membership

import (
	"context"
	"slices"
	"time"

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
func (r *Roll) IsLeader() bool { return r.Leader() == r.options.Node }

// Leader names the node that leads the journal, or is "" if none has been confirmed lately.
func (r *Roll) Leader() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.now()-r.confirmed.Call >= liveFor {
		return ""
	}
	return r.confirmed.Node
}

// confirmedLeader returns the answer of a leader whose term a majority of its
// voters share. Its Call is the earliest of theirs.
//
// While a space moves it has four voters, of which three are needed. Voters change
// one at a time, so that majority meets any that could have elected a later leader.
func confirmedLeader(answers map[string]Answer) (best Answer, found bool) {
	for _, leader := range answers {
		if !leader.Leads {
			continue
		}
		var calls []time.Duration
		for _, other := range answers {
			if other.Group == leader.Group && other.Term == leader.Term && leader.counts(other) {
				calls = append(calls, other.Call)
			}
		}
		majority := max(len(leader.Voters), store.ClusterSize)/2 + 1
		if len(calls) < majority {
			continue
		}
		slices.Sort(calls)
		if call := min(leader.Call, calls[len(calls)-majority]); call > best.Call {
			best, found = leader, true
			best.Call = call
		}
	}
	return best, found
}

// counts reports whether a member is one of the replicas that this answer of a
// leader names. One of the first release names none, and has no other members.
func (a *Answer) counts(member Answer) bool {
	return len(a.Voters) == 0 || slices.Contains(a.Voters, member.id)
}

// isAnsweredBy reports whether all the replicas that this answer of a leader names are among some members.
func (a *Answer) isAnsweredBy(members []Answer) bool {
	count := 0
	for _, member := range members {
		if a.counts(member) {
			count++
		}
	}
	return count >= max(len(a.Voters), store.ClusterSize)
}
