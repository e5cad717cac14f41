package state

import (
	"slices"

	"github.com/tidings/tidings/internal/notification"
)

// trouble is the part of a subscription that exists only while something has
// gone wrong with its delivery.
type trouble struct {
	charges []charge
	// batched is the last seq of a webhook batch that failed as a whole.
	batched uint64
	// doubt is the last seq that the consumer may have taken without saying so.
	doubt uint64

	lastError   string
	retryAt     int64
	pauseReason string

	hole    hole
	pending *pendingChange

	letters        []*notification.Notification
	lettersDropped uint64
}

// A charge is failed attempts of every unacknowledged notification up to a
// seq. Hand-outs always start at the first of those, so this describes them all.
type charge struct {
	through uint64
	count   int
}

func (sub *sub) troubled() *trouble {
	if sub.trouble == nil {
		sub.trouble = &trouble{}
	}
	return sub.trouble
}

func (t *trouble) over() bool {
	return len(t.charges) == 0 && t.doubt == 0 && t.lastError == "" && t.retryAt == 0 && t.pauseReason == "" &&
		t.hole.through == 0 && t.pending == nil && len(t.letters) == 0 && t.lettersDropped == 0
}

func (t *trouble) charge(through uint64) {
	if i := slices.IndexFunc(t.charges, func(c charge) bool { return c.through == through }); i >= 0 {
		t.charges[i].count++
	} else {
		t.charges = append(t.charges, charge{through, 1})
	}
}

// forget drops what concerned the notifications up to acked.
func (t *trouble) forget(acked uint64) {
	t.charges = slices.DeleteFunc(t.charges, func(c charge) bool { return c.through <= acked })
	t.retryAt = 0
	if t.doubt <= acked {
		t.doubt = 0
	}
	if t.batched <= acked {
		t.batched = 0
	}
	if t.hole.through <= acked {
		t.hole = hole{}
	}
}

// attempts counts the failed tries of a notification.
func (sub *sub) attempts(seq uint64) (count int) {
	if sub.trouble != nil {
		for _, c := range sub.trouble.charges {
			if c.through >= seq {
				count += c.count
			}
		}
	}
	return count
}

// outOfAttempts reports whether the next notification is to be buried. One that
// has failed only as part of a webhook's batch first gets a try of its own.
func (sub *sub) outOfAttempts() bool {
	limit := sub.spec.Policy.MaxAttempts
	if sub.trouble == nil || limit == 0 {
		return false
	}
	if sub.trouble.batched > sub.acked {
		limit = max(limit, 2)
	}
	return sub.attempts(sub.acked+1) >= limit
}

// doubtThrough returns the last seq in doubt, or acked if none is.
func (sub *sub) doubtThrough() uint64 {
	through := sub.acked
	if sub.claim != nil {
		through = max(through, sub.claimedThrough)
	}
	if sub.trouble != nil {
		through = max(through, sub.trouble.doubt)
	}
	return through
}
