package spaces

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

// A State says whether a space serves.
type State string

// The states of a space.
const (
	Opening State = "opening"
	Serving State = "serving"
	Failed  State = "failed"
	// Unavailable is an open space that cannot answer, as for want of a majority.
	Unavailable State = "unavailable"
)

// A space that failed for anything but damage is tried again, ever more seldom.
const (
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
)

// A space has one goroutine, which opens and closes its broker for as long as it is held.
type space struct {
	supervisor *Supervisor
	name       string
	logger     *slog.Logger
	lifetime   context.Context
	stop       context.CancelFunc
	// tried is closed when the first opening is over, and done when the goroutine is.
	tried, done chan struct{}
	markTried   func()

	mu      sync.RWMutex
	open    *opened
	failure error
}

// An opened is one life of a space's broker.
type opened struct {
	broker   *broker.Broker
	service  Service
	requests sync.WaitGroup
	leave    func()
	rates    rateMeter
}

func newSpace(s *Supervisor, name string) *space {
	sp := &space{supervisor: s, name: name, logger: s.options.Logger, tried: make(chan struct{}), done: make(chan struct{})}
	if name != Default {
		sp.logger = sp.logger.With("space", name)
	}
	sp.markTried = sync.OnceFunc(func() { close(sp.tried) })
	sp.lifetime, sp.stop = context.WithCancel(s.lifetime)
	return sp
}

func (sp *space) run() {
	var closeErr error
	for retry := firstRetry; sp.lifetime.Err() == nil; {
		var failure error
		failure, closeErr = sp.live()
		switch {
		case sp.lifetime.Err() != nil:
		case errors.Is(failure, broker.ErrLeftBehind):
			sp.logger.Warn("starting again from the cluster's latest snapshot", "reason", failure)
		case errors.Is(failure, journal.ErrGone): // it has moved or been deleted, and may be held again
			timing.Pause(sp.lifetime, reconcileInterval)
		case sp.recordFailure(failure):
			timing.Pause(sp.lifetime, retry)
			retry = min(2*retry, lastRetry)
		default:
			<-sp.lifetime.Done()
		}
	}
	sp.supervisor.forget(sp, closeErr)
	sp.markTried()
	close(sp.done)
}

// live opens the broker, serves until it fails or the space is stopped, and closes it.
func (sp *space) live() (failure, closeErr error) {
	s, o := sp.supervisor, new(opened)
	s.inTurn(func() {
		if failure = sp.lifetime.Err(); failure == nil {
			o.broker, failure = s.options.Host.Open(sp.lifetime, sp.name)
		}
	})
	if failure != nil {
		return failure, nil
	}
	if failure = o.broker.CompleteCreation(access.AsOperator(sp.lifetime)); failure != nil {
		return failure, o.broker.Close()
	}
	o.service, o.leave = s.options.Serve(o.broker), o.requests.Done
	o.rates.sample(o.broker.Stats())
	sp.set(o, nil)
	sp.markTried()
	select {
	case <-sp.lifetime.Done():
	case <-o.broker.Failed():
		failure = fmt.Errorf("the broker stopped: %w", o.broker.Err())
	}
	if errors.Is(failure, broker.ErrLeftBehind) || errors.Is(failure, journal.ErrGone) {
		sp.set(nil, nil)
	} else {
		sp.set(nil, failure)
	}
	o.service.Stop(func() { o.awaitRequests(s.options.Grace) })
	s.inTurn(func() { closeErr = o.broker.Close() })
	return failure, closeErr
}

func (o *opened) awaitRequests(grace time.Duration) {
	ctx, finished := context.WithTimeout(context.Background(), grace)
	defer finished()
	go func() {
		o.requests.Wait()
		finished()
	}()
	<-ctx.Done()
}

// recordFailure reports whether opening the space again may help.
func (sp *space) recordFailure(failure error) (retry bool) {
	s := sp.supervisor
	// A broker also fails when its copy is moved or deleted under it, which is no fault.
	if s.clustered() {
		if s.reconcile(); sp.lifetime.Err() != nil {
			return false
		}
	}
	sp.set(nil, failure)
	if sp.name == Default && s.defaultIsAlone(sp.lifetime) {
		s.fail(failure) // so that whatever restarts a plain broker sees it
	}
	if s.Err() == nil {
		sp.logger.Error("a space has stopped, and the others go on", "error", failure)
	}
	sp.markTried()
	_, damaged := errors.AsType[*journal.Damage](failure)
	return !damaged && s.Err() == nil
}

func (sp *space) set(o *opened, failure error) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.open, sp.failure = o, failure
}

// enter returns nil if the space is not open. Otherwise the caller must call leave.
func (sp *space) enter() *opened {
	sp.mu.RLock()
	defer sp.mu.RUnlock()
	if sp.open != nil {
		sp.open.requests.Add(1)
	}
	return sp.open
}

func (sp *space) awaitOpening(ctx context.Context) {
	select {
	case <-sp.tried:
	case <-ctx.Done():
	}
}

func (sp *space) status() (State, error) {
	sp.mu.RLock()
	defer sp.mu.RUnlock()
	switch {
	case sp.open != nil:
		return Serving, nil
	case sp.failure != nil:
		return Failed, sp.failure
	default:
		return Opening, nil
	}
}

var (
	// ErrOpening answers for a space that is not open yet.
	ErrOpening  = problem.New(problem.Unavailable, "the broker is starting: it reads its journal, and in a cluster waits for its peers")
	errStopping = problem.New(problem.Unavailable, "the broker is stopping")
)

func (sp *space) whyClosed() error {
	if _, failure := sp.status(); failure != nil {
		return problem.New(problem.Unavailable, "the space %q has stopped: %s", sp.name, failure.Error())
	}
	return ErrOpening
}

func errElsewhere(name string) error {
	return problem.New(problem.Unavailable, "the space %q is not open on this node, and no member that has it open answers", name)
}
