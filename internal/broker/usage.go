package broker

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
)

// usage counts, by name, what tokens with limits use on this node.
type usage struct {
	mu      sync.Mutex
	watches map[string]int
	// paidUntil is when a token's rate will have covered all that it has published.
	// It may be up to a second ahead of the clock, which is the burst.
	paidUntil map[string]time.Time
	// sweepAt is the size at which paidUntil is next rid of what has passed.
	sweepAt int
}

// publishTime is how long a rate takes to cover so many publications.
func publishTime(count int, perSecond float64) time.Duration {
	return time.Duration(min(float64(count)/perSecond*float64(time.Second), math.MaxInt64/2))
}

// chargePublications counts a batch against a token's rate, or says how long it
// must wait. A batch of more than a second's worth passes if nothing is owed, and
// is paid for afterwards. p may be nil.
func (u *usage) chargePublications(p *access.Principal, count int, now time.Time) (wait time.Duration) {
	perSecond := p.Limits().PublicationsPerSecond
	if perSecond == 0 {
		return 0
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	cost, owed := publishTime(count, perSecond), time.Duration(0)
	if until, known := u.paidUntil[p.Name()]; known {
		owed = max(until.Sub(now), 0)
	}
	if wait = owed + min(cost, time.Second) - time.Second; wait > 0 {
		return wait
	}
	if u.paidUntil == nil {
		u.paidUntil = map[string]time.Time{}
	}
	if len(u.paidUntil) >= u.sweepAt {
		maps.DeleteFunc(u.paidUntil, func(_ string, until time.Time) bool { return until.Before(now) })
		u.sweepAt = 2*len(u.paidUntil) + 64
	}
	u.paidUntil[p.Name()] = now.Add(owed + cost)
	return 0
}

// refundPublications undoes the charge for a batch that was not stored.
func (u *usage) refundPublications(p *access.Principal, count int) {
	if perSecond := p.Limits().PublicationsPerSecond; perSecond != 0 {
		u.mu.Lock()
		defer u.mu.Unlock()
		if until, known := u.paidUntil[p.Name()]; known {
			u.paidUntil[p.Name()] = until.Add(-publishTime(count, perSecond))
		}
	}
}

// forget gives a name a fresh start, for a new token.
func (u *usage) forget(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.paidUntil, name)
}

func errRate(p *access.Principal, wait time.Duration) error {
	err := problem.New(problem.LimitReached, "the token %q may publish %g a second; nothing was stored, and there is room in %s",
		p.Name(), p.Limits().PublicationsPerSecond, (wait + time.Millisecond).Truncate(time.Millisecond))
	err.RetryAfter = wait
	return err
}

// openWatch counts a watch, and returns what to call when it ends.
func (u *usage) openWatch(p *access.Principal) (closed func(), err error) {
	most, name := p.Limits().Watches, p.Name()
	if most == 0 {
		return func() {}, nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.watches[name] >= most {
		return nil, problem.New(problem.LimitReached, "the token %q has its limit of %d watches open; close one first", name, most)
	}
	if u.watches == nil {
		u.watches = map[string]int{}
	}
	u.watches[name]++
	return sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.watches[name]--; u.watches[name] == 0 {
			delete(u.watches, name)
		}
	}), nil
}
