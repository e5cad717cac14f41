package state_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A ledger is the model of one subscription's delivery.
type ledger struct {
	*feed
	name   string
	number uint64
	spec   subscription.Spec
	// consumer counts the changes of consumer.
	consumer uint32
	deleted  bool

	// out is the hand-out that stands, and outThrough its last seq.
	out        *handout
	outThrough uint64
	retryAt    int64
	// gone: the endpoint, not a user, paused the subscription.
	paused, gone bool
	letters      []notification.Notification

	pending         *entry.Change
	ticket, lapseAt int64
}

func (w *world) create(definitions ...subscription.Definition) *ledger {
	must(w.append(&entry.Create{Definitions: definitions}).Err)
	for _, d := range definitions {
		w.note("create %s from %q until %q %s", d.Name, d.From, d.Until, describeSpec(d.Spec))
		w.created++
		w.ledgers = append(w.ledgers, &ledger{feed: w.newFeed(d.Filter, d.From, d.Until), name: d.Name, number: w.created, spec: d.Spec})
	}
	w.check()
	return w.ledgers[len(w.ledgers)-1]
}

func describeSpec(s subscription.Spec) string {
	return fmt.Sprintf("%v to %s, %d attempts", s.Filter, address(s.Consumer), s.Policy.MaxAttempts)
}

func address(c subscription.Consumer) string {
	if c.Webhook != nil {
		return c.Webhook.URL
	}
	return c.Inbox
}

func (w *world) ledger(number uint64) *ledger {
	if i := slices.IndexFunc(w.ledgers, func(l *ledger) bool { return l.number == number }); i >= 0 {
		return w.ledgers[i]
	}
	return nil
}

func (w *world) forget(l *ledger) {
	l.deleted = true
	w.ledgers = slices.DeleteFunc(w.ledgers, func(other *ledger) bool { return other == l })
}

// act appends an entry for a subscription, and tells the model unless it has expired.
func (w *world) act(l *ledger, e entry.Entry, model func(state.Result)) state.Result {
	result := w.append(e)
	w.note("%s: %T: %v", l.name, e, result.Err)
	if !l.deleted {
		model(result)
	} else if !problem.Is(result.Err, problem.NotFound) {
		failf("%T of an expired subscription gives %v", e, result.Err)
	}
	w.check()
	return result
}

func (w *world) delete(l *ledger) {
	w.act(l, &entry.Delete{Number: l.number}, func(state.Result) { w.forget(l) })
}

func (w *world) pause(l *ledger, paused bool) {
	w.act(l, &entry.Pause{Number: l.number, Paused: paused}, func(state.Result) {
		if l.paused = paused; !paused {
			l.gone, l.retryAt = false, 0
		}
	})
}

func (w *world) redrive(l *ledger, seqs ...uint64) {
	w.act(l, &entry.Redrive{Number: l.number, Seqs: seqs}, func(result state.Result) {
		must(result.Err)
		l.letters = slices.DeleteFunc(l.letters, func(letter notification.Notification) bool {
			if len(seqs) > 0 && !slices.Contains(seqs, letter.Seq) {
				return false
			}
			w.seen["redrive"]++
			letter.RedriveOf = letter.Seq
			l.owe(w.now, letter)
			return true
		})
	})
}

// doubtThrough returns the last seq that the consumer may have taken.
func (l *ledger) doubtThrough() uint64 {
	through := l.acked
	for through < uint64(len(l.owed)) && (l.owed[through].inDoubt || l.out != nil && through < l.outThrough) {
		through++
	}
	return through
}

// change believes the state about whether a change took effect. If it should not
// have, later deliveries break the guarantee.
func (w *world) change(l *ledger, e entry.Change) state.Result {
	told := e
	if level, tampered := w.tamper[e.Handover]; tampered {
		told.Handover = level
	}
	return w.act(l, &told, func(result state.Result) {
		w.note("  %s, fresh: %t, %s within %s", describeSpec(e.Spec), e.Fresh, e.Handover, e.Wait)
		var refusal problem.Code
		if result.Err != nil {
			refusal = problem.From(result.Err).Code
		}
		switch waiting := l.pending != nil && l.lapseAt > w.now; {
		case waiting != (refusal == problem.ChangePending):
			failf("a change gives %v, and another is waiting: %t", result.Err, waiting)
		case waiting:
		case (e.Base != l.version) != (refusal == problem.VersionMismatch):
			failf("a change of version %d gives %v at version %d", e.Base, result.Err, l.version)
		case refusal == problem.VersionMismatch:
		case result.Err == nil && !result.Waiting:
			w.takeEffect(l, &e, result.Status)
		case e.Handover != subscription.ExactlyOnce || e.Spec.Consumer.Same(l.spec.Consumer):
			failf("a change that needs no waiting gives %+v", result)
		case result.Waiting:
			l.pending, l.ticket, l.lapseAt = &e, w.now, w.now+int64(e.Wait)
		default:
			w.checkRefusal(l, result.Err)
		}
	})
}

