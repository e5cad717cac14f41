package state

import (
	"fmt"
	"sort"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

const (
	reportedFailure = "the consumer reported a failure"

	// These are the pauses between a webhook's attempts.
	firstRetryPause, lastRetryPause = 500 * time.Millisecond, 5 * time.Minute
)

// retryPause returns the wait after a notification that a pull's consumer listed
// as failed, and that has now had so many attempts.
func retryPause(f *entry.Failure, attempts int) time.Duration {
	if f.Delay != 0 || attempts < 2 {
		return max(f.Delay, 0)
	}
	return min(firstRetryPause<<min(attempts-2, 16), lastRetryPause)
}

type subSeq struct {
	sub *sub
	seq uint64
}

// failures are the exceptions to an acknowledgement.
type failures struct {
	// first holds the earliest of each ordered subscription, and bySeq all those of jobs.
	first map[*sub]*entry.Failure
	bySeq map[subSeq]*entry.Failure
}

// findFailures refuses the whole acknowledgement for a failure that is not in the
// claim, lest a slip settle it.
func (c *claim) findFailures(failed []entry.Failure) (failures, error) {
	if len(failed) == 0 {
		return failures{}, nil
	}
	byName := make(map[string][]run, len(c.runs))
	for runs := range bySub(c.runs) {
		byName[runs[0].sub.name()] = runs
	}
	found := failures{map[*sub]*entry.Failure{}, map[subSeq]*entry.Failure{}}
	for i, f := range failed {
		runs := byName[f.Subscription]
		at := sort.Search(len(runs), func(i int) bool { return runs[i].Last >= f.Seq })
		if at == len(runs) || f.Seq < runs[at].First {
			return failures{}, problem.New(problem.InvalidRequest,
				"this receipt holds no notification of %q with seq %d; nothing was acknowledged", f.Subscription, f.Seq)
		}
		if r := runs[at]; r.Key != 0 {
			found.bySeq[subSeq{r.sub, max(f.Seq, r.GapThrough)}] = &failed[i]
		} else if earlier := found.first[r.sub]; earlier == nil || f.Seq < earlier.Seq {
			found.first[r.sub] = &failed[i]
		}
	}
	return found, nil
}

// single reports whether a claim is of one notification, which alone can be at fault.
func (c *claim) single() bool {
	return len(c.runs) == 1 && c.runs[0].Last == max(c.runs[0].First, c.runs[0].GapThrough)
}

// noteFailure records why an attempt failed. It pauses the subscription if the
// consumer asks for that, or if it has been failing for too long.
func (s *State) noteFailure(sub *sub, reason string, pause bool) {
	d := sub.ensureDeliveryState()
	if d.lastError = reason; d.failingSince == 0 && s.level >= level.Rules {
		d.failingSince = s.now
	}
	if pause {
		s.setPaused(sub, true)
		d.pauseReason = reason
		return
	}
	s.stats.Retries++
	if limit := sub.policy.PauseAfter; limit > 0 && s.now-d.failingSince >= int64(limit) && !sub.paused {
		s.setPaused(sub, true)
		// The error comes last, as its end may be for admins only.
		d.pauseReason = fmt.Sprintf("it had been failing for %s: %s", publication.FormatDuration(limit), reason)
	}
}

// noteSuccess follows an acknowledgement that settled something.
func (l *ledger) noteSuccess() {
	if d := l.delivery; d != nil {
		if d.failingSince = 0; d.lastError != "" && len(d.charges) == 0 && !d.table.hasAttempts() {
			d.lastError = ""
		}
	}
}
