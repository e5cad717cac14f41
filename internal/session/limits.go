package session

import "github.com/tidings/tidings/internal/problem"

// These decide what an entry does, so a change to one needs a new level.
const (
	// MaxSubscriptions and MaxInFlight bound one session, and so does MaxSessionBytes.
	MaxSubscriptions = 1024
	MaxInFlight      = 4096
	MaxSessionBytes  = 4 << 20
	// MaxBytes bounds the sessions of a space, and MaxRetainedBytes its retained messages.
	// One token may have a quarter of each, and the operator all.
	MaxBytes         = 256 << 20
	MaxRetainedBytes = 256 << 20
)

// About what each thing takes in memory, besides its texts.
const (
	sessionBytes      = 320
	willBytes         = 64
	subscriptionBytes = 128
	deliveryBytes     = 64
	receivedBytes     = 2
	retainedBytes     = 256
)

// A budget counts bytes in all, and for each token.
type budget struct {
	total   int
	byOwner counts
}

// counts holds no zeros.
type counts map[string]int

func (c *counts) add(name string, n int) {
	if *c == nil {
		*c = counts{}
	}
	if (*c)[name] += n; (*c)[name] == 0 {
		delete(*c, name)
	}
}

func (b *budget) add(owner string, bytes int) {
	b.total += bytes
	b.byOwner.add(owner, bytes)
}

// check refuses to let the total grow by more, and an owner's part by moreOwned, beyond a limit.
func (b *budget) check(owner string, more, moreOwned, limit int, what string) error {
	switch {
	case more > 0 && b.total+more > limit:
		return problem.New(problem.LimitReached, "the %s of this space are at their limit of %d MiB", what, limit>>20)
	case moreOwned > 0 && owner != "" && b.byOwner[owner]+moreOwned > limit/4:
		return problem.New(problem.LimitReached, "the %s of the token %q are at their limit of %d MiB", what, owner, limit/4>>20)
	}
	return nil
}

// checkGrowth refuses to let a session grow past the limits. Traffic may go on to
// twice a space's and a token's, so that new sessions cannot stop the older ones.
func (l *Ledger) checkGrowth(s *Session, more int, isTraffic bool) error {
	if more > 0 && s.bytes+more > MaxSessionBytes {
		return problem.New(problem.LimitReached, "the session is at its limit of %d MiB", MaxSessionBytes>>20)
	}
	limit := MaxBytes
	if isTraffic {
		limit *= 2
	}
	return l.used.check(s.Owner, more, more, limit, "MQTT sessions")
}

func (s *Session) measure() int {
	bytes := sessionBytes + len(s.Owner) + len(s.Client) + len(s.Scope) + s.Will.bytes() + receivedBytes*len(s.Received)
	for i := range s.Subscriptions {
		bytes += s.Subscriptions[i].bytes()
	}
	for i := range s.InFlight {
		bytes += s.InFlight[i].bytes()
	}
	return bytes
}

func (w *Will) bytes() int {
	if w == nil {
		return 0
	}
	return willBytes + len(w.Data) + len(w.Origin)
}

func (s *Subscription) bytes() int {
	return subscriptionBytes + len(s.Filter) + len(s.Where) + len(s.Match) + len(s.Group)
}

func (d *Delivery) bytes() int { return deliveryBytes + len(d.Topic) + 4*len(d.SubscriptionIDs) }

// Growth estimates the bytes that an Open or a Subscribe would add. It is 0 or less for one that repeats what is there.
func (l *Ledger) Growth(command Command) (bytes int) {
	s := l.Session(command.Target().Key)
	switch c := command.(type) {
	case *Open:
		if s != nil {
			return c.Will.bytes() - s.Will.bytes()
		}
		if c.Expiry > 0 || c.Will != nil {
			return (&Session{Fence: c.Target(), Scope: c.Scope, Will: c.Will}).measure()
		}
	case *Subscribe:
		for _, sub := range c.Subscriptions {
			if s == nil || !s.has(sub) {
				bytes += sub.bytes()
			}
		}
	}
	return bytes
}
