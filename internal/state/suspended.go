package state

import (
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
)

// A lagging feed's terms stay in the live index, suspended. If it gave their memory up,
// other subscriptions would be let in, and there would be none when it came back.

// places are a feed's terms in the live index.
type places struct {
	handles []index.Handle
	// later is for the changes of filter that it has yet to meet. It is nil if there are none.
	later *[]laterPlaces
}

type laterPlaces struct {
	version uint32
	handles []index.Handle
}

func (s *State) suspend(handles []index.Handle) {
	for _, handle := range handles {
		s.index.Suspend(handle)
	}
}

func (s *State) addSuspended(sub *sub, pattern *language.Pattern) []index.Handle {
	handles := engine.AddTerms(s.index, pattern, sub.slot, nil)
	s.suspend(handles)
	return handles
}

// addLaterPlaces is for a version that a lagging feed is still to reach. pattern, if it is not nil, is its filter as parsed.
func (s *State) addLaterPlaces(sub *sub, next feed.Settings, pattern *language.Pattern) {
	if pattern == nil {
		if feed.ParseWork(&next.Filter) > feed.CostlyWork {
			return // others must not wait for it
		}
		var err error
		if pattern, err = feed.Parse(next.Filter); err != nil {
			s.fail(err)
			return
		}
	}
	p := &sub.feed.places
	if p.later == nil {
		p.later = new([]laterPlaces)
	}
	*p.later = append(*p.later, laterPlaces{next.Version, s.addSuspended(sub, pattern)})
}

// restorePlaces takes the patterns of a storedSub.
func (s *State) restorePlaces(sub *sub, patterns []*language.Pattern) {
	if len(patterns) == 0 {
		return
	}
	sub.feed.handles = s.addSuspended(sub, patterns[0])
	for _, m := range sub.lag.marks {
		if m.Kind == feed.MarkFilter {
			patterns = patterns[1:]
			s.addLaterPlaces(sub, m.Settings, patterns[0])
		}
	}
}

// removePassedPlaces frees those of the filters that a lagging feed has left behind.
func (s *State) removePassedPlaces(sub *sub) {
	for p := &sub.feed.places; p.later != nil && (*p.later)[0].version <= sub.lag.settings.Version; {
		s.removeHandles(p.handles)
		if p.handles, *p.later = (*p.later)[0].handles, (*p.later)[1:]; len(*p.later) == 0 {
			p.later = nil
		}
	}
}

func (f *subFeed) takePlaces() (taken places) {
	taken, f.places = f.places, places{}
	return taken
}

func (s *State) removePlaces(p places) {
	if s.removeHandles(p.handles); p.later != nil {
		for _, later := range *p.later {
			s.removeHandles(later.handles)
		}
	}
}

func (s *State) removeHandles(handles []index.Handle) {
	for _, handle := range handles {
		s.index.Remove(handle)
	}
}
