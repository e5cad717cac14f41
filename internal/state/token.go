package state

import (
	"cmp"
	"strings"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// A stored token is a resource. The state cannot read its value, but sees to it
// that its end and the pausing of its subscriptions are one step.

// MaxTokens bounds the stored tokens of one space.
const MaxTokens = 100_000

// The reasons for a pause.
const (
	tokenRevoked = "its owner's token was revoked"
	tokenExpired = "its owner's token expired"
)

// ownedPrefix is that of the resources, such as pull points, which a new token of the same name would take over.
const ownedPrefix = "/wsn/"

func (s *State) putToken(e *entry.Token) error {
	r := &entry.Resource{Key: entry.TokenPrefix + e.Name, Value: e.Value, Expires: e.Expires}
	switch old := s.Resource(r.Key); {
	case e.Value == "" && old == nil:
		return problem.New(problem.NotFound, "there is no token named %q", e.Name)
	case e.Value == "":
		s.tokenExpiries.remove(old.Expires, expiryID(old))
		s.changeResource(r)
		s.endSessions(e.Name)
		s.pauseOwned(map[string]bool{e.Name: true}, tokenRevoked)
		return nil
	case old != nil:
		return problem.New(problem.AlreadyExists, "a token named %q exists already", e.Name)
	case s.ownsAnything(e.Name):
		return problem.New(problem.AlreadyExists,
			"the name %q still owns subscriptions, pull points or registrations; delete them or give them another owner, or use another name", e.Name)
	case len(s.resources[entry.TokenPrefix]) >= MaxTokens:
		return problem.New(problem.LimitReached, "a space holds at most %d tokens; revoke one first", MaxTokens)
	}
	s.endSessions(e.Name) // any are from a token of that name in the token file
	s.changeResource(r)
	s.scheduleExpiry(r)
	return nil
}

func (s *State) ownsAnything(name string) bool {
	for _, r := range s.resources[ownedPrefix] {
		if r.Owner == name && !r.ExpiredAt(s.now) {
			return true
		}
	}
	return s.countByOwner[name] > 0
}

func expiryID(token *entry.Resource) uint64 { return entry.DigestOf(token.Value)[0] }

// scheduleExpiry passes over a resource that is no token.
func (s *State) scheduleExpiry(r *entry.Resource) {
	if name, isToken := strings.CutPrefix(r.Key, entry.TokenPrefix); isToken && r.Expires != 0 {
		s.tokenExpiries.add(r.Expires, expiryID(r), name)
		s.wakeups.Due = true
	}
}

func (s *State) expireTokens() {
	if s.tokenExpiries.next() > s.now {
		return
	}
	names := map[string]bool{}
	for name, due := s.tokenExpiries.popDue(s.now); due; name, due = s.tokenExpiries.popDue(s.now) {
		s.changeResource(&entry.Resource{Key: entry.TokenPrefix + name})
		s.endSessions(name)
		names[name] = true
	}
	s.pauseOwned(names, tokenExpired)
}

// pauseOwned goes by slot, whose order is this node's own, but no pause bears on another.
func (s *State) pauseOwned(owners map[string]bool, reason string) {
	left := 0
	for name := range owners {
		left += s.countByOwner[name]
	}
	for i := len(s.slots) - 1; i >= 0 && left > 0; i-- {
		if sub := s.slots[i]; sub != nil && sub.watch == nil && owners[sub.owner] {
			left--
			s.snapshotBeforeWrite(sub)
			s.setPaused(sub, true)
			sub.ensureDeliveryState().pauseReason = reason
		}
	}
}

// lostItsToken reports whether the subscription is paused since its owner's token ended.
func (l *ledger) lostItsToken() bool {
	return l.delivery != nil && (l.delivery.pauseReason == tokenRevoked || l.delivery.pauseReason == tokenExpired)
}

// checkTenants refuses an entry that a revocation has overtaken, or that would
// give an owner too many subscriptions. added says how many each is to gain.
func (s *State) checkTenants(tenants []entry.Tenant, added map[string]int) error {
	for _, t := range tenants {
		if t.Token != (entry.Key{}) {
			if r := s.Resource(entry.TokenPrefix + t.Name); r == nil || entry.DigestOf(r.Value) != t.Token {
				return problem.New(problem.Forbidden, "the token %q has been revoked, or has expired", t.Name)
			}
		}
		if owned, more := s.countByOwner[t.Name]+s.sessions.SubscriptionsOf(t.Name), added[t.Name]; t.MaxSubscriptions > 0 && more > 0 && owned+more > t.MaxSubscriptions {
			return problem.New(problem.LimitReached,
				"the token %q may own %d subscriptions, and would have %d; delete some first", t.Name, t.MaxSubscriptions, owned+more)
		}
	}
	return nil
}

// CheckOwners refuses a Create for the sake of the tokens that would own its subscriptions.
func (s *State) CheckOwners(e *entry.Create) error {
	if len(e.Tenants) == 0 {
		return nil
	}
	added := map[string]int{}
	for i := range e.Definitions {
		added[cmp.Or(e.Definitions[i].Owner, e.Owner)]++
	}
	return s.checkTenants(e.Tenants, added)
}

// ownerAfter returns who owns a subscription once a change has taken effect.
func ownerAfter(sub *sub, e *entry.Change) string {
	if e.NewOwner == nil {
		return sub.owner
	}
	return *e.NewOwner
}

// setOwner moves all that is counted by owner, but for the attempts on record.
// The endpoint of a webhook is left to handOver.
func (s *State) setOwner(sub *sub, owner string) {
	count := func(sign int) {
		s.countOwned(sub.owner, sign)
		sub.inbox.count(sub, sign)
		if sub.delivery != nil {
			s.countLetters(sub, sub.delivery.letters, sign)
		}
	}
	count(-1)
	s.renameOwner(sub, owner)
	count(+1)
	for i := range s.replays[sub.number] {
		s.replays[sub.number][i].Owner = owner
	}
}

func (s *State) renameOwner(sub *sub, owner string) {
	s.countHeld(sub, 0)
	own := *sub.profile
	own.owner, sub.profile = owner, &own
	if sub.feed != nil {
		s.countHeld(sub, sub.feed.stats.HoldingBytes)
	}
}
