package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// ErrTrimmed is Federation.Read's answer for publications that retention has taken.
var ErrTrimmed = history.ErrTrimmed

// A Federation is what a space offers to whoever runs its links. That takes an admin, who
// answers for what a link's own token may do.
type Federation struct {
	broker *Broker
	// changed tells of publications and of the ledger.
	changed     timing.Signal
	propagation propagation
	// onLinks is guarded by the broker's lock.
	onLinks []func()
}

// Federation returns the space's part in a federation, which costs nothing until it has a link.
func (b *Broker) Federation() *Federation { return &b.federation }

// wake is called under the broker's lock.
func (f *Federation) wake(wakeups *state.Wakeups) {
	if wakeups.Ledger {
		f.changed.Raise()
		f.propagation.note(f.broker.state.Links().PropagatedThrough())
	}
	if wakeups.Links {
		for _, call := range f.onLinks {
			call()
		}
	}
}

// Changed returns a channel that is closed by the next record that stores or trims
// publications, or changes the ledger. Take it before looking.
func (f *Federation) Changed() <-chan struct{} { return f.changed.Next() }

// OnLinks has a function called now if the space has links, and then whenever more than
// their traffic changes. It runs under the broker's lock, so it must not wait or use the broker.
func (f *Federation) OnLinks(call func()) {
	f.broker.locked(func(s *state.State) {
		if f.onLinks = append(f.onLinks, call); s.Linked() {
			call()
		}
	})
}

// IsLeader reports whether the links fall to this node.
func (f *Federation) IsLeader() bool { return f.broker.log.IsLeader() }

// A SiteView is a space between two records.
type SiteView struct {
	// Ledger must not be changed. A copy of it may be kept.
	Ledger *federation.Ledger
	// Position is that of the latest publication, and Trimmed that of the last that retention took.
	Position, Trimmed uint64
}

// Look runs a short function under the broker's lock, with the space as this node has applied it.
func (f *Federation) Look(ctx context.Context, look func(SiteView)) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	f.broker.locked(func(s *state.State) {
		trimmed, _ := s.Trimmed()
		look(SiteView{s.Links(), s.Position(), trimmed})
	})
	return nil
}

// Sync returns once Look shows every request that any node answered before the call.
func (f *Federation) Sync(ctx context.Context) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	return f.broker.barrier(ctx)
}

// Read returns some of the publications that follow a position, or none at the head. They must not be changed.
func (f *Federation) Read(ctx context.Context, after uint64) ([]publication.Event, error) {
	b := f.broker
	b.retained.RLock()
	defer b.retained.RUnlock()
	var head, trimmed uint64
	switch err := f.Look(ctx, func(v SiteView) { head, trimmed = v.Position, v.Trimmed }); {
	case err != nil || after >= head:
		return nil, err
	case after < trimmed:
		return nil, ErrTrimmed
	}
	events, err := b.history.From(ctx, after+1)
	if err != nil && !errors.Is(err, ErrTrimmed) {
		return nil, b.errUnread(err)
	}
	return events, err
}

// PositionAt returns the position of the last publication by a log time. If retention
// has passed that time it returns 0, so that whoever reads from there learns of the loss.
func (f *Federation) PositionAt(ctx context.Context, logTime int64) (uint64, error) {
	if err := f.Sync(ctx); err != nil {
		return 0, err
	}
	b := f.broker
	b.retained.RLock()
	defer b.retained.RUnlock()
	trimmed, trimmedAt := uint64(0), int64(0)
	b.locked(func(s *state.State) {
		trimmed, _ = s.Trimmed()
		trimmedAt = s.TrimmedTime()
	})
	if logTime < trimmedAt {
		return 0, nil
	}
	last, err := b.history.LastThrough(ctx, logTime)
	if err != nil {
		return 0, b.errUnread(err)
	}
	return max(last.Position, trimmed), nil
}

// A Pending is an entry that has been submitted, or refused at once.
type Pending struct {
	broker   *Broker
	proposal *proposal
	refusal  error
}

