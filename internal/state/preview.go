package state

import (
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/index"
)

// A Preview is the first publications of an entry, matched while it was on its way through the journal.
type Preview = index.Preview

const maxPreviewed = 4 * runEvents

// Preview returns nil if matching ahead is not worth while. Alone among the methods of
// s, it may be called at any time, from any goroutine.
func (s *State) Preview(e *entry.Publish) *Preview {
	data := make([][]byte, 0, min(e.Count, maxPreviewed))
	for event := range e.Events(1, 0) {
		if data = append(data, event.Data); len(data) == maxPreviewed {
			break
		}
	}
	return s.index.Preview(data, maxAheadSlowWork)
}

// ApplyPreviewed is Apply, and uses up the entry's preview, which may be nil. The result is the same without one.
func (s *State) ApplyPreviewed(h entry.Header, e entry.Entry, p *Preview) Result {
	s.scratch.preview = p
	result := s.Apply(h, e)
	if s.scratch.preview = nil; p != nil {
		p.Recycle()
	}
	return result
}

// previewed returns the results of the entry that is being applied, if any still hold.
func (s *State) previewed() []index.Result {
	if s.scratch.preview == nil {
		return nil
	}
	return s.index.Results(s.scratch.preview)
}
