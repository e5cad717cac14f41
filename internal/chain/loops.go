package chain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// A subscription is paused at its maxTooDeep-th result that is too deep, or once
	// its own results have come back to it maxSurplus times more often than once each.
	maxTooDeep = 10
	maxSurplus = 200
	// One that has shown no sign of a loop for this long starts afresh.
	forgetAfter = 24 * time.Hour
)

// Signs is the evidence that one subscription loops.
//
// Depth alone would not do. A loop that multiplies its results by ten on each
// round has made a hundred million of them before the first is too deep.
type Signs struct {
	tooDeep int
	// returns counts the matches that descend from the subscription's own results,
	// whose seqs lie from firstSeq to lastSeq. If there are more returns than such
	// seqs, some result has come back more than once: the loop fans out. That holds
	// wherever the count starts, so a restart cannot cause a false alarm.
	returns, firstSeq, lastSeq uint64
}

// Add notes a result. It returns the reason to pause the subscription, or "".
func (s *Signs) Add(r Result) (pauseReason string) {
	if errors.Is(r.Err, errTooDeep) {
		if s.tooDeep++; s.tooDeep >= maxTooDeep {
			return fmt.Sprintf("it keeps looping: %d of its results were deeper than %d", s.tooDeep, MaxDepth)
		}
	}
	if r.Err != nil {
		return ""
	}
	last := len(r.Facts.Trail) - 1
	for _, hop := range slices.Backward(r.Facts.Trail[:last]) {
		if hop.Subscription == r.Facts.Trail[last].Subscription {
			return s.addReturn(hop.Seq)
		}
	}
	return ""
}

func (s *Signs) addReturn(seq uint64) (pauseReason string) {
	if s.returns == 0 {
		s.firstSeq = seq
	}
	s.returns, s.firstSeq, s.lastSeq = s.returns+1, min(s.firstSeq, seq), max(s.lastSeq, seq)
	if s.returns > s.lastSeq-s.firstSeq+maxSurplus {
		return "it keeps looping: its own results come back to it, and multiply on the way"
	}
	return ""
}

// Suspects remembers the Signs of the subscriptions that have any, by number.
// The zero Suspects is empty.
type Suspects struct {
	byNumber map[uint64]suspect
	sweptAt  time.Time
}

type suspect struct {
	signs Signs
	// changed is when the signs last did.
	changed time.Time
}

// Get returns a subscription's signs.
func (s *Suspects) Get(number uint64, now time.Time) Signs {
	if known := s.byNumber[number]; now.Sub(known.changed) < forgetAfter {
		return known.signs
	}
	return Signs{}
}

// Set replaces a subscription's signs.
func (s *Suspects) Set(number uint64, signs Signs, now time.Time) {
	switch {
	case signs == Signs{}:
		delete(s.byNumber, number)
	case s.byNumber == nil:
		s.byNumber = map[uint64]suspect{number: {signs, now}}
	case signs != s.Get(number, now):
		s.byNumber[number] = suspect{signs, now}
	}
	if now.Sub(s.sweptAt) > forgetAfter {
		s.sweptAt = now
		maps.DeleteFunc(s.byNumber, func(_ uint64, known suspect) bool { return now.Sub(known.changed) >= forgetAfter })
	}
}
