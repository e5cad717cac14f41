package commit

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s got %v, not %v", what, got, want)
	}
}

// encoded is the simplest Proposal.
type encoded []byte

func (e encoded) EncodedBytes() int                  { return len(e) }
func (e encoded) AppendEncoded(record []byte) []byte { return append(record, e...) }

// A faultyLog is a real standalone Log, whose appends and contact a test controls.
type faultyLog struct {
	Log
	// Each Append hands the test a step, and waits to be told its result.
	steps   chan step
	cutOff  atomic.Bool
	looks   chan chan struct{}
	serving atomic.Bool
}

type step struct {
	// store does the real append.
	store  func() error
	result chan error
}

func (s step) succeed() { s.result <- s.store() }

func (l *faultyLog) Append(ctx context.Context, header entry.Header, record []byte) error {
	s := step{func() error { return l.Log.Append(ctx, header, slices.Clone(record)) }, make(chan error, 1)}
	l.steps <- s
	select {
	case err := <-s.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *faultyLog) InContact() bool         { return !l.cutOff.Load() }
func (l *faultyLog) SetServing(serving bool) { l.serving.Store(serving) }

func (l *faultyLog) WatchMembers(ctx context.Context, look func()) {
	for {
		select {
		case looked := <-l.looks:
			look()
			close(looked)
		case <-ctx.Done():
			return
		}
	}
}

// setContact returns once the committer has noticed.
func (l *faultyLog) setContact(has bool) {
	l.cutOff.Store(!has)
	looked := make(chan struct{})
	l.looks <- looked
	<-looked
}

// A node applies Restart entries, which serve as named proposals.
type node struct {
	*Committer[encoded]
	t       *testing.T
	log     *faultyLog
	journal *journal.Journal
	healthy context.Context

	mu sync.Mutex
	// applied shows each record as "a b", or as "(a b)" if it came without its proposals.
	applied []string
}

func startNode(t *testing.T) *node {
	logger := slog.New(slog.DiscardHandler)
	s := must(store.Open(store.Options{Dir: t.TempDir(), Logger: logger}))
	n := &node{t: t, journal: must(journal.Open(t.Context(), s, store.DefaultSpace))}
	n.log = &faultyLog{Log: NewLog(n.journal), steps: make(chan step, 8), looks: make(chan chan struct{})}
	healthy, halt := context.WithCancelCause(context.Background())
	n.healthy = healthy
	n.Committer = New(Options[encoded]{Log: n.log, Logger: logger, Apply: n.apply, Fail: halt, Healthy: healthy, Serving: healthy})
	n.Start(0)
	t.Cleanup(func() {
		halt(nil)
		n.Stop()
		must(0, errors.Join(n.journal.Close(), s.Close()))
	})
	return n
}

var errPoison = errors.New("this entry cannot be applied")

func (n *node) apply(r Record[encoded]) error {
	var names []string
	for _, sealed := range r.Sealed {
		names = append(names, must(sealed.Open()).(*entry.Restart).Sender)
	}
	shown := strings.Join(names, " ")
	if shown == "poison" {
		return errPoison
	}
	if len(r.Proposals) != len(r.Sealed) {
		shown = "(" + shown + ")"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.applied = append(n.applied, shown)
	return nil
}

func (n *node) submit(name string) *Group[encoded] {
	return n.Submit(entry.Encode(&entry.Restart{Sender: name}))
}

func (n *node) await(g *Group[encoded]) error { return n.Await(n.t.Context(), g, nil) }

func (n *node) wantApplied(want ...string) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.applied, want) {
		n.t.Fatalf("the records applied are %q, not %q", n.applied, want)
	}
}

func (n *node) wantHalted(what string, err, fault error) {
	n.t.Helper()
	wantError(n.t, "the broker", context.Cause(n.healthy), fault)
	if err == nil || !strings.Contains(err.Error(), fault.Error()) {
		n.t.Fatalf("%s got %v", what, err)
	}
}

func TestWhatArrivesDuringAnAppendSharesTheNextRecord(t *testing.T) {
	n := startNode(t)
	n.submit("a")
	first := <-n.log.steps
	n.submit("b")
	last := n.submit("c")
	first.succeed()
	(<-n.log.steps).succeed()
	wantError(t, "c", n.await(last), nil)
	n.wantApplied("a", "b c")
}

func TestGroupsAndEntriesAreBounded(t *testing.T) {
	n := startNode(t)
	n.submit("a")
	<-n.log.steps
	if full, next := n.Submit(make(encoded, groupBytes)), n.submit("b"); full == next {
		t.Error("a full group took another entry")
	}
	wantError(t, "an entry that no record can hold", n.await(n.Submit(make(encoded, maxEntryBytes+1))), errTooLarge)
}

