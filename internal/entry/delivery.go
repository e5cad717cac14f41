package entry

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/notification"
)

// A Claim asks to hand out notifications. Its log time is its receipt.
type Claim struct {
	// Inbox is set for a pull, and Sender, a node's name, for a webhook.
	Inbox, Sender string
	Lease         time.Duration
	Runs          []Run
	// AsOf is the log time at which the runs were chosen, so that a cut since
	// then voids them. It is 0 at level.First, which stores no positions either.
	AsOf int64
}

// A Run is consecutive notifications of one subscription.
type Run struct {
	Number uint64
	// Epoch counts the subscription's changes of consumer, so that a run meant
	// for one consumer never counts for the next.
	Epoch       uint32
	First, Last uint64
	// GapThrough is set if the run starts with one notice for several seqs,
	// which can only be taken or fail together.
	GapThrough uint64
	// Position is the greatest of its notifications'. Exact says that the last of
	// them is a match at that position, which every replay must find too.
	Position uint64
	Exact    bool
	// Key is set in a work queue, which may have several runs in one claim. Those
	// with one key keep their order. It needs level.Rules.
	Key uint64
}

func (run *Run) writePosition(w *codec.Writer) {
	w.Uint(run.Position)
	w.Bool(run.Exact)
}

func (run *Run) readPosition(r *codec.Reader) { run.Position, run.Exact = r.Uint(), r.Bool() }

// Write appends the stored form of run, which leaves out its position and its key.
func (run *Run) Write(w *codec.Writer) {
	w.Uints(run.Number, uint64(run.Epoch), run.First, run.Last-run.First, run.GapThrough)
}

// ReadRun reads what Run.Write wrote.
func ReadRun(r *codec.Reader) Run {
	run := Run{Number: r.Uint(), Epoch: uint32(r.Uint()), First: r.Uint()}
	run.Last, run.GapThrough = run.First+r.Uint(), r.Uint()
	return run
}

func (*Claim) kind() kind { return kindClaim }

func (e *Claim) write(w *codec.Writer) {
	w.Text(e.Inbox)
	w.Text(e.Sender)
	w.Int(int64(e.Lease))
	w.Count(len(e.Runs))
	for i := range e.Runs {
		e.Runs[i].Write(w)
	}
	if e.AsOf != 0 {
		w.Int(e.AsOf)
		for i := range e.Runs {
			e.Runs[i].writePosition(w)
		}
	}
	if slices.ContainsFunc(e.Runs, func(run Run) bool { return run.Key != 0 }) {
		for i := range e.Runs {
			w.Uint(e.Runs[i].Key)
		}
	}
}

func readClaim(r *codec.Reader) Entry {
	e := &Claim{Inbox: r.Text(), Sender: r.Text(), Lease: time.Duration(r.Int()), Runs: codec.ReadList(r, ReadRun)}
	if r.More() {
		e.AsOf = r.Int()
		for i := range e.Runs {
			e.Runs[i].readPosition(r)
		}
	}
	if r.More() {
		for i := range e.Runs {
			e.Runs[i].Key = r.Uint()
		}
	}
	return e
}

// A Verdict is how an attempt ended. The numbers are stored.
type Verdict uint8

// The verdicts.
const (
	Taken   Verdict = iota // acknowledged
	Refused                // certainly not taken
	InDoubt                // perhaps taken
	Unsent                 // never tried, so it costs no attempt
)

// A Settle ends a claim.
type Settle struct {
	Receipt int64
	Inbox   string
	Verdict Verdict
	// Failed lists the exceptions to Taken.
	Failed []Failure
	// Only, unless it is empty, limits Taken to a first part of the runs that it
	// names. All the rest is Unsent. It needs level.Isolation.
	Only []Part

	Error      string
	RetryAfter time.Duration
	// Pause pauses the subscriptions, with Error as the reason.
	Pause bool
	// Bury, with a verdict of Refused or InDoubt, makes dead letters of the
	// notifications however many attempts they have left. It needs level.Rules.
	Bury bool
}

// A Part is the notifications of one subscription's run, up to a seq.
type Part struct {
	Subscription string
	Through      uint64
}

// A Failure is a notification that its consumer could not process.
type Failure struct {
	Subscription string
	Seq          uint64
	Error        string
	// Delay is the wait before it comes again; 0 leaves that to the broker. It
	// needs level.Rules.
	Delay time.Duration
}

