package session

import (
	"slices"

	"github.com/tidings/tidings/internal/problem"
)

func (l *Ledger) subscribe(s *Session, c *Subscribe, at Moment, effects *Effects) {
	if !slices.ContainsFunc(s.Subscriptions, func(sub Subscription) bool { return sub.Match != "" }) {
		s.Cursor = at.Position // nothing before it is wanted
	}
	effects.Refusals = make([]error, len(c.Subscriptions))
	for i, sub := range c.Subscriptions {
		sub.After, sub.Through = at.Position, 0
		effects.Refusals[i] = l.addVersion(s, sub, at, effects)
	}
}

func (l *Ledger) addVersion(s *Session, sub Subscription, at Moment, effects *Effects) error {
	place, more, keepsOld := s.current(sub.Filter), sub.bytes(), false
	switch {
	case s.has(sub): // many clients subscribe again each time that they connect
		return nil
	case place >= 0:
		old := &s.Subscriptions[place]
		// The old version still judges the backlog.
		if keepsOld = old.Match != "" && max(s.Cursor, old.After) < at.Position; !keepsOld {
			more -= old.bytes()
		}
	case s.countCurrent() >= MaxSubscriptions:
		return problem.New(problem.LimitReached, "a session has at most %d subscriptions", MaxSubscriptions)
	case l.subscriptions[s.Owner] >= at.MaxSubscriptions:
		return problem.New(problem.LimitReached, "the token %q has as many subscriptions as it may; delete some first", s.Owner)
	}
	if err := l.checkGrowth(s, more, false); err != nil {
		return err
	}
	l.countIn(s, &sub)
	if place >= 0 {
		l.countOut(s, &s.Subscriptions[place], effects)
		if s.Subscriptions[place].Through = at.Position; !keepsOld {
			s.Subscriptions = slices.Delete(s.Subscriptions, place, place+1)
		}
	}
	s.Subscriptions = append(s.Subscriptions, sub)
	l.resize(s, s.bytes+more)
	effects.Wanted = s.appendWanted(effects.Wanted, &sub)
	return nil
}

func (l *Ledger) unsubscribe(s *Session, c *Unsubscribe, effects *Effects) {
	named := make(map[string]bool, len(c.Filters))
	for _, filter := range c.Filters {
		named[filter] = true
	}
	s.Subscriptions = slices.DeleteFunc(s.Subscriptions, func(sub Subscription) bool {
		if named[sub.Filter] {
			l.countOut(s, &sub, effects)
		}
		return named[sub.Filter]
	})
}

// countIn and countOut pass over a version that has been replaced.
func (l *Ledger) countIn(s *Session, sub *Subscription) {
	if sub.Through != 0 {
		return
	}
	if l.subscriptions.add(s.Owner, +1); sub.Group != "" {
		l.groups.add(sub.Group, +1)
	}
}

func (l *Ledger) countOut(s *Session, sub *Subscription, effects *Effects) {
	if sub.Through != 0 {
		return
	}
	l.subscriptions.add(s.Owner, -1)
	if effects.Unwanted = effects.Unwanted || sub.Match != ""; sub.Group != "" {
		l.groups.add(sub.Group, -1)
	}
}
