package state

import (
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/entry"
)

func (s *State) recordAttempts(e *entry.Attempts) {
	sub := s.byNumber.get(e.Number)
	if sub == nil || s.claims[e.Receipt] == nil {
		return
	}
	for _, a := range e.Attempts {
		s.attemptLog.Add(sub.owner, sub.number, a, e.BudgetBytes)
	}
}

// Attempts returns a subscription's latest attempts, newest first.
func (s *State) Attempts(number uint64) []attempt.Attempt { return s.attemptLog.Of(number) }
