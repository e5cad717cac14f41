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
	cost := publishTime(count, perSecond)
	if wait = u.owed(p, now) + min(cost, time.Second) - time.Second; wait > 0 {
		return wait
	}
	u.charge(p, cost, now)
	return 0
}

// owed is how long a token's rate will take to cover what it has published. It and charge need u.mu.
func (u *usage) owed(p *access.Principal, now time.Time) time.Duration {
	if until, known := u.paidUntil[p.Name()]; known {
		return max(until.Sub(now), 0)
	}
	return 0
}

func (u *usage) charge(p *access.Principal, cost time.Duration, now time.Time) {
	if u.paidUntil == nil {
		u.paidUntil = map[string]time.Time{}
	}
	if len(u.paidUntil) >= u.sweepAt {
		maps.DeleteFunc(u.paidUntil, func(_ string, until time.Time) bool { return until.Before(now) })
		u.sweepAt = 2*len(u.paidUntil) + 64
	}
	u.paidUntil[p.Name()] = now.Add(u.owed(p, now) + cost)
}

// Charge counts publications that a link has stored against its token's rate, and
// returns how long the link must wait before it stores more. p may be nil.
func (f *Federation) Charge(p *access.Principal, count int) (wait time.Duration) {
	perSecond := p.Limits().PublicationsPerSecond
	if perSecond == 0 {
		return 0
	}
	u, now := &f.broker.tokens.usage, time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	if count > 0 {
		u.charge(p, publishTime(count, perSecond), now)
	}
	return max(u.owed(p, now)-time.Second, 0)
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
