package state

import (
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// checkSource refuses a delivery that was admitted by settings no longer in
// force, so that a node which lags cannot accept a secret that was withdrawn.
func (s *State) checkSource(e *entry.Publish) error {
	if !e.FromSource() {
		return nil
	}
	if r := s.Resource(e.Owner); r == nil || entry.SourceDigest(r.Value) != e.Digest {
		return problem.New(problem.VersionMismatch, "the source has changed")
	}
	return nil
}
