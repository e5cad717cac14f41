package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/subscription"
)

// A work queue is a subscription whose matches may be settled out of order. Its
// ledger has a job for each seq, from the oldest that is not settled to the
// furthest that anything has happened to:
//
//	acked │ failed  settled  claimed  settled  (untouched)  claimed │ untouched …
//
// The ledger does not know the matches' keys. The node that makes an offer does
// (dispatch.go), and offers a match only along with every unsettled one of its key
// that comes before it. What is settled stays so, and a claim wins all its runs of
// a subscription or none. So order holds however stale the offer.

// MaxSettledAhead is how far a work queue may go beyond its oldest unsettled notification.
const MaxSettledAhead = 10_000

// A job is the delivery of one seq. The zero job has never been handed out.
type job struct {
	// claim is the one that stands, and key is that of its run.
	claim *claim
	key   uint64
	// retryAt is the log time before which it is not handed out again.
	retryAt  int64
	attempts int32
	flags    jobFlags
}

const jobBytes = 32

// The bits are stored.
type jobFlags uint8

const (
	jobSettled jobFlags = 1 << iota
	// jobInDoubt: the consumer may have taken it without saying so.
	jobInDoubt
	// jobAlone: it is handed out with nothing else, to find what the consumer cannot take.
	jobAlone
	// jobUnproven: its last failure may have been another's fault, so it gets one more try.
	jobUnproven
	// jobCondemned: it is to be a dead letter whatever its attempts.
	jobCondemned
	// jobSkipped: an at-most-once change of consumer has made it part of a gap.
	jobSkipped
)

func (j *job) is(flags jobFlags) bool { return j.flags&flags != 0 }

// done is false for a job that a late acknowledgement settled while another
// worker has it. Its key must wait for that worker.
func (j *job) done() bool { return j.is(jobSettled) && j.claim == nil }

func (j *job) inDoubt() bool { return !j.is(jobSettled) && (j.claim != nil || j.is(jobInDoubt)) }

func (j *job) outOfAttempts(p *subscription.Policy) bool {
	return j.is(jobCondemned) || p.MaxAttempts > 0 && j.attempts >= p.MaxAttempts && !j.is(jobUnproven)
}

// A jobTable exists while it has any job. A subscription that has been made
// ordered again keeps its table until it has passed all that was settled ahead.
type jobTable struct {
	// jobs[0] is that of acked+1.
	jobs []job
	// doomed holds the last error of each job that waits to become a dead letter.
	doomed map[uint64]string
	// nextRetry is no later than any job's retryAt, and 0 if none has one.
	nextRetry int64
	// skippedAt is the log time at which jobs were last skipped.
	skippedAt int64
	// claims counts those that stand, and settled the jobs that are.
	claims, settled int
}

func (l *ledger) jobTable() *jobTable {
	if l.delivery == nil {
		return nil
	}
	return l.delivery.table
}

// usesJobs reports whether delivery goes by a table of jobs, and not by one run at a time.
func (l *ledger) usesJobs() bool { return l.workQueue || l.jobTable() != nil }

// jobAt returns the job of a seq, or nil if the table does not have it.
func (l *ledger) jobAt(seq uint64) *job {
	if t := l.jobTable(); t != nil && seq > l.acked && seq-l.acked <= uint64(len(t.jobs)) {
		return &t.jobs[seq-l.acked-1]
	}
	return nil
}

// growJobs makes the table reach a seq.
func (s *State) growJobs(sub *sub, through uint64) *jobTable {
	d := sub.ensureDeliveryState()
	if d.table == nil {
		d.table = &jobTable{}
	}
	if more := int(through-sub.acked) - len(d.table.jobs); more > 0 {
		d.table.jobs = append(d.table.jobs, make([]job, more)...)
		s.queueOverheadBytes += more * jobBytes
	}
	return d.table
}

// countJobs accounts for a whole table that comes or goes.
func (s *State) countJobs(t *jobTable, sign int) {
	if t != nil {
		s.queueOverheadBytes += sign * len(t.jobs) * jobBytes
		s.settledAhead += sign * t.settled
	}
}

