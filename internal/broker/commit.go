package broker

import (
	"context"
	"errors"

	"github.com/tidings/tidings/internal/commit"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// A proposal is an entry on its way through the journal.
type proposal struct {
	entry   entry.Entry
	encoded []byte
	// resolved, if set, gets the answer to a Change that has to wait.
	resolved chan state.Resolution
	// offer, if set, is withdrawn as its Claim is applied, which spares a turn at the lock.
	offer   *state.Offer
	preview *preview // nil for most
	// applied, if set, is closed as soon as the entry has been. Its proposer can then get on
	// during the rest of the record, and still sees the state only after that.
	applied chan struct{}

	group *commit.Group[*proposal]
	// result may be read once the group has been applied.
	result state.Result
}

func newProposal(e entry.Entry) *proposal { return &proposal{entry: e, encoded: entry.Encode(e)} }

// answerEarly is worth its cost for a proposer that has many publications or notifications to see to.
func (p *proposal) answerEarly(items int) {
	const many = 32
	if items >= many {
		p.applied = make(chan struct{})
	}
}

func (p *proposal) EncodedBytes() int { return len(p.encoded) }

func (p *proposal) AppendEncoded(record []byte) []byte {
	record, p.encoded = append(record, p.encoded...), nil
	return record
}

// propose returns once e is durable and applied. The error is the state's
// refusal, or a failure after which e may yet take effect.
func (b *Broker) propose(ctx context.Context, e entry.Entry) (state.Result, error) {
	return b.await(ctx, b.submit(newProposal(e)))
}

// submit and await are the halves of propose, for callers with several entries.
func (b *Broker) submit(p *proposal) *proposal {
	p.group = b.commits.Submit(p)
	return p
}

// submitTogether puts proposals into one record.
func (b *Broker) submitTogether(proposals []*proposal) {
	group := b.commits.Submit(proposals...)
	for _, p := range proposals {
		p.group = group
	}
}

func (b *Broker) await(ctx context.Context, p *proposal) (state.Result, error) {
	err := b.commits.Await(ctx, p.group, p.applied)
	if err == nil {
		return p.result, p.result.Err
	}
	if claim, isClaim := p.entry.(*entry.Claim); isClaim && errors.Is(err, commit.ErrInDoubt) {
		// Should the claim win after all, nobody will send what it holds. It is then
		// handed back, so to the caller it has had no effect.
		go func() {
			if p.group.Outcome(b.lifetime) == nil && p.result.Err == nil {
				handBack := &entry.Settle{Receipt: p.result.Time, Inbox: claim.Inbox, Verdict: entry.Unsent}
				_ = b.proposeUntilApplied(b.lifetime, handBack) // or its lease lapses
			}
		}()
		err = commit.ErrNoMajority
	}
	return state.Result{}, err
}

// proposeUntilApplied outlasts the loss of a majority. e must be harmless to repeat.
func (b *Broker) proposeUntilApplied(ctx context.Context, e entry.Entry) error {
	for {
		_, err := b.propose(ctx, e)
		lostMajority := errors.Is(err, commit.ErrNoMajority) || errors.Is(err, commit.ErrInDoubt)
		if !lostMajority || !timing.Pause(ctx, retryPause) {
			return err
		}
	}
}

// barrier returns once the state shows every request that was answered before the call.
func (b *Broker) barrier(ctx context.Context) error { return b.commits.Barrier(ctx) }

// servingNow returns a context that ends, with the reason as its cause, when a
// wait that begins now must be given up.
func (b *Broker) servingNow() context.Context { return b.commits.Serving() }

func errGaveUp(ctx context.Context) error { return commit.GaveUp(ctx) }

// awaitAll is await for several, and returns the first error.
func (b *Broker) awaitAll(ctx context.Context, proposals []*proposal) error {
	for _, p := range proposals {
		if _, err := b.await(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
