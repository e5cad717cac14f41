// Package spaces runs a broker for each space that a process holds, and makes,
// changes and deletes spaces. A space that fails stops alone.
package spaces

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

// Default is the space of the plain routes.
const Default = broker.DefaultSpace

const (
	// reconcileInterval is how often a member looks for copies that have come or gone.
	reconcileInterval = 200 * time.Millisecond
	// atOnce is how many spaces open or close together. One that takes longer than
	// turnLength gives up its turn: it may be waiting for a member that is down.
	atOnce     = 16
	turnLength = 2 * time.Second
)

// A Service is the front ends of one open broker.
type Service interface {
	// Stop is called when no more requests will come. It drains the broker, calls
	// finishRequests, and returns when nothing uses the broker any more.
	Stop(finishRequests func())
}

// Options are all required.
type Options struct {
	Host *broker.Host
	// Serve starts the front ends of a broker that has opened.
	Serve func(*broker.Broker) Service
	// Grace is how long requests under way may go on once their space is closing.
	Grace  time.Duration
	Logger *slog.Logger
}

// A Supervisor is safe for concurrent use.
type Supervisor struct {
	options Options
	store   *store.Store
	turns   chan struct{}

	// lifetime ends at Close. healthy ends, with the fault as its cause, when the process must stop.
	lifetime, healthy context.Context
	stop              context.CancelFunc
	fail              context.CancelCauseFunc
	workers           sync.WaitGroup

	// reconciling is held while the set of spaces is compared with the store's and changed.
	reconciling sync.Mutex
	mu          sync.RWMutex
	held        map[string]*space
	// deleting has a channel for each name that is being deleted, which is closed afterwards.
	deleting    map[string]chan struct{}
	closeErrors []error
}

// Start begins to open the spaces that the host holds.
func Start(o Options) *Supervisor {
	s := &Supervisor{
		options: o, store: o.Host.Store(), turns: make(chan struct{}, atOnce),
		held: map[string]*space{}, deleting: map[string]chan struct{}{},
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.healthy, s.fail = context.WithCancelCause(s.store.Working())
	s.reconcile()
	s.workers.Go(s.sampleRates)
	if s.clustered() {
		s.workers.Go(func() {
			for timing.Pause(s.lifetime, reconcileInterval) {
				s.reconcile()
			}
		})
	}
	return s
}

func (s *Supervisor) clustered() bool { return s.store.Node() != "" }

// reconcile starts the spaces that have a copy here, and stops those that have none.
func (s *Supervisor) reconcile() {
	s.reconciling.Lock()
	defer s.reconciling.Unlock()
	names := journal.Held(s.store)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		return
	}
	for name, sp := range s.held {
		if _, found := slices.BinarySearch(names, name); !found {
			sp.stop()
		}
	}
	for _, name := range names {
		if s.held[name] == nil && s.deleting[name] == nil {
			sp := newSpace(s, name)
			s.held[name] = sp
			s.workers.Go(sp.run)
		}
	}
}

// forget is a space's last act, so a name is never open twice.
func (s *Supervisor) forget(sp *space, closeErr error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, sp.name)
	if closeErr != nil && s.lifetime.Err() != nil {
		s.closeErrors = append(s.closeErrors, closeErr)
	}
}

func (s *Supervisor) find(name string) *space {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.held[name]
}

func (s *Supervisor) all() []*space {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.held))
}

// inTurn runs do when few others are opening or closing.
func (s *Supervisor) inTurn(do func()) {
	s.turns <- struct{}{}
	release := sync.OnceFunc(func() { <-s.turns })
	defer release()
	defer time.AfterFunc(turnLength, release).Stop()
	do()
}

// AwaitStart returns once each space has opened or failed. A member waits only
// for default, or if that is elsewhere for a majority, since any other space
// may be waiting for members that this one can do without.
func (s *Supervisor) AwaitStart(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.healthy, func() { cancel(s.Err()) })()
	for _, sp := range s.all() {
		if !s.clustered() || sp.name == Default {
			sp.awaitOpening(ctx)
		}
	}
	for ctx.Err() == nil && s.find(Default) == nil && s.Ready(ctx) != nil {
		timing.Pause(ctx, reconcileInterval)
	}
	if err := s.Err(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Ready returns nil if the process can serve the spaces that are sound.
func (s *Supervisor) Ready(ctx context.Context) error {
	if s.lifetime.Err() != nil {
		return errStopping
	}
	if sp := s.find(Default); sp != nil {
		switch state, _ := sp.status(); {
		case state == Opening:
			return ErrOpening
		case state == Failed && s.defaultIsAlone(ctx): // the process stops once its requests have finished
			return sp.whyClosed()
		}
	}
	if err := s.Err(); err != nil || !s.clustered() {
		return err
	}
	_, err := journal.Spaces(ctx, s.store)
	return err
}

// Enter returns the service of a space that is open here, or nil. The space
// stays open, for at least Options.Grace, until leave is called.
func (s *Supervisor) Enter(name string) (service Service, leave func()) {
	if sp := s.find(name); sp != nil {
		if o := sp.enter(); o != nil {
			return o.service, o.leave
		}
	}
	return nil, nil
}

// Holds reports whether a space has a copy here, open or not.
func (s *Supervisor) Holds(name string) bool { return s.find(name) != nil }

// HasFailed reports whether a space has a copy here that has stopped.
func (s *Supervisor) HasFailed(name string) bool {
	sp := s.find(name)
	if sp == nil {
		return false
	}
	state, _ := sp.status()
	return state == Failed
}

// WhyClosed says why Enter finds no service: problem.NotFound if there is no such
// space, and otherwise problem.Unavailable.
func (s *Supervisor) WhyClosed(ctx context.Context, name string) error {
	if s.lifetime.Err() != nil {
		return errStopping
	}
	if sp := s.find(name); sp != nil && sp.lifetime.Err() == nil {
		return sp.whyClosed()
	}
	if err := s.checkExists(ctx, name); err != nil {
		return err
	}
	return errElsewhere(name)
}

// Failed is closed when the process must stop: the store cannot write, or the
// only space has failed. Err says why.
func (s *Supervisor) Failed() <-chan struct{} { return s.healthy.Done() }

// Err returns the fault for which the process must stop, or nil.
func (s *Supervisor) Err() error {
	_ = s.store.Err() // it ends healthy if it finds a fault
	return context.Cause(s.healthy)
}

// defaultIsAlone reports whether no other space is known to exist.
func (s *Supervisor) defaultIsAlone(ctx context.Context) bool {
	if !slices.Equal(journal.Held(s.store), []string{Default}) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, turnLength)
	defer cancel()
	names, err := journal.Spaces(ctx, s.store)
	return err != nil || len(names) <= 1
}

// Close stops every space, while it runs finishRequests. It leaves the host open.
func (s *Supervisor) Close(finishRequests func()) error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	finishRequests()
	s.workers.Wait()
	if err := errors.Join(s.closeErrors...); err != nil {
		return fmt.Errorf("close: %w", err)
	}
	return nil
}
