package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/topic"
)

// ErrStale refuses a command for a session that has ended, or that a later connection has.
var ErrStale error = problem.New(problem.VersionMismatch, "the session has ended, or another connection has taken it over")

// ErrNoWill refuses a PublishWill for a session that has none.
var ErrNoWill error = problem.New(problem.NotFound, "the session has no will")

// A Ledger is not safe for concurrent use. The zero Ledger is empty.
type Ledger struct {
	// sessions goes by owner, and then by client.
	sessions map[string]map[string]*Session
	count    int
	used     budget
	// subscriptions counts those in force by owner, and groups the shared ones by group.
	subscriptions, groups counts
	generation            uint64

	retained     topic.Tree[*Retained]
	retainedUsed budget
	notRetained  uint64
}

// A Moment is where in the journal a command applies.
type Moment struct {
	// Position is that of the latest publication, and Time the entry's log time.
	Position uint64
	Time     int64
	// MaxSubscriptions is how many the sessions of the command's token may have in all.
	MaxSubscriptions int
}

// Stats are a ledger's gauges.
type Stats struct {
	Sessions, SessionBytes, Retained, RetainedBytes int
	// NotRetained counts the messages that were published but found no room to be retained, since the process started.
	NotRetained uint64
}

// Stats returns the current figures.
func (l *Ledger) Stats() Stats {
	return Stats{l.count, l.used.total, l.retained.Len(), l.retainedUsed.total, l.notRetained}
}

// Session returns a session or nil. The next command may change it, so keep only a Clone.
func (l *Ledger) Session(key Key) *Session { return l.sessions[key.Owner][key.Client] }

// Sessions returns them all, in no order. They may be kept, as later commands change copies.
func (l *Ledger) Sessions() []*Session {
	l.generation++
	all := make([]*Session, 0, l.count)
	for _, owned := range l.sessions {
		all = slices.AppendSeq(all, maps.Values(owned))
	}
	return all
}

// SubscriptionsOf counts the subscriptions in a token's sessions.
func (l *Ledger) SubscriptionsOf(owner string) int { return l.subscriptions[owner] }

// GroupMembers counts the subscriptions to a shared group.
func (l *Ledger) GroupMembers(group string) int { return l.groups[group] }

// Apply carries out a command, or refuses it and changes nothing.
func (l *Ledger) Apply(command Command, at Moment) (Effects, error) {
	effects := Effects{Position: at.Position}
	if open, opens := command.(*Open); opens {
		err := l.open(open, at, &effects)
		return effects, err
	}
	s := l.Session(command.Target().Key)
	if s == nil || s.Epoch != command.Target().Epoch {
		return effects, ErrStale
	}
	s = l.changeable(s)
	var err error
	switch c := command.(type) {
	case *Close:
		if s.Closed, s.Expiry = cmp.Or(s.Closed, at.Time), c.Expiry; !c.KeepWill {
			s.Will = nil
		}
	case *PublishWill:
		if s.Will == nil {
			err = ErrNoWill
		}
		s.Will = nil
	case *End:
		l.remove(s, &effects)
		return effects, nil
	case *Subscribe:
		l.subscribe(s, c, at, &effects)
	case *Unsubscribe:
		l.unsubscribe(s, c, &effects)
	case *Deliver:
		err = l.deliver(s, c, at)
	case *Receive:
		err = l.receive(s, c)
	}
	if l.resize(s, s.measure()); s.Closed != 0 && s.Expiry == 0 && s.Will == nil {
		l.remove(s, &effects)
	}
	return effects, err
}

// EndOwned removes the sessions of a token that has ended, with their wills.
func (l *Ledger) EndOwned(owner string) (effects Effects) {
	for _, s := range l.sessions[owner] {
		l.remove(s, &effects)
	}
	return effects
}

func (l *Ledger) open(c *Open, at Moment, effects *Effects) error {
	old := l.Session(c.Key)
	s, resumed := &Session{Cursor: at.Position}, old != nil && !c.Clean && old.ResumableAt(at.Time)
	if resumed {
		s = old.Clone()
	}
	s.Fence, s.Expiry, s.Closed, s.Scope, s.Will = Fence{c.Key, at.Time}, c.Expiry, 0, c.Scope, c.Will
	stored := resumed || c.Expiry > 0 || c.Will != nil
	if stored {
		before := cmp.Or(old, &Session{Fence: s.Fence})
		if err := l.checkGrowth(before, s.measure()-before.bytes, false); err != nil {
			return err
		}
	}
	if resumed {
		if l.remove(old, new(Effects)); s.Scope != old.Scope {
			effects.Wanted, effects.Unwanted = s.AppendWanted(nil), true
		}
	} else if old != nil {
		l.remove(old, effects)
	}
	if stored {
		l.add(s)
		effects.Session, effects.Resumed = s.Clone(), resumed
	}
	return nil
}

// changeable puts a copy in the place of a session that a reader may hold.
func (l *Ledger) changeable(s *Session) *Session {
	if s.generation != l.generation {
		s = s.Clone()
		s.generation, l.sessions[s.Owner][s.Client] = l.generation, s
	}
	return s
}

func (l *Ledger) resize(s *Session, bytes int) {
	if bytes != s.bytes {
		l.used.add(s.Owner, bytes-s.bytes)
		s.bytes = bytes
	}
}

func (l *Ledger) add(s *Session) {
	if l.sessions == nil {
		l.sessions = map[string]map[string]*Session{}
	}
	if l.sessions[s.Owner] == nil {
		l.sessions[s.Owner] = map[string]*Session{}
	}
	l.sessions[s.Owner][s.Client], s.generation, s.bytes = s, l.generation, 0
	l.count++
	l.resize(s, s.measure())
	for i := range s.Subscriptions {
		l.countIn(s, &s.Subscriptions[i])
	}
}

// remove leaves s itself as it is.
func (l *Ledger) remove(s *Session, effects *Effects) {
	if delete(l.sessions[s.Owner], s.Client); len(l.sessions[s.Owner]) == 0 {
		delete(l.sessions, s.Owner)
	}
	l.count--
	l.used.add(s.Owner, -s.bytes)
	for i := range s.Subscriptions {
		l.countOut(s, &s.Subscriptions[i], effects)
	}
}
