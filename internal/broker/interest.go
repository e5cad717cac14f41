package broker

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// surveySlots is how many subscriptions are looked at in one turn at the lock.
	surveySlots = 1024
	// After a survey, the next waits surveyRest times as long as it took, and at least minSurveyRest.
	surveyRest    = 10
	minSurveyRest = 50 * time.Millisecond
	// A space whose interest is not known after maxUnknown asks for everything meanwhile.
	maxUnknown = time.Second
)

// An OwnInterest follows what a space's subscriptions and live watches want.
//
// New filters are added as they come. An interest cannot forget one, so after a
// removal a survey builds it again, a few subscriptions at a time. That costs a
// subscription no memory, and only delays a narrowing, which is safe.
type OwnInterest struct {
	broker  *Broker
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	wake    timing.Bell
	changed timing.Bell

	// Under b.mu: what the state has noted, and its count of widenings when that was last taken.
	noted state.WantedChanges
	taken uint64

	mu        sync.Mutex
	set       interest.Set
	widenings uint64
	known     bool
	// next is closed when those three change.
	next chan struct{}
}

// KeepInterest starts to follow the space's own interest, until Close. It is for the
// runner of the space's links, and takes the place of any that an earlier runner has.
func (b *Broker) KeepInterest(ctx context.Context) (*OwnInterest, error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return nil, err
	}
	if err := b.requireLevel(level.Rules, "links"); err != nil {
		return nil, err
	}
	if err := b.barrier(ctx); err != nil {
		return nil, err
	}
	b.reconcileWatched() // so that the first interest has the watches that are older than the link
	k := &OwnInterest{broker: b, wake: timing.NewBell(), changed: timing.NewBell(), next: make(chan struct{})}
	k.ctx, k.stop = context.WithCancel(b.lifetime)
	b.locked(func(s *state.State) {
		if b.ownInterest != nil {
			b.ownInterest.stop()
		}
		b.ownInterest = k
		s.NoteWantedIn(&k.noted)
	})
	k.running.Go(k.run)
	k.running.Go(func() { b.dropAbsentMembersWatches(k.ctx) })
	return k, nil
}

// Close stops following.
func (k *OwnInterest) Close() {
	k.stop()
	k.running.Wait()
	k.broker.locked(func(s *state.State) {
		if k.broker.ownInterest == k {
			k.broker.ownInterest = nil
			s.NoteWantedIn(nil)
		}
	})
}

// Changed has a value when the interest, or the count of widenings that it covers, has changed.
func (k *OwnInterest) Changed() <-chan struct{} { return k.changed }

// Latest returns at once an interest that covers every filter that the space had at a count of
// widenings, which may be behind the state's. It reports false before the first.
func (k *OwnInterest) Latest() (_ interest.Set, widenings uint64, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.set, k.widenings, k.known
}

// Current is Latest, but waits until that covers all that has been applied.
func (k *OwnInterest) Current(ctx context.Context) (_ interest.Set, widenings uint64, _ error) {
	var needed uint64
	k.broker.locked(func(s *state.State) { needed = s.Widenings() })
	for {
		k.mu.Lock()
		set, widenings, known, next := k.set, k.widenings, k.known, k.next
		k.mu.Unlock()
		if known && widenings >= needed {
			return set, widenings, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return interest.Set{}, 0, errGaveUp(ctx)
		case <-k.ctx.Done():
			return interest.Set{}, 0, problem.New(problem.Unavailable, "this member no longer runs the space's links")
		}
	}
}

func (k *OwnInterest) publish(set interest.Set, widenings uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known && k.widenings == widenings && k.set.Equal(set) {
		return
	}
	close(k.next)
	k.set, k.widenings, k.known, k.next = set, widenings, true, make(chan struct{})
	k.changed.Ring()
}

// wakeInterest is part of releasing b.mu.
func (b *Broker) wakeInterest() {
	b.noticeLinks()
	if k := b.ownInterest; k != nil && (k.noted.Any() || k.taken != b.state.Widenings()) {
		k.wake.Ring()
	}
}

// A survey builds an interest from all the subscriptions there are, and those that come meanwhile.
type survey struct {
	builder  *interest.Builder
	nextSlot int
	began    time.Time
}

