package acceptance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// work runs a pool on the inbox "jobs", and returns what stops it.
func (n node) work(o client.WorkOptions, handle client.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	ended := make(chan error, 1)
	// With no retries of the client's own, it is the loop that rides out a restart.
	go func() { ended <- must(client.New(n.URL, client.WithRetryFor(0))).Work(ctx, "jobs", o, handle) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			n.t.Errorf("the pool ended with %v", err)
		}
	})
	n.t.Cleanup(stop)
	return stop
}

func serveJobs(t *testing.T, policy client.Policy) node {
	n := serve(t)
	n.subscribe(client.Definition{Name: "jobs", Filter: "[job,>,0]", Policy: policy})
	return n
}

func (n node) awaitAcknowledged(name string, seq uint64) {
	n.t.Helper()
	testkit.Eventually(n.t, fmt.Sprint(name, " to reach seq ", seq), func() bool { return n.status(name).Acknowledged >= seq })
}

func TestAWorkerReportsFailuresAndPanics(t *testing.T) {
	t.Parallel()
	n := serveJobs(t, client.Policy{MaxAttempts: 2})
	n.publish(`{"job":1,"do":"fail"} {"job":2,"do":"panic"} {"job":3}`)
	n.work(client.WorkOptions{}, func(_ context.Context, job client.Notification) error {
		switch field(job.Publications[0], "do") {
		case "fail":
			return errors.New("out of paper")
		case "panic":
			panic("on fire")
		}
		return nil
	})
	n.awaitAcknowledged("jobs", 3)
	letters := n.deadLetters("jobs")
	equal(t, "dead letters", outline(letters), []string{"match 1", "match 2"})
	if letters[0].Error != "out of paper" || !strings.HasPrefix(letters[1].Error, "panic: on fire") {
		t.Errorf("their errors are %q and %q", letters[0].Error, letters[1].Error)
	}
}

func TestAWorkerThatStopsHandsItsJobBackUncharged(t *testing.T) {
	t.Parallel()
	n := serveJobs(t, client.Policy{MaxAttempts: 1})
	n.publish(`{"job":1}`)
	began := make(chan struct{})
	stop := n.work(client.WorkOptions{}, func(ctx context.Context, _ client.Notification) error {
		close(began)
		<-ctx.Done()
		return ctx.Err()
	})
	<-began
	stop()
	if s := n.status("jobs"); s.InDoubt != 0 || s.Attempts != 0 || s.DeadLetters != 0 || s.Backlog != 1 {
		t.Fatalf("it left %+v", s)
	}

	// With a grace, the job outlives the order to stop, and counts.
	ctx, cancel := context.WithCancel(t.Context())
	must(0, n.Work(ctx, "jobs", client.WorkOptions{Grace: time.Hour}, func(job context.Context, _ client.Notification) error {
		cancel()
		_, err := n.Get(job, "jobs")
		return err
	}))
	equal(t, "acknowledged", n.status("jobs").Acknowledged, 1)
}

func TestAWorkerExtendsItsLeaseAndLearnsOfItsLoss(t *testing.T) {
	t.Parallel()
	n := serveJobs(t, client.Policy{})
	n.publish(`{"job":1}`)
	causes := make(chan error, 1)
	n.work(client.WorkOptions{Lease: time.Second}, func(ctx context.Context, job client.Notification) error {
		if job.Attempt > 1 {
			return nil
		}
		causes <- nil
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	})
	must(0, <-causes)
	// Nothing else writes, unless the machine is so slow that the lease lapses early.
	before := n.metric("tidings_journal_bytes")
	testkit.Eventually(t, "an extension", func() bool { return n.metric("tidings_journal_bytes") > before })
	n.Kill()
	<-time.After(time.Second) // an outage as long as the lease
	n.Start()
	equal(t, "why the job ended", <-causes, client.ErrLeaseLost)
	n.awaitAcknowledged("jobs", 1)
}

func TestAWorkerStopsAtWhatNoRetryMends(t *testing.T) {
	t.Parallel()
	n := serve(t)
	equal(t, "a bad inbox", codeOf(n.Work(t.Context(), "no spaces", client.WorkOptions{Workers: 3}, nil)), "invalid_request")
	n.Kill()
	if err := must(client.New(n.URL)).Work(t.Context(), "jobs", client.WorkOptions{}, nil); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a wrong address gave %v", err)
	}
}

// This is the recipe for a pool of workers, with a crash of the broker in the middle.
func TestAPoolKeepsEachKeysOrderAndPassesAStuckJob(t *testing.T) {
	t.Parallel()
	const customers, rounds = 12, 5
	n := serveJobs(t, client.Policy{OrderBy: "customer"})
	var jobs strings.Builder
	for i := range customers * rounds {
		fmt.Fprintf(&jobs, `{"job":%d,"customer":%d}`+"\n", i/customers+1, i%customers)
	}
	var (
		mu      sync.Mutex
		reached = map[any]float64{}
		done    int
	)
	unstick := make(chan struct{})
	n.work(client.WorkOptions{Workers: 8, Lease: 2 * time.Second}, func(ctx context.Context, m client.Notification) error {
		customer, job := field(m.Publications[0], "customer"), field(m.Publications[0], "job").(float64)
		if customer == 0.0 {
			select {
			case <-unstick:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if job > reached[customer]+1 {
			t.Errorf("customer %v: job %v came after job %v", customer, job, reached[customer])
		} else if job > reached[customer] {
			reached[customer], done = job, done+1
		}
		return nil
	})
	awaitDone := func(count int) {
		testkit.Eventually(t, fmt.Sprint(count, " jobs"), func() bool {
			mu.Lock()
			defer mu.Unlock()
			return done >= count
		})
	}
	n.publish("%s", &jobs)
	awaitDone(customers)
	n.Crash()
	awaitDone((customers - 1) * rounds)
	close(unstick)
	awaitDone(customers * rounds)
	n.awaitAcknowledged("jobs", customers*rounds)
}

func TestAHandlerCanAskForADelay(t *testing.T) {
	t.Parallel()
	n := serveJobs(t, client.Policy{})
	n.publish(`{"job":1}`)
	n.work(client.WorkOptions{}, func(context.Context, client.Notification) error {
		return fmt.Errorf("wrapped: %w", client.RetryAfter(errors.New("busy"), 1000*time.Hour))
	})
	testkit.Eventually(t, "the delay", func() bool { return time.Until(n.status("jobs").NextAttempt) > 23*time.Hour })
}
