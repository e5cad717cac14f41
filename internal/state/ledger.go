package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/delta"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
)

// A ledger is what entries decide about a subscription. It is the same on every
// node after the same entries, however far the feed has come.
type ledger struct {
	// acked is the last seq settled.
	acked   uint64
	version uint32
	// epoch counts the changes of consumer.
	epoch uint32

	*activity
	handedOut handedOut
	// exactHandOut: the notification with that seq is a match at that position.
	exactHandOut bool
	paused       bool
	nameBytes    uint16
	// slot is this node's own, but fits in the room that is left here.
	slot uint32

	number uint64
	// text is the name, of nameBytes, and then the filter, packed with the profile's sample.
	text string
	*profile
}

func (l *ledger) name() string { return l.text[:l.nameBytes] }

func (l *ledger) id() notification.SubscriptionID {
	return notification.SubscriptionID{Created: uint64(l.created.Time), Number: l.number}
}

func (l *ledger) filterText() string { return delta.Unpack(l.text[l.nameBytes:], l.sample) }

// keepOnlyName is for a deleted subscription.
func (l *ledger) keepOnlyName(name string) {
	l.profile, l.text, l.nameBytes = &deletedProfile, strings.Clone(name), uint16(len(name))
}

// handedOut is the furthest that any node has delivered since level.Isolation.
type handedOut struct {
	seq, position uint64
}

// feedLimits records how entries have changed or restrained a feed.
type feedLimits struct {
	// allowance is the zero one while the subscription has the first allowance.
	allowance feed.Allowance
	// cutAt is the log time of the latest cut, and markedAt that of the latest
	// change that a feed must meet.
	cutAt, markedAt int64
}

func (l *ledger) ensureLimits() *feedLimits {
	if l.limits == nil {
		own := *l.profile
		own.limits, l.profile = &feedLimits{}, &own
	}
	return l.limits
}

// cutSince reports whether a cut has renumbered what was offered at a log time.
func (l *ledger) cutSince(asOf int64) bool { return l.limits != nil && l.limits.cutAt > asOf }

func (l *ledger) markedSince(asOf int64) bool { return l.limits != nil && l.limits.markedAt > asOf }

func (l *ledger) settings() feed.Settings {
	return feed.Settings{Version: l.version, Filter: l.wholeFilter(), MaxHolding: l.policy.MaxHolding}
}

// deliveryState is the part of a ledger that exists only while something has
// gone wrong with delivery, or a work queue has jobs under way.
type deliveryState struct {
	charges []charge
	// batched is the last seq of a webhook batch that failed as a whole.
	batched uint64
	// doubt is the last seq that the consumer may have taken without saying so.
	doubt uint64
	// condemned is the last seq that is to be a dead letter whatever its attempts.
	condemned uint64
	// suspect is the last seq of a pull whose lease lapsed, and triedAlone the last
	// that has failed since with nothing else to blame.
	suspect, triedAlone uint64
	// table takes the place of all those, and of the ledger's claim.
	table *jobTable

	lastError    string
	failingSince int64
	retryAt      int64
	pauseReason  string

	pending *pendingChange

	letters        []*notification.Notification
	letterBytes    int
	lettersDropped uint64
	// lettersRemoved counts those that were redriven or discarded.
	lettersRemoved uint64
}

// A charge is failed attempts of every unacknowledged notification up to a
// seq. Hand-outs always start at the first of those, so this describes them all.
type charge struct {
	through uint64
	count   int
}

func (l *ledger) ensureDeliveryState() *deliveryState {
	if l.delivery == nil {
		l.active().delivery = &deliveryState{}
	}
	return l.delivery
}

func (d *deliveryState) empty() bool {
	return len(d.charges) == 0 && d.doubt == 0 && d.lastError == "" && d.retryAt == 0 && d.pauseReason == "" &&
		d.pending == nil && len(d.letters) == 0 && d.lettersDropped+d.lettersRemoved == 0 && d.table == nil && d.failingSince == 0
}

func (d *deliveryState) charge(through uint64) {
	if i := slices.IndexFunc(d.charges, func(c charge) bool { return c.through == through }); i >= 0 {
		d.charges[i].count++
	} else {
		d.charges = append(d.charges, charge{through, 1})
	}
}

// forget drops what concerned the notifications up to acked.
func (d *deliveryState) forget(acked uint64) {
	d.charges = slices.DeleteFunc(d.charges, func(c charge) bool { return c.through <= acked })
	d.retryAt = 0
	if d.doubt <= acked {
		d.doubt = 0
	}
	if d.batched <= acked {
		d.batched = 0
	}
	if d.condemned <= acked {
		d.condemned = 0
	}
	if d.suspect <= acked {
		d.suspect, d.triedAlone = 0, 0
	}
}

// attempts counts the failed tries of a notification.
func (l *ledger) attempts(seq uint64) (count int) {
	if l.delivery != nil {
		if j := l.jobAt(seq); j != nil {
			return int(j.attempts)
		}
		for _, c := range l.delivery.charges {
			if c.through >= seq {
				count += c.count
			}
		}
	}
	return count
}

// outOfAttempts reports whether the next notification is to be a dead letter. One
// that has failed only as part of a webhook's batch, or of a pull that lapsed, first
// gets a try of its own.
func (l *ledger) outOfAttempts() bool {
	limit := int(l.policy.MaxAttempts)
	if l.delivery != nil && l.delivery.condemned > l.acked {
		return true
	}
	if l.delivery == nil || limit == 0 || l.isSuspect() && l.delivery.triedAlone <= l.acked {
		return false
	}
	if l.delivery.batched > l.acked {
		limit = max(limit, 2)
	}
	return l.attempts(l.acked+1) >= limit
}

// isSuspect reports whether the next notification must be pulled alone.
func (l *ledger) isSuspect() bool { return l.delivery != nil && l.delivery.suspect > l.acked }

// inDoubt counts the seqs in doubt, and returns the first and the last.
func (l *ledger) inDoubt() (count, first, last uint64) {
	t := l.jobTable()
	if t == nil {
		last = l.doubtThrough()
		return last - l.acked, l.acked + 1, last
	}
	for i := range t.jobs {
		if t.jobs[i].inDoubt() {
			count, last = count+1, l.acked+1+uint64(i)
			first = cmp.Or(first, last)
		}
	}
	return count, first, last
}

// doubtThrough returns the last seq in doubt, or acked if none is. It knows nothing of jobs.
func (l *ledger) doubtThrough() uint64 {
	through := l.acked
	if l.claim != nil {
		through = max(through, l.claimedThrough)
	}
	if l.delivery != nil {
		through = max(through, l.delivery.doubt)
	}
	return through
}

// triedThrough returns the last seq that the consumer is known to have been sent.
func (l *ledger) triedThrough() uint64 {
	through := l.doubtThrough()
	if l.delivery != nil {
		for _, c := range l.delivery.charges {
			through = max(through, c.through)
		}
	}
	return through
}
