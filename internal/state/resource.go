package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// MaxResources bounds the resources of a kind that has no bound of its own.
const MaxResources = 100_000

// A resourceTable files resources by kind, and then by key. Each kind is
// counted alone, so that one which is full stops no other.
type resourceTable map[string]map[string]*entry.Resource

// kindOf returns the first segment of a key: "/sources/" of "/sources/github".
func kindOf(key string) string {
	if key == "" {
		return ""
	}
	end := strings.IndexByte(key[1:], '/')
	if end < 0 {
		return ""
	}
	return key[:end+2]
}

func (t resourceTable) put(r *entry.Resource) {
	kind := kindOf(r.Key)
	if r.Value == "" {
		delete(t[kind], r.Key)
		return
	}
	if t[kind] == nil {
		t[kind] = map[string]*entry.Resource{}
	}
	t[kind][r.Key] = r
}

func (t resourceTable) sorted() (all []*entry.Resource) {
	for _, ofKind := range t {
		all = slices.AppendSeq(all, maps.Values(ofKind))
	}
	slices.SortFunc(all, func(a, b *entry.Resource) int { return strings.Compare(a.Key, b.Key) })
	return all
}

func (s *State) putResource(e *entry.Resource) error {
	switch kindOf(e.Key) {
	case incarnationPrefix:
		e = s.beginIncarnation(e)
	case watchedPrefix:
		s.putWatched(e)
		return nil
	}
	if !s.storeResource(e, MaxResources) {
		return problem.New(problem.LimitReached, "a broker holds at most %d pull points and registrations", MaxResources)
	}
	return nil
}

func (s *State) putResourceIf(e *entry.PutResource) error {
	if e.Conditional {
		current := ""
		if r := s.Resource(e.Resource.Key); r != nil && !r.ExpiredAt(s.now) {
			current = r.Value
		}
		if entry.DigestOf(current) != e.Old {
			return problem.New(problem.VersionMismatch, "the resource has changed")
		}
	}
	if !s.storeResource(&e.Resource, e.MaxCount) {
		return problem.New(problem.LimitReached, "there are too many resources of this kind")
	}
	return nil
}

// storeResource reports false if e would be one too many of its kind.
func (s *State) storeResource(e *entry.Resource, maxCount uint64) bool {
	if ofKind := s.resources[kindOf(e.Key)]; e.Value != "" && ofKind[e.Key] == nil && uint64(len(ofKind)) >= maxCount {
		for key, r := range ofKind {
			if r.ExpiredAt(s.now) {
				s.changeResource(&entry.Resource{Key: key})
			}
		}
		if uint64(len(ofKind)) >= maxCount {
			return false
		}
	}
	s.changeResource(e)
	return true
}

func (s *State) changeResource(e *entry.Resource) {
	s.resources.put(e)
	s.wakeups.Resources = append(s.wakeups.Resources, e)
}

// Resource returns a stored value, which may have expired, or nil.
func (s *State) Resource(key string) *entry.Resource { return s.resources[kindOf(key)][key] }

// Resources returns, in no order, those whose keys have a prefix of one segment
// or more. They never change, and may have expired.
func (s *State) Resources(prefix string) (found []*entry.Resource) {
	for key, r := range s.resources[kindOf(prefix)] {
		if strings.HasPrefix(key, prefix) {
			found = append(found, r)
		}
	}
	return found
}
