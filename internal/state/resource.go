package state

import (
	"maps"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// MaxResources bounds the values that front ends keep here.
const MaxResources = 100_000

func (s *State) putResource(e *entry.Resource) error {
	if e.Value == "" {
		delete(s.resources, e.Key)
		return nil
	}
	if s.resources[e.Key] == nil && len(s.resources) >= MaxResources {
		maps.DeleteFunc(s.resources, func(_ string, r *entry.Resource) bool { return r.Expires != 0 && r.Expires <= s.now })
		if len(s.resources) >= MaxResources {
			return problem.New(problem.LimitReached, "a broker holds at most %d pull points and registrations", MaxResources)
		}
	}
	s.resources[e.Key] = e
	return nil
}

// Resource returns a stored value, which may have expired, or nil.
func (s *State) Resource(key string) *entry.Resource { return s.resources[key] }