// Submit proposes an entry, after those submitted before. A Store must not be changed afterwards.
func (f *Federation) Submit(ctx context.Context, e federation.Entry) Pending {
	b := f.broker
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return Pending{refusal: err}
	}
	link := &entry.Link{Command: federation.AppendEntry(nil, e)}
	if store, ok := e.(*federation.Store); ok {
		link.Publications = entry.Publish{Count: store.Count, Body: store.Body}
	}
	if err := cmp.Or(b.level().Require(level.Rules, "a link"), checkForwarded(&link.Publications)); err != nil {
		return Pending{refusal: err}
	}
	p := newProposal(link)
	if err := f.reserve(e, link, len(p.encoded)); err != nil {
		return Pending{refusal: err}
	}
	return Pending{broker: b, proposal: b.submit(p)}
}

// checkForwarded keeps out of the journal what could not be read back from it.
func checkForwarded(e *entry.Publish) error {
	if len(e.Body) > 2*MaxRequestBytes {
		return problem.New(problem.TooLarge, "a batch from a link is larger than a request may be")
	}
	count := 0
	for event := range e.Events(1, 0) {
		if count++; len(event.Data) == 0 || len(event.Data) > publication.MaxBytes {
			return problem.New(problem.InvalidPublication, "publication %d of a batch from a link is empty or too large", count)
		}
	}
	if count != e.Count {
		return invalid("a batch from a link holds %d publications, and claims %d", count, e.Count)
	}
	return nil
}

// reserve asks for no room to end a link or to say how it stands, which must work on a full disk.
func (f *Federation) reserve(e federation.Entry, link *entry.Link, encodedBytes int) error {
	b := f.broker
	switch e := e.(type) {
	case *federation.Store:
		memoryBytes := b.retainedGrowth(&link.Publications)
		if len(e.Losses) > 0 { // each subscription gets a gap
			memoryBytes += b.Stats().Subscriptions * subscriptionBytes
		}
		if err := b.reserve(growth{memoryBytes: memoryBytes}); err != nil {
			return err
		}
		if e.Count > 0 {
			return b.reservePublishBytes(encodedBytes)
		}
	case *federation.Put, *federation.Meet, *federation.Learn:
		// A small report is mostly an acknowledgement, for which other sites wait.
		if _, isReport := e.(*federation.Learn); !isReport || len(link.Command) > subscriptionBytes {
			return b.reserve(growth{memoryBytes: len(link.Command), diskBytes: encodedBytes})
		}
	}
	return nil
}

// retainedGrowth returns how much a link's batch adds to MQTT's retained messages.
func (b *Broker) retainedGrowth(e *entry.Publish) (bytes int) {
	last := map[string]*session.Retained{} // nil for a topic that is cleared
	for event := range e.Events(1, 0) {
		switch topic, clears, retains := session.RetainedTopic(event); {
		case retains && clears:
			last[topic] = nil
		case retains:
			last[topic] = &session.Retained{Topic: topic, Event: event, Owner: state.LinksOwner}
		}
	}
	if len(last) == 0 {
		return 0
	}
	b.locked(func(s *state.State) {
		for topic, next := range last {
			bytes += next.Bytes() - s.Sessions().Retained(topic).Bytes()
		}
	})
	return max(bytes, 0)
}

// Wait returns once the entry is durable and applied. If the ledger refused it, the error is
// also that of the effects. After any other failure but one of rights or room, it may yet take effect.
func (p Pending) Wait(ctx context.Context) (federation.Effects, error) {
	if p.refusal != nil {
		return federation.Effects{}, p.refusal
	}
	result, err := p.broker.await(ctx, p.proposal)
	if result.Link == nil {
		return federation.Effects{}, err
	}
	return *result.Link, err
}

// Propose is Submit and Wait. Before a Put, it has the site named.
func (f *Federation) Propose(ctx context.Context, e federation.Entry) (federation.Effects, error) {
	if _, isPut := e.(*federation.Put); isPut {
		if err := f.EnsureNamed(ctx); err != nil {
			return federation.Effects{}, err
		}
	}
	return f.Submit(ctx, e).Wait(ctx)
}
