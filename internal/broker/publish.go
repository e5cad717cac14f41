package broker

import (
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
)

// Published gives the positions of a batch.
type Published struct{ First, Last uint64 }

// Publish stores all of a batch or none. A repeat under the same id gets the first answer.
func (b *Broker) Publish(ctx context.Context, batch *Batch, id RequestID) (Published, error) {
	caller, err := access.Require(ctx, access.Publish)
	if err != nil {
		return Published{}, err
	}
	if id.Producer != "" {
		if err := b.requireLevel(level.Isolation, "Tidings-Producer"); err != nil {
			return Published{}, err
		}
	}
	e, err := newPublish(batch, id, caller, b.level())
	if err != nil {
		return Published{}, err
	}
	return b.storePublish(ctx, e, caller)
}

func (b *Broker) storePublish(ctx context.Context, e *entry.Publish, caller *access.Principal) (Published, error) {
	usage := &b.tokens.usage
	if wait := usage.chargePublications(caller, e.Count, time.Now()); wait > 0 {
		if e.Key == (entry.Key{}) && e.Producer == (entry.Key{}) {
			return Published{}, errRate(caller, wait)
		}
		return b.repeatOr(ctx, e, errRate(caller, wait))
	}
	p := newProposal(e)
	p.answerEarly(e.Count)
	refusal := b.reservePublishBytes(len(p.encoded))
	if refusal == nil && (e.Key != entry.Key{} || e.Producer != entry.Key{}) {
		refusal = b.reserveRequestID(e, caller)
	}
	if refusal != nil {
		usage.refundPublications(caller, e.Count)
		return b.repeatOr(ctx, e, refusal)
	}
	result, err := b.commitPublish(ctx, p, e)
	if err == nil && !result.Stored { // a repeat
		usage.refundPublications(caller, e.Count)
	}
	return Published{result.First, result.Last}, err
}

func newPublish(batch *Batch, id RequestID, caller *access.Principal, at level.Level) (*entry.Publish, error) {
	if err := batch.check(caller.Filter()); err != nil {
		return nil, err
	}
	if err := id.check(at); err != nil {
		return nil, err
	}
	e, body := &entry.Publish{Count: batch.Len()}, []byte(batch.publish.Body)
	if id.isSet() || at < level.Isolation {
		untagged, ok := batch.untaggedBody()
		if id.isSet() {
			id.stamp(e, caller, at)
			// Without the tags, a retry has the same digest after the level has risen.
			e.Digest = xxh3.Hash(untagged)
		}
		if at < level.Isolation {
			if !ok {
				return nil, at.Require(level.Isolation, "this front end")
			}
			body = untagged
		}
	}
	e.Body = slices.Clone(body) // history keeps it
	if e.Count >= minPreviewed {
		e.Locate()
	}
	return e, nil
}

// reserveRequestID finds the memory to remember a request by. A producer that
// is known already needs none, so it goes on publishing at the memory limit.
func (b *Broker) reserveRequestID(e *entry.Publish, caller *access.Principal) error {
	if b.reserve(growth{memoryBytes: requestIDBytes}) == nil {
		return nil
	}
	known := false
	if e.Producer != (entry.Key{}) {
		// No sequence number is below 0, so this is a repeat for any producer that is known.
		b.locked(func(s *state.State) { known, _ = s.Repeat(&entry.Publish{Producer: e.Producer}, new(state.Result)) })
	}
	if known {
		return nil
	}
	return b.reserve(growth{memoryBytes: requestIDBytes, publisher: caller})
}

// repeatOr lets a retry learn that it was stored, even when nothing more can be.
func (b *Broker) repeatOr(ctx context.Context, e *entry.Publish, refusal error) (Published, error) {
	var result state.Result
	err := b.read(ctx, func(s *state.State) error {
		if known, err := s.Repeat(e, &result); known {
			return err
		}
		return refusal
	})
	return Published{result.First, result.Last}, err
}
