package broker

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
)

// A Batch collects the publications of one request. The zero Batch is empty.
type Batch struct {
	publish                entry.Publish
	dataBytes, originBytes int
}

// Add copies in a publication: validated, compact JSON, and perhaps the form in
// which it came.
func (b *Batch) Add(data, origin []byte) error {
	b.dataBytes, b.originBytes = b.dataBytes+len(data), b.originBytes+len(origin)
	if max(b.dataBytes, b.originBytes) > MaxRequestBytes {
		return problem.New(problem.TooLarge, "as JSON, the publications are larger than the limit of 16 MiB for one request; send them in parts")
	}
	b.publish.Add(data, origin)
	return nil
}

// Len returns the number of publications.
func (b *Batch) Len() int { return b.publish.Count }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { *b = Batch{publish: entry.Publish{Body: b.publish.Body[:0]}} }

// Published gives the positions of a batch.
type Published struct{ First, Last uint64 }

// Publish stores all of a batch or none. A repeat under the same idempotency
// key, which may be empty, gets the first answer.
func (b *Broker) Publish(ctx context.Context, batch *Batch, key string) (Published, error) {
	caller := callerOf(ctx)
	if err := batch.check(caller, key); err != nil {
		return Published{}, err
	}
	e := &entry.Publish{Count: batch.Len(), Body: slices.Clone(batch.publish.Body)} // history keeps it
	if key != "" {
		sum := sha256.Sum256([]byte(caller.Owner + "\x00" + key))
		e.Key = entry.Key{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
		e.Digest = xxh3.Hash(e.Body)
	}
	p := newProposal(e)
	if full := b.takeRoom(len(p.encoded)); full != nil {
		return b.repeatOr(ctx, e, full)
	}
	result, err := b.await(ctx, b.submit(p))
	return Published{result.First, result.Last}, err
}

func (b *Batch) check(caller Caller, key string) error {
	if b.Len() == 0 {
		return problem.New(problem.InvalidPublication, "the request holds no publication")
	}
	if len(key) > maxKeyBytes {
		return problem.New(problem.InvalidRequest, "an idempotency key has at most %d bytes", maxKeyBytes)
	}
	scope, err := caller.scope()
	if scope == nil {
		return err
	}
	for event := range b.publish.Events(1, 0) {
		if !state.InScope(scope, event.Data) {
			return problem.AtItem(problem.New(problem.Forbidden,
				"publication %d is outside this token's filter, %s; nothing was stored", event.Position, caller.Scope), int(event.Position))
		}
	}
	return nil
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