// An interestWorker is the working memory of an OwnInterest.
type interestWorker struct {
	*OwnInterest
	parser filterParser
	// builder is nil, since unknownSince, while it would lack some filter.
	builder      *interest.Builder
	unknownSince time.Time
	// survey is nil while none runs. If stale, another is due at rested.
	survey *survey
	stale  bool
	rested time.Time
}

func (k *OwnInterest) run() {
	f := interestWorker{OwnInterest: k, unknownSince: time.Now()}
	for k.ctx.Err() == nil {
		if f.step(); f.survey != nil || f.builder == nil {
			continue
		}
		var due <-chan time.Time
		if f.stale {
			due = time.After(time.Until(f.rested))
		}
		select {
		case <-k.wake:
		case <-due:
		case <-k.ctx.Done():
		}
	}
}

// step takes one turn at the lock, and works outside it on what it found.
func (f *interestWorker) step() {
	starts := f.survey == nil && (f.builder == nil || f.stale && !time.Now().Before(f.rested))
	if starts {
		f.survey, f.stale = &survey{builder: new(interest.Builder), began: time.Now()}, false
	}
	var (
		noted     state.WantedChanges
		found     []subscription.Filter
		watched   []state.WatchedFilter
		sessions  []*session.Session
		more      bool
		widenings uint64
	)
	f.broker.locked(func(s *state.State) {
		widenings = s.Widenings()
		if noted, f.noted, f.taken = f.noted, noted, widenings; starts {
			watched, sessions = s.WatchedFilters(), s.Sessions().Sessions()
		}
		if f.survey != nil {
			found, more = s.AppendWanted(nil, f.survey.nextSlot, surveySlots)
		}
	})
	for _, s := range sessions {
		found = s.AppendWanted(found)
	}
	if noted.Overflowed {
		if f.survey = nil; f.builder != nil {
			f.builder, f.unknownSince = nil, time.Now()
		}
	}
	f.stale = f.stale || noted.Removed && !starts
	if f.builder != nil {
		f.add(noted.Added, noted.Watched, f.builder)
	}
	if v := f.survey; v != nil {
		if !starts { // or it is about to meet them
			f.add(noted.Added, noted.Watched, v.builder)
		}
		f.add(found, watched, v.builder)
		if v.nextSlot += surveySlots; !more || v.builder.HasEverything() {
			f.builder, f.survey, f.rested = v.builder, nil, time.Now().Add(max(minSurveyRest, surveyRest*time.Since(v.began)))
		}
	}
	f.report(widenings)
}

func (f *interestWorker) add(filters []subscription.Filter, watched []state.WatchedFilter, to *interest.Builder) {
	for i := 0; i < len(filters) && f.ctx.Err() == nil; i++ {
		f.parser.add(filters[i], to)
	}
	for _, w := range watched {
		to.AddSet(w.Interest())
	}
}

func (f *interestWorker) report(widenings uint64) {
	began := time.Now()
	switch {
	case f.ctx.Err() != nil: // some filters may have been skipped
	case f.builder != nil:
		f.publish(f.builder.Set(), widenings)
		// Listing a large interest takes milliseconds, and changes that come during the pause share the next listing.
		if took := time.Since(began); took > time.Millisecond {
			timing.Pause(f.ctx, min(2*took, minSurveyRest))
		}
	case began.Sub(f.unknownSince) >= maxUnknown:
		f.publish(interest.Everything(), widenings)
	}
}

// A filterParser reads stored filters. Neighbours often share a token's filter, so it keeps the last.
type filterParser struct {
	last   subscription.Filter
	bounds []*language.Pattern
}

// add leaves out the guard, which only the front end that wrote it understands.
func (p *filterParser) add(filter subscription.Filter, to *interest.Builder) {
	if to.HasEverything() {
		return
	}
	pattern, err := feed.Parse(filter)
	if err != nil {
		to.AddSet(interest.Everything())
		return
	}
	if filter.Text, filter.Guard, filter.Level = "", "", 0; filter != p.last {
		p.last, p.bounds = filter, nil
		p.addBound(filter.Scope, filter.ScopeLevel)
		p.addBound(filter.Bound, filter.BoundLevel)
	}
	to.Add(pattern, p.bounds...)
}

func (p *filterParser) addBound(text string, at level.Level) {
	if bound, err := language.ParseBound(text, at); err == nil {
		p.bounds = append(p.bounds, bound)
	}
}
