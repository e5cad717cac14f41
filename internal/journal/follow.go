package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// The leader sends each record to all members once it is committed. That is
	// only a short cut: what overflows this, or is lost, is read from the replica.
	maxUnfollowedBytes = 2 * store.MaxMessageBytes
	// A record that is known to exist gets this long to arrive by the short cut.
	followPoll = 50 * time.Millisecond
	retryPause = 50 * time.Millisecond
	// The store forgets the ids of records after this long. The state machine
	// ignores any repeat that gets through.
	duplicateWindow = 30 * time.Second
)

// Append offers a record until a majority has fsynced it, or ctx ends, and
// returns its number. id must be unique to it. It may be stored more than once.
// One goroutine at a time may call Append.
func (r *Replica) Append(ctx context.Context, id string, record []byte) (uint64, error) {
	sealed := seal(record)
	allowance := timeToWrite(len(sealed))
	began := r.now()
	r.mu.Lock()
	r.appendDue = began + store.Patience + allowance
	r.mu.Unlock()
	for {
		// The id changes now and then, because a leader that loses a record may
		// still hold its id as pending, and would refuse every repeat.
		epoch := (r.now() - began) / (duplicateWindow / 2)
		try, cancel := context.WithTimeout(ctx, time.Second+allowance)
		ack, err := r.journal.js.Publish(try, r.journal.names.records, sealed, jetstream.WithMsgID(fmt.Sprintf("%s.%d", id, epoch)), jetstream.WithRetryAttempts(0))
		cancel()
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.appendDue, r.appended = 0, max(r.appended, ack.Sequence)
			r.wakeIfBehind()
			return ack.Sequence, nil
		}
		r.journal.store.Logger().Debug("an append will be tried again", "error", err)
		// With no leader there is no use in sending it again.
		for timing.Pause(ctx, retryPause) {
			if _, err := r.roll.Confirm(ctx); err == nil {
				break
			}
		}
		if ctx.Err() != nil {
			return 0, fmt.Errorf("append to the journal: %w", err)
		}
	}
}

// timeToWrite is what a slow disk or link would need.
func timeToWrite(sizeBytes int) time.Duration {
	const slowBytesPerSecond = 4 << 20
	return time.Duration(sizeBytes>>10) * time.Second / (slowBytesPerSecond >> 10)
}

func (r *Replica) subscribeToRecords() (err error) {
	if r.records, err = r.journal.store.Conn().SubscribeSync(r.journal.names.stored); err != nil {
		return err
	}
	return r.records.SetPendingLimits(store.MaxWaitingMessages, maxUnfollowedBytes)
}

// Follow calls yield with every record after a number, as it is committed,
// until ctx ends, yield fails, a record proves to be missing or the disk fails.
func (r *Replica) Follow(ctx context.Context, after uint64, yield func(number uint64, record []byte) error) error {
	r.update(func() { r.followed = after })
	defer r.update(func() { r.followEnded = true })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.journal.Working(), cancel)()
	var refusal error
	pass := func(number uint64, record []byte) error {
		if refusal = yield(number, record); refusal == nil {
			after = number
			r.update(func() { r.followed, r.starved = number, false })
		}
		return refusal
	}
	for ctx.Err() == nil {
		through := r.lastKnown()
		number, record := r.nextStored(ctx, through > after)
		if number > 0 {
			through = number - 1
		}
		err := r.journal.Read(ctx, after+1, through, pass)
		if err == nil && number == after+1 {
			err = pass(number, record)
		}
		if _, damaged := errors.AsType[*Damage](err); damaged || refusal != nil {
			return err
		} else if err != nil {
			r.update(func() { r.starved = true })
		}
	}
	return r.journal.Err()
}

// wakeIfBehind is called with mu held.
func (r *Replica) wakeIfBehind() {
	if r.wakeFollow != nil && max(r.appended, r.confirmedLast.Load()) > r.followed {
		r.wakeFollow()
	}
}

// nextStored returns 0 for a record that is not intact, or if none arrives: soon
// if Follow is behind, and otherwise before it learns that it is.
func (r *Replica) nextStored(ctx context.Context, behind bool) (number uint64, record []byte) {
	var cancel context.CancelFunc
	if behind {
		ctx, cancel = context.WithTimeout(ctx, followPoll)
	} else {
		ctx, cancel = context.WithCancel(ctx)
		r.mu.Lock()
		r.wakeFollow = cancel
		r.wakeIfBehind()
		r.mu.Unlock()
	}
	defer cancel()
	message, err := r.records.NextMsgWithContext(ctx)
	if errors.Is(err, nats.ErrSlowConsumer) { // some were dropped, and will be read instead
		message, err = r.records.NextMsgWithContext(ctx)
	}
	if err != nil {
		return 0, nil
	}
	number, err = strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64)
	record, intact := unseal(message.Data)
	if err != nil || !intact {
		return 0, nil
	}
	return number, record
}

// fetch is Journal.fetch for a replica, which may be behind, or not yet serve reads.
func (r *Replica) fetch(ctx context.Context, first, count uint64) ([]stored, error) {
	has := func() bool { return r.journal.store.LastStored(r.journal.names.stream) >= first }
	patience := 4 * retryPause
	for began := r.now(); r.now()-began < store.Patience; {
		if has() {
			batch, err := r.journal.fetch(ctx, first, count, patience)
			if err == nil && (len(batch) > 0 || has()) {
				return batch, nil
			}
			patience = min(2*patience, store.Patience/2)
		}
		if !timing.Pause(ctx, retryPause/5) {
			return nil, ctx.Err()
		}
	}
	return nil, membership.ErrNoMajority
}
