package state

import "github.com/tidings/tidings/internal/subscription"

// maxNotedFilters bounds what is kept for a reader that has fallen behind.
const maxNotedFilters = 1 << 16

// WantedChanges tells what has happened to the filters that a space asks its links for.
type WantedChanges struct {
	// Added holds the new filters of subscriptions, and Watched those of watches.
	Added   []subscription.Filter
	Watched []WatchedFilter
	// Overflowed says that they were too many to hold, and Removed that some filter may no longer be wanted.
	Overflowed, Removed bool
}

// Any reports whether anything has happened.
func (c *WantedChanges) Any() bool {
	return len(c.Added)+len(c.Watched) > 0 || c.Overflowed || c.Removed
}

// NoteWantedIn has changes noted in c from now on, or nowhere if that is nil.
func (s *State) NoteWantedIn(c *WantedChanges) { s.wanted = c }

func (s *State) noteWanted(filter subscription.Filter) {
	if c := s.wanted; c.makeRoom() {
		c.Added = append(c.Added, filter)
	}
}

// makeRoom reports whether one more filter should be noted in c, which may be nil.
func (c *WantedChanges) makeRoom() bool {
	if c != nil && len(c.Added)+len(c.Watched) == maxNotedFilters {
		*c = WantedChanges{Overflowed: true}
	}
	return c != nil && !c.Overflowed
}

func (s *State) noteUnwanted() {
	if s.wanted != nil {
		s.wanted.Removed = true
	}
}

// AppendWanted appends the filters of the subscriptions in so many slots from first on, and reports
// whether more slots follow. One that is paused still collects a backlog, so only those that have ended are left out.
func (s *State) AppendWanted(filters []subscription.Filter, first, slots int) (_ []subscription.Filter, more bool) {
	end := min(first+slots, len(s.slots))
	for _, sub := range s.slots[min(first, end):end] {
		if sub != nil && sub.watch == nil && !sub.ended {
			filters = append(filters, sub.settings().Filter)
		}
	}
	return filters, end < len(s.slots)
}
