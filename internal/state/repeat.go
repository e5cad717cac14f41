package state

import (
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A Create's idempotency key is kept with those of publications, under the same
// bounds. Its answer is subscriptions' numbers, where theirs is positions.

func keyOf(e *entry.Create) *entry.Publish {
	return &entry.Publish{Key: e.Key, Digest: e.Digest, Owner: e.KeyOwner}
}

// repeatedCreate reports whether e has been applied before, and answers it if so.
func (s *State) repeatedCreate(e *entry.Create) (status *subscription.Status, repeated bool, err error) {
	if e.Key == (entry.Key{}) {
		return nil, false, nil
	}
	s.requests.Expire(s.now)
	answer, repeated, err := s.requests.Lookup(keyOf(e))
	if err != nil {
		return nil, true, problem.New(problem.IdempotencyMismatch, "this Idempotency-Key was used for other subscriptions")
	}
	if !repeated || len(e.Definitions) != 1 {
		return nil, repeated, nil
	}
	sub := s.byNumber.get(answer.First)
	if sub == nil {
		return nil, true, problem.New(problem.NotFound, "the subscription that this Idempotency-Key created has been deleted")
	}
	return s.status(sub), true, nil
}

// rememberCreate keeps the key of a Create that is about to take effect.
func (s *State) rememberCreate(e *entry.Create) error {
	if e.Key == (entry.Key{}) {
		return nil
	}
	numbers := dedupe.Answer{First: s.lastNumber + 1, Last: s.lastNumber + uint64(len(e.Definitions))}
	_, _, err := s.requests.Add(keyOf(e), numbers, s.now, s.level)
	return err
}