func (w *world) checkRefusal(l *ledger, err error) {
	w.seen["refusal"]++
	want := [2]uint64{l.acked + 1, l.doubtThrough()}
	if refusal := problem.From(err); refusal.Code != problem.ContinuityUnavailable || refusal.InDoubt != want || want[0] > want[1] {
		failf("a change is refused with %v, and %d are in doubt", err, want)
	}
}

func (w *world) resolve(r state.Resolution) {
	i := slices.IndexFunc(w.ledgers, func(l *ledger) bool { return l.pending != nil && l.ticket == r.Ticket })
	if i < 0 {
		if r.Err == nil {
			failf("a change that was not waiting takes effect")
		}
		return
	}
	l := w.ledgers[i]
	w.note("%s: the waiting change ends: %v", l.name, r.Err)
	switch {
	case (r.Err == nil) != (w.now < l.lapseAt):
		failf("a change that may wait until %s ends with %v", clock(l.lapseAt), r.Err)
	case r.Err == nil:
		w.seen["waited"]++
		w.takeEffect(l, l.pending, r.Status)
	case !problem.Is(r.Err, problem.ContinuityUnavailable):
		failf("a waiting change ends with %v", r.Err)
	}
	l.pending = nil
}

func (w *world) takeEffect(l *ledger, e *entry.Change, status *subscription.Status) {
	if status.Position != uint64(len(w.events)) || status.Version != l.version+1 || status.Pending != nil {
		failf("a change answers %+v", status)
	}
	if !e.Spec.Consumer.Same(l.spec.Consumer) {
		for _, d := range l.owed[l.acked:l.doubtThrough()] {
			w.seen[e.Handover.String()+" in doubt"]++
			d.withheld = d.withheld || e.Handover&subscription.AtMostOnce != 0
			d.excused = d.excused || e.Handover&subscription.AtLeastOnce == 0
		}
		for _, d := range l.owed[l.acked:] {
			d.attempts, d.inDoubt, d.batched, d.suspect = 0, false, false, false
		}
		l.consumer++
		l.out, l.retryAt, l.paused, l.gone = nil, 0, l.paused && !l.gone, false
	}
	l.spec = e.Spec
	l.change(e.Spec.Filter, e.Fresh, w.now)
}

// exhausted reports whether the next notification is to be buried.
func (l *ledger) exhausted() bool {
	if l.acked == uint64(len(l.owed)) || l.spec.Policy.MaxAttempts == 0 {
		return false
	}
	d := l.owed[l.acked]
	return d.attempts >= int(l.spec.Policy.MaxAttempts) && (!d.batched || d.attempts > 1) && (!d.suspect || d.triedAlone)
}

func (l *ledger) mayHandOut(now int64) bool {
	return l.out == nil && !l.paused && l.retryAt <= now && !l.exhausted()
}

// limit returns the last seq that the consumer may be given.
func (l *ledger) limit(now int64) uint64 {
	if l.pending != nil && l.lapseAt > now {
		return l.doubtThrough()
	}
	return math.MaxUint64
}

func (l *ledger) acknowledge(through uint64) {
	if through > l.acked {
		l.acked, l.retryAt = through, 0
	}
}

func (l *ledger) checkStatus(s subscription.Status, now int64) error {
	if l.pending != nil && (l.lapseAt <= now || l.doubtThrough() == l.acked) {
		return fmt.Errorf("a change still waits, until %s", clock(l.lapseAt))
	}
	attempts := 0
	if l.acked < uint64(len(l.owed)) {
		attempts = l.owed[l.acked].attempts
	}
	got := [...]any{s.Version, s.Acknowledged, s.InDoubt, s.Attempts, s.DeadLetters, s.State == subscription.Paused, s.Pending != nil}
	want := [...]any{l.version, l.acked, l.doubtThrough() - l.acked, attempts, len(l.letters), l.paused, l.pending != nil}
	if got != want || !reflect.DeepEqual(s.Spec, l.spec) {
		return fmt.Errorf("version, acknowledged, in doubt, attempts, dead letters, paused and pending are %v, want %v", got, want)
	}
	// A range that ends at this very log time may or may not be known to have.
	if s.Scanning || l.endedAt == now {
		return nil
	}
	var stats [4]uint64
	if l.engine != nil {
		held := l.engine.Stats()
		stats = [...]uint64{uint64(held.Holding), held.Late, held.Unreadable, held.Future}
	}
	if got := [...]uint64{uint64(s.Holding), s.Late, s.Unreadable, s.Future}; got != stats && l.endedAt == 0 {
		return fmt.Errorf("holding, late, unreadable and future are %d, want %d", got, stats)
	}
	if backlog := uint64(len(l.owed)) - l.acked; s.Backlog != backlog || !l.paused && (s.State == subscription.Ended) != (l.endedAt != 0) {
		return fmt.Errorf("it is %s with a backlog of %d, want %d", s.State, s.Backlog, backlog)
	}
	return nil
}
