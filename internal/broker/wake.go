package broker

import (
	"context"
	"math"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

// acquire takes a place in a semaphore, and reports false if ctx ended first.
func acquire(ctx context.Context, semaphore chan struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case semaphore <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// waiters is who waits for the state to change.
type waiters struct {
	inboxes map[string]*inboxWaiters
	pulls   int
	// pullsByToken counts those of each stored token.
	pullsByToken map[string]int
	watches      map[*state.Watch]timing.Bell
	// followers are the watches of Followers, to which the limits on watches do not apply.
	followers map[*state.Watch]func()
	// changes holds the callers of waiting changes, by ticket.
	changes map[int64]chan<- state.Resolution
	// endpoints holds those that ReadyEndpoints has yet to report.
	endpoints map[string]struct{}
	// caches are told of each change to a resource.
	caches []func(*entry.Resource)
	// senders names the nodes that share the endpoints.
	senders []string
	// plannedTick is the log time for which the clock is set.
	plannedTick int64
	// These say that a worker has no timer set, and must be woken if it is needed again.
	upkeepAsleep, allowerAsleep bool

	sender, chainer, allower, clock, deadLetterer, upkeep timing.Bell
}

// inboxWaiters counts a pull from when it first finds nothing until it has an
// offer or gives up, so that the first to wake leaves work for the rest.
type inboxWaiters struct {
	count int
	// ready is nil while none is asleep.
	ready chan struct{}
}

func (w *inboxWaiters) wake() {
	if w.ready != nil {
		close(w.ready)
		w.ready = nil
	}
}

func newWaiters() waiters {
	return waiters{
		inboxes: map[string]*inboxWaiters{}, pullsByToken: map[string]int{},
		watches: map[*state.Watch]timing.Bell{}, followers: map[*state.Watch]func(){},
		changes: map[int64]chan<- state.Resolution{}, endpoints: map[string]struct{}{}, plannedTick: math.MaxInt64,
		sender: timing.NewBell(), chainer: timing.NewBell(), allower: timing.NewBell(), clock: timing.NewBell(), deadLetterer: timing.NewBell(), upkeep: timing.NewBell(),
	}
}

func (w *waiters) wakeEndpoint(url string) {
	if url == subscription.ChainURL {
		w.chainer.Ring()
		return
	}
	w.endpoints[url] = struct{}{}
	w.sender.Ring()
}

// wakeUpkeep starts its rounds again, if they had stopped.
func (w *waiters) wakeUpkeep() {
	if w.upkeepAsleep {
		w.upkeepAsleep = false
		w.upkeep.Ring()
	}
}

// unlockAndWake wakes whoever the state has work for, and releases b.mu.
func (b *Broker) unlockAndWake() {
	defer b.mu.Unlock()
	if err := b.state.Err(); err != nil {
		b.fail(err)
	}
	if reached := b.state.Level(); b.appliedLevel.Swap(uint32(reached)) != uint32(reached) {
		if err := b.journal.ReachedLevel(reached); err != nil {
			b.fail(err)
		}
	}
	b.reportUsage()
	wakeups, w := b.state.TakeWakeups(), &b.waiters
	b.federation.wake(&wakeups)
	b.wakeInterest()
	for _, name := range wakeups.Inboxes {
		if waiting := w.inboxes[name]; waiting != nil {
			waiting.wake()
		}
	}
	for _, url := range wakeups.Endpoints {
		w.wakeEndpoint(url)
	}
	for _, watch := range wakeups.Watches {
		if wake := w.followers[watch]; wake != nil {
			wake()
		} else {
			w.watches[watch].Ring()
		}
	}
	for _, resolution := range wakeups.Resolutions {
		if caller := w.changes[resolution.Ticket]; caller != nil {
			caller <- resolution
			delete(w.changes, resolution.Ticket)
		}
	}
	for _, changed := range wakeups.Resources {
		for _, update := range w.caches {
			update(changed)
		}
	}
	if wakeups.Scan {
		for _, l := range b.lanes {
			l.wanted.Ring()
		}
	}
	if wakeups.Allow || w.allowerAsleep && b.state.AwaitsMemory() {
		w.allowerAsleep = false
		w.allower.Ring()
	}
	if wakeups.Exhausted {
		b.deadLettering.wanted.Store(true)
		w.deadLetterer.Ring()
	}
	if wakeups.Due {
		if due, _ := b.state.NextDue(); due < w.plannedTick {
			w.clock.Ring()
		}
	}
}

// retryPause is the wait before a worker tries again what the journal refused.
const retryPause = 250 * time.Millisecond