// AtOnce is the Delay that asks for no wait.
const AtOnce time.Duration = -1

func (*Settle) kind() kind { return kindSettle }

func (e *Settle) write(w *codec.Writer) {
	w.Int(e.Receipt)
	w.Text(e.Inbox)
	w.Uint(uint64(e.Verdict))
	codec.WriteList(w, e.Failed, func(f Failure, w *codec.Writer) {
		w.Text(f.Subscription)
		w.Uint(f.Seq)
		w.Text(f.Error)
	})
	w.Text(e.Error)
	w.Int(int64(e.RetryAfter))
	w.Bool(e.Pause)
	later := e.Bury || slices.ContainsFunc(e.Failed, func(f Failure) bool { return f.Delay != 0 })
	if len(e.Only) > 0 || later {
		codec.WriteList(w, e.Only, func(p Part, w *codec.Writer) {
			w.Text(p.Subscription)
			w.Uint(p.Through)
		})
	}
	if later {
		w.Bool(e.Bury)
		for _, f := range e.Failed {
			w.Int(int64(f.Delay))
		}
	}
}

func readSettle(r *codec.Reader) Entry {
	e := &Settle{
		Receipt: r.Int(), Inbox: r.Text(), Verdict: Verdict(r.Uint()),
		Failed: codec.ReadList(r, func(r *codec.Reader) Failure { return Failure{r.Text(), r.Uint(), r.Text(), 0} }),
		Error:  r.Text(), RetryAfter: time.Duration(r.Int()), Pause: r.Bool(),
	}
	if r.More() {
		e.Only = codec.ReadList(r, func(r *codec.Reader) Part { return Part{r.Text(), r.Uint()} })
	}
	if r.More() {
		e.Bury = r.Bool()
		for i := range e.Failed {
			e.Failed[i].Delay = time.Duration(r.Int())
		}
	}
	return e
}

// An Extend makes a claim's lease run for Lease from now.
type Extend struct {
	Receipt int64
	Inbox   string
	Lease   time.Duration
}

func (*Extend) kind() kind { return kindExtend }

func (e *Extend) write(w *codec.Writer) {
	w.Int(e.Receipt)
	w.Text(e.Inbox)
	w.Int(int64(e.Lease))
}

func readExtend(r *codec.Reader) Entry {
	return &Extend{Receipt: r.Int(), Inbox: r.Text(), Lease: time.Duration(r.Int())}
}

// A Restart says that a node's webhook requests died with it, so that their
// leases need not run out first.
type Restart struct{ Sender string }

func (*Restart) kind() kind              { return kindRestart }
func (e *Restart) write(w *codec.Writer) { w.Text(e.Sender) }
func readRestart(r *codec.Reader) Entry  { return &Restart{Sender: r.Text()} }

// A Bury makes a dead letter of a notification that ran out of attempts. It
// carries the notification, which a node that lags has not computed yet and
// which must outlive retention.
type Bury struct {
	Run    Run
	Letter *notification.Notification
	// AsOf is as in a Claim. With it comes BudgetBytes, for all dead letters together.
	AsOf        int64
	BudgetBytes int
}

func (*Bury) kind() kind { return kindBury }

func (e *Bury) write(w *codec.Writer) {
	e.Run.Write(w)
	if e.Letter.Write(w, nil); e.AsOf != 0 {
		w.Int(e.AsOf)
		w.Count(e.BudgetBytes)
		e.Run.writePosition(w)
	}
}

func readBury(r *codec.Reader) Entry {
	e := &Bury{Run: ReadRun(r), Letter: notification.Read(r, nil)}
	if r.More() {
		e.AsOf, e.BudgetBytes = r.Int(), int(r.Uint())
		e.Run.readPosition(r)
	}
	return e
}

// A Redrive sends dead letters again: those with the given seqs, or all.
type Redrive struct {
	Number uint64
	Seqs   []uint64
}

func (*Redrive) kind() kind { return kindRedrive }

func (e *Redrive) write(w *codec.Writer) {
	w.Uint(e.Number)
	codec.WriteList(w, e.Seqs, func(seq uint64, w *codec.Writer) { w.Uint(seq) })
}

func readRedrive(r *codec.Reader) Entry {
	return &Redrive{Number: r.Uint(), Seqs: codec.ReadList(r, (*codec.Reader).Uint)}
}