func TestAFailedAppendAnswersEveryoneAndAppendsNoMore(t *testing.T) {
	n := startNode(t)
	failed := n.submit("a")
	first := <-n.log.steps
	queued := n.submit("b")
	fault := errors.New("input/output error")
	first.result <- fault

	n.wantHalted("a", n.await(failed), fault)
	n.wantHalted("b", n.await(queued), fault)
	n.wantHalted("a barrier", n.Barrier(t.Context()), fault)
	n.Stop()
	if n.wantApplied(); len(n.log.steps) > 0 {
		t.Error("a record was appended after the failure")
	}
}

func TestAFailureToApplyIsNotASuccess(t *testing.T) {
	n := startNode(t)
	g := n.submit("poison")
	(<-n.log.steps).succeed()
	n.wantHalted("the proposer", n.await(g), errPoison)
}

func TestARepeatedRecordIsAnsweredOnce(t *testing.T) {
	n := startNode(t)
	n.submit("a")
	first := <-n.log.steps
	must(0, first.store())
	first.succeed()
	g := n.submit("b")
	(<-n.log.steps).succeed()
	wantError(t, "b", n.await(g), nil)
	n.wantApplied("a", "(a)", "b")
}

func TestAnotherWritersRecordIsAppliedInItsPlace(t *testing.T) {
	n := startNode(t)
	g := n.submit("ours")
	ours := <-n.log.steps
	must(n.journal.Append(t.Context(), append(entry.Header{Writer: n.writer + 1, Counter: 1}.Start(nil), entry.Encode(&entry.Restart{Sender: "theirs"})...)))
	ours.succeed()
	wantError(t, "ours", n.await(g), nil)
	n.wantApplied("(theirs)", "ours")
}

func TestLosingTheMajority(t *testing.T) {
	n := startNode(t)
	inDoubt := n.submit("in-doubt")
	stalled := <-n.log.steps
	queued, serving := n.submit("queued"), n.Serving()

	n.log.setContact(false)
	wantError(t, "the record under way", n.await(inDoubt), ErrInDoubt)
	wantError(t, "a queued proposal", n.await(queued), ErrNoMajority)
	wantError(t, "a new proposal", n.await(n.submit("refused")), ErrNoMajority)
	wantError(t, "a barrier", n.Barrier(t.Context()), ErrNoMajority)
	wantError(t, "a wait", context.Cause(serving), ErrNoMajority)
	if n.log.serving.Load() {
		t.Error("the node still takes a share of the work")
	}

	// The record in doubt takes effect after all, and those that were refused never do.
	n.log.setContact(true)
	stalled.succeed()
	wantError(t, "the outcome of the record in doubt", inDoubt.Outcome(t.Context()), nil)
	later := n.submit("later")
	(<-n.log.steps).succeed()
	wantError(t, "a later proposal", errors.Join(n.await(later), n.Barrier(t.Context()), n.Serving().Err()), nil)
	n.wantApplied("in-doubt", "later")
}

func TestStopSeesProposalsThrough(t *testing.T) {
	n := startNode(t)
	n.submit("a")
	first := <-n.log.steps
	queued := n.submit("b")
	var stopping sync.WaitGroup
	stopping.Go(n.Stop)
	testkit.Eventually(t, "Stop to begin", func() bool {
		n.Committer.mu.Lock()
		defer n.Committer.mu.Unlock()
		return n.stopped
	})
	wantError(t, "a late proposal", n.await(n.submit("late")), ErrStopping)
	first.succeed()
	(<-n.log.steps).succeed()
	stopping.Wait()
	n.wantApplied("a", "b")
	wantError(t, "b", n.await(queued), nil)
}

func TestStopDoesNotWaitForALostMajority(t *testing.T) {
	n := startNode(t)
	g := n.submit("a")
	<-n.log.steps
	n.log.setContact(false)
	n.Stop()
	wantError(t, "a", g.Outcome(t.Context()), ErrInDoubt)
	wantError(t, "the broker", n.healthy.Err(), nil)
}

func TestADeadStoreStopsAnIdleNode(t *testing.T) {
	n := startNode(t)
	must(0, n.journal.Store().Close())
	if err := n.Barrier(t.Context()); err == nil || !strings.Contains(err.Error(), "the store cannot write") || n.healthy.Err() == nil {
		t.Fatalf("a barrier got %v", err)
	}
}
