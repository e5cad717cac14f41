package deliver

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/topic"
)

// A sub is one version of a subscription.
type sub struct {
	session.Subscription
	target
	// stopPull is set while an $inbox or a $share is delivering.
	stopPull context.CancelFunc
}

// inboxName is that of an $inbox, or of a shared group's subscription.
func (s *sub) inboxName() string { return cmp.Or(s.inbox, s.Group) }

func (s *sub) holdsAt(position uint64) bool {
	return position > s.After && (s.Through == 0 || position <= s.Through)
}

func (s *sub) appendID(ids []uint32) []uint32 {
	if s.ID == 0 || slices.Contains(ids, s.ID) {
		return ids
	}
	return append(ids, s.ID)
}

func (s *sub) bytes() int { return len(s.Filter) + len(s.Where) }

// memoryBytes estimates what a table takes for it, with its parsed wheres.
func (s *sub) memoryBytes() int {
	const fixedBytes, perTopicByte, perWhereByte = 512, 4, 32
	return fixedBytes + perTopicByte*len(s.topics) + perWhereByte*(s.bytes()-len(s.topics))
}

// sameAs reports whether two versions agree in all but their ranges.
func (s *sub) sameAs(other *sub) bool {
	settings := other.Subscription
	settings.After, settings.Through = s.After, s.Through
	return s.Subscription == settings
}

// A table is a session's subscriptions, and the replaced versions that still judge its backlog.
type table struct {
	subs []*sub
	// plain holds those that are not pulled, by their topic filters.
	plain topic.Tree[[]*sub]
	usage
}

// usage is what counts against a session's limits.
type usage struct {
	current, replaced, pulled, bytes int
	// acknowledged counts the plain versions with a QoS above 0.
	acknowledged int
}

func (u *usage) count(s *sub, change int) {
	u.bytes += change * s.bytes()
	if s.Through == 0 {
		u.current += change
	} else {
		u.replaced += change
	}
	if s.pulled() {
		u.pulled += change
	} else if s.QoS > 0 {
		u.acknowledged += change
	}
}

// admit counts a new version that replaces old, which may be nil, or refuses it.
func (u *usage) admit(s, old *sub) error {
	if old != nil && s.sameAs(old) {
		return nil
	}
	next := *u
	if next.count(s, +1); old != nil {
		if next.count(old, -1); !old.pulled() {
			next.replaced, next.bytes = next.replaced+1, next.bytes+old.bytes()
		}
	}
	switch {
	case next.current > MaxSubscriptions:
		return problem.New(problem.LimitReached, "a session has at most %d subscriptions", MaxSubscriptions)
	case next.pulled > MaxPulled:
		return problem.New(problem.LimitReached, "a session has at most %d subscriptions to $inbox and $share", MaxPulled)
	case next.replaced > MaxSubscriptions:
		return problem.New(problem.LimitReached, "%d changes wait for the backlog to reach them; take some messages first", MaxSubscriptions)
	case next.bytes > MaxSubscriptionBytes:
		return problem.New(problem.LimitReached, "a session's filters are at most %d KiB in all", MaxSubscriptionBytes>>10)
	}
	*u = next
	return nil
}

// find returns the version of a subscription that is in force, or nil.
func (t *table) find(filter string) *sub {
	for _, s := range t.subs {
		if s.Through == 0 && s.Filter == filter {
			return s
		}
	}
	return nil
}

func (t *table) add(s *sub) {
	t.subs = append(t.subs, s)
	if t.count(s, +1); !s.pulled() {
		others, _ := t.plain.Get(s.topics)
		t.plain.Set(s.topics, append(others, s))
	}
}

// end makes a position the last for which a plain version holds.
func (t *table) end(s *sub, position uint64) {
	t.count(s, -1)
	s.Through = position
	t.count(s, +1)
}

// remove drops the versions that a function picks, and stops their pulls.
func (t *table) remove(picks func(*sub) bool) (removed bool) {
	t.subs = slices.DeleteFunc(t.subs, func(s *sub) bool {
		if !picks(s) {
			return false
		}
		removed = true
		t.count(s, -1)
		if others, _ := t.plain.Get(s.topics); s.pulled() {
			s.stopPull()
		} else if len(others) == 1 {
			t.plain.Delete(s.topics)
		} else {
			t.plain.Set(s.topics, slices.DeleteFunc(others, func(other *sub) bool { return other == s }))
		}
		return true
	})
	return removed
}

// dropPassed removes the replaced versions that hold for nothing after a position.
func (t *table) dropPassed(position uint64) bool {
	return t.replaced > 0 && t.remove(func(s *sub) bool { return s.Through != 0 && s.Through <= position })
}

// filter is for the watch.
func (t *table) filter() string {
	var targets []*target
	for _, s := range t.subs {
		if !s.pulled() {
			targets = append(targets, &s.target)
		}
	}
	return superset(targets)
}