// tidyJobs acknowledges the jobs at the front that are done, and forgets those at
// the back that have nothing to remember.
func (s *State) tidyJobs(sub *sub) {
	t := sub.jobTable()
	if t == nil {
		return
	}
	s.countJobs(t, -1)
	done, end := 0, len(t.jobs)
	for done < end && t.jobs[done].done() {
		done++
	}
	for end > done && t.jobs[end-1] == (job{}) {
		end--
	}
	t.jobs, t.settled = t.jobs[done:end], t.settled-done
	s.countJobs(t, +1)
	if s.acknowledge(sub, sub.acked+uint64(done)); len(t.jobs) > 0 {
		return
	}
	if sub.delivery.table = nil; !sub.workQueue {
		s.dropDispatch(sub)
	}
}

func (s *State) settleJob(sub *sub, seq uint64, j *job) {
	t := sub.delivery.table
	*j = job{claim: j.claim, key: j.key, flags: jobSettled}
	delete(t.doomed, seq)
	t.settled++
	s.settledAhead++
}

// judgeJob notes whether a job is to be a dead letter.
func (l *ledger) judgeJob(seq uint64, j *job, reason string) {
	t := l.delivery.table
	if j.claim != nil || !j.outOfAttempts(&l.policy) {
		delete(t.doomed, seq)
		return
	}
	if t.doomed == nil {
		t.doomed = map[uint64]string{}
	}
	t.doomed[seq] = cmp.Or(t.doomed[seq], reason)
}

// judgeJobs follows a change of policy.
func (l *ledger) judgeJobs() {
	if t := l.jobTable(); t != nil {
		for i := range t.jobs {
			l.judgeJob(l.acked+1+uint64(i), &t.jobs[i], l.delivery.lastError)
		}
	}
}

func (t *jobTable) isDoomed(seq uint64) bool {
	if t == nil || len(t.doomed) == 0 {
		return false
	}
	_, doomed := t.doomed[seq]
	return doomed
}

func (t *jobTable) delay(j *job, until int64) {
	if j.retryAt = until; t.nextRetry == 0 || until < t.nextRetry {
		t.nextRetry = until
	}
}

// endDelays frees the jobs whose wait is over by a log time.
func (t *jobTable) endDelays(now int64) {
	if t == nil || t.nextRetry == 0 || t.nextRetry > now {
		return
	}
	t.nextRetry = 0
	for i := range t.jobs {
		if j := &t.jobs[i]; j.retryAt > now {
			t.delay(j, j.retryAt)
		} else {
			j.retryAt = 0
		}
	}
}

func (t *jobTable) due() int64 {
	if t == nil || t.nextRetry == 0 {
		return feed.Never
	}
	return t.nextRetry
}

// handOverJobs leaves only what a new consumer must not get: what is settled, and
// what is skipped. With skip, that includes all that is in doubt.
func (s *State) handOverJobs(sub *sub, skip bool) {
	t := sub.jobTable()
	if t == nil {
		return
	}
	for i := range t.jobs {
		j := &t.jobs[i]
		flags := j.flags & (jobSettled | jobSkipped)
		if skip && j.inDoubt() && flags == 0 {
			if flags = jobSkipped; i == 0 || !t.jobs[i-1].is(jobSkipped) {
				s.stats.Gaps++
			}
			t.skippedAt = s.now
		}
		*j = job{flags: flags}
	}
	t.doomed, t.nextRetry, t.claims = nil, 0, 0
	s.tidyJobs(sub)
}

// write leaves the claims to linkJobs.
func (t *jobTable) write(w *codec.Writer) {
	codec.WriteList(w, t.jobs, func(j job, w *codec.Writer) {
		w.Uint(uint64(j.flags))
		w.Count(int(j.attempts))
		w.Int(j.retryAt)
	})
	codec.WriteList(w, slices.Sorted(maps.Keys(t.doomed)), func(seq uint64, w *codec.Writer) {
		w.Uint(seq)
		w.Text(t.doomed[seq])
	})
	w.Int(t.nextRetry)
	w.Int(t.skippedAt)
}

func readJobTable(r *codec.Reader) *jobTable {
	t := &jobTable{doomed: map[uint64]string{}}
	t.jobs = codec.ReadList(r, func(r *codec.Reader) job {
		j := job{flags: jobFlags(r.Uint()), attempts: int32(r.Uint()), retryAt: r.Int()}
		if j.is(jobSettled) {
			t.settled++
		}
		return j
	})
	for range r.Count() {
		seq := r.Uint()
		t.doomed[seq] = r.Text()
	}
	t.nextRetry, t.skippedAt = r.Int(), r.Int()
	return t
}
