package journal

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/store"
)

// Records are fetched by batched direct gets, which leave no consumer behind
// and never send more than was asked for.
const (
	maxBatchRecords = 1024
	maxBatchBytes   = 4 << 20

	statusEndOfBatch = "204"
	statusNotFound   = "404"
)

type stored struct {
	number uint64
	sealed []byte
}

// Read calls yield with each record from first to last; it may keep them. A
// record that is missing or altered is a *Damage, and never skipped.
func (j *Journal) Read(ctx context.Context, first, last uint64, yield func(number uint64, record []byte) error) error {
	for next := first; next <= last; {
		batch, err := j.fetchBatch(ctx, next, min(last+1-next, maxBatchRecords))
		if err != nil {
			return fmt.Errorf("read record %d of the journal: %w", next, err)
		}
		if len(batch) == 0 {
			return j.missing(ctx, next, j.lastUnreadable(ctx, next, last))
		}
		for _, found := range batch {
			if found.number != next {
				return j.missing(ctx, next, found.number-1)
			}
			record, intact := unseal(found.sealed)
			if !intact {
				return &Damage{First: next, Last: next, What: "the checksum is wrong"}
			}
			if err := yield(next, record); err != nil {
				return err
			}
			next++
		}
	}
	return nil
}

func (j *Journal) fetchBatch(ctx context.Context, first, count uint64) ([]stored, error) {
	if j.replica != nil {
		return j.replica.fetch(ctx, first, count)
	}
	return j.fetch(ctx, first, count, store.RequestTimeout)
}

// lastUnreadable returns the end of a run of records that the store counts but cannot give.
func (j *Journal) lastUnreadable(ctx context.Context, first, last uint64) uint64 {
	const mostProbes = 1 << 16
	for last = min(last, first+mostProbes); first < last; first++ {
		if batch, err := j.fetch(ctx, first+1, 1, store.Patience); err != nil {
			break
		} else if len(batch) > 0 {
			return min(batch[0].number-1, last)
		}
	}
	return first
}

// missing returns the *Damage for records that could not be read.
func (j *Journal) missing(ctx context.Context, first, last uint64) error {
	damage := &Damage{First: first, Last: last, What: "they are missing or unreadable"}
	if j.replica != nil {
		if !j.store.HasStream(j.names.stream) {
			return ErrGone
		}
		leader, err := j.replica.roll.Confirm(ctx)
		if err != nil {
			return err
		}
		if damage.Leading = first < leader.First; !damage.Leading {
			damage.What += " on this node; empty its folder, and it will copy the journal from the others"
		}
	} else if stream, err := j.js.Stream(ctx, j.names.stream); err == nil {
		damage.Leading = first < stream.CachedInfo().State.FirstSeq
	}
	return damage
}

// fetch returns up to count of the records that the store has from first on.
func (j *Journal) fetch(ctx context.Context, first, count uint64, patience time.Duration) ([]stored, error) {
	replies := make(chan *nats.Msg, count+1)
	subscription, err := j.store.Conn().ChanSubscribe(j.store.Conn().NewInbox(), replies)
	if err != nil {
		return nil, err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d}`, first, count, maxBatchBytes)
	if err := j.store.Conn().PublishRequest(store.DirectGetPrefix+j.names.stream, subscription.Subject, request); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var batch []stored
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case reply := <-replies:
			switch status := reply.Header.Get("Status"); status {
			case "":
			case statusEndOfBatch, statusNotFound:
				return batch, nil
			default:
				return nil, fmt.Errorf("the store answered %s %s", status, reply.Header.Get("Description"))
			}
			if reply.Header.Get(jetstream.SubjectHeader) != j.names.records { // the space was deleted, and made again
				return nil, ErrGone
			}
			number, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("the store gave a record no number: %w", err)
			}
			batch = append(batch, stored{number, reply.Data})
		}
	}
}
