package correlate

import (
	"math"
	"time"
)

// gapInterval is the least log time between two gaps with one cause. The first
// loss is reported at once, and those that follow it are reported together.
const gapInterval = int64(10 * time.Second)

type cause int

const (
	tooManyHeld cause = iota
	tooManyMatches
	tooManySteps
	tooManyBytes
	causes
)

var reasons = [causes]string{
	tooManyHeld: "the subscription holds at most 1,000,000 waiting publications, so the oldest were dropped; " +
		"shorten its window with within",
	tooManyMatches: "one publication completes at most 10,000 matches, so the rest were dropped; " +
		"join the filters by a variable, or add within or once",
	tooManySteps: "the search for a publication's matches reached its limit of steps, so some may be missing; " +
		"join the filters by a variable, or shorten the window with within",
	tooManyBytes: "the subscription has used its allowance of memory for waiting publications, so the oldest were dropped; " +
		"shorten its window with within, or raise its max_holding",
}

// A loss is what one cause has cost since its last gap.
type loss struct {
	unreported  bool
	first, last uint64 // positions
	notBefore   int64  // the log time from which the next gap may go out
}

func (l *loss) note(position uint64) {
	if !l.unreported {
		l.unreported, l.first, l.last = true, position, position
	}
	l.first, l.last = min(l.first, position), max(l.last, position)
}

type losses [causes]loss

func newLosses() *losses {
	var all losses
	for c := range all {
		all[c].notBefore = math.MinInt64
	}
	return &all
}

// lose notes a loss at log time now, and reports it unless a gap went out lately.
func (e *Engine) lose(c cause, position uint64, now int64, dst []Output) []Output {
	if e.losses == nil {
		e.losses = newLosses()
	}
	l := &e.losses[c]
	l.note(position)
	// One gap after 10,000 matches is no storm.
	if now >= l.notBefore || c == tooManyMatches && e.pattern.Quiet == 0 {
		dst = e.losses.report(c, now, dst)
	}
	return dst
}

func (all *losses) report(c cause, now int64, dst []Output) []Output {
	l := all[c]
	all[c] = loss{notBefore: add(now, gapInterval)}
	return append(dst, Output{Time: now, MatchTime: now, Gap: reasons[c], FirstPosition: l.first, LastPosition: l.last})
}

// next returns the cause whose gap is due first, and when.
func (all *losses) next() (first cause, at int64, ok bool) {
	if all == nil {
		return 0, 0, false
	}
	for c, l := range all {
		if l.unreported && (!ok || l.notBefore < at) {
			first, at, ok = cause(c), l.notBefore, true
		}
	}
	return first, at, ok
}

func (all *losses) firstUnreported() (position uint64) {
	if all == nil {
		return 0
	}
	for _, l := range all {
		if l.unreported && (position == 0 || l.first < position) {
			position = l.first
		}
	}
	return position
}

// reportAll does not wait, because nothing will come after.
func (all *losses) reportAll(now int64, dst []Output) []Output {
	for c, _, ok := all.next(); ok; c, _, ok = all.next() {
		dst = all.report(c, now, dst)
	}
	return dst
}
