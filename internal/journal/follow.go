package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// The leader sends each record here once it is committed. That is only a
	// short cut: what does not arrive is read from the replica.
	storedSubject = "tidings." + space + ".stored"
	maxUnfollowed = 2 * maxPayloadBytes
	// A record that is known of gets this long to arrive by the short cut.
	followPoll = 50 * time.Millisecond
	retryPause = 50 * time.Millisecond
	// The store forgets the ids of records after this long. The state machine
	// ignores any repeat that gets through.
	duplicateWindow = 30 * time.Second
)

// Append offers a record until a majority has fsynced it, or ctx ends, and
// returns its number. id must be unique to it. It may be stored more than once.
// One goroutine at a time may call Append.
func (m *Member) Append(ctx context.Context, id string, record []byte) (uint64, error) {
	sealed := seal(record)
	allowance := timeToWrite(sealed)
	began := m.now()
	m.mu.Lock()
	m.appendDue = began + Patience + allowance
	m.mu.Unlock()
	for {
		// A leader may hold an id as pending for a record that it then loses.
		epoch := (m.now() - began) / (duplicateWindow / 2)
		try, cancel := context.WithTimeout(ctx, time.Second+allowance)
		ack, err := m.journal.js.Publish(try, subject, sealed, jetstream.WithMsgID(fmt.Sprintf("%s.%d", id, epoch)), jetstream.WithRetryAttempts(0))
		cancel()
		if err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.appendDue, m.known = 0, max(m.known, ack.Sequence)
			return ack.Sequence, nil
		}
		m.logger.Debug("an append will be tried again", "error", err)
		// With no leader there is no use in sending it again.
		for timing.Pause(ctx, retryPause) {
			if _, err := m.confirm(ctx); err == nil {
				break
			}
		}
		if ctx.Err() != nil {
			return 0, fmt.Errorf("append to the journal: %w", err)
		}
	}
}

func (m *Member) subscribeToRecords() (err error) {
	if m.records, err = m.journal.conn.SubscribeSync(storedSubject); err != nil {
		return err
	}
	return m.records.SetPendingLimits(1<<14, maxUnfollowed)
}

// Follow calls yield with every record after a number, as it is committed,
// until ctx ends, yield fails, a record proves to be missing or the disk fails.
func (m *Member) Follow(ctx context.Context, after uint64, yield func(number uint64, record []byte) error) error {
	m.update(func() { m.followed = after })
	var refusal error
	pass := func(number uint64, record []byte) error {
		if refusal = yield(number, record); refusal == nil {
			after = number
			m.update(func() { m.followed, m.starved = number, false })
		}
		return refusal
	}
	for ctx.Err() == nil {
		if err := context.Cause(m.journal.writable); err != nil {
			return err
		}
		m.mu.Lock()
		through := m.known
		m.mu.Unlock()
		number, record := m.nextStored()
		if number > 0 {
			through = number - 1
		}
		err := m.journal.Read(ctx, after+1, through, pass)
		if err == nil && number == after+1 {
			err = pass(number, record)
		}
		if _, damaged := errors.AsType[*Damage](err); damaged || refusal != nil {
			return err
		} else if err != nil {
			m.update(func() { m.starved = true })
		}
	}
	return nil
}

// nextStored returns 0 if no record arrives soon, or one that is not intact.
func (m *Member) nextStored() (number uint64, record []byte) {
	message, err := m.records.NextMsg(followPoll)
	if errors.Is(err, nats.ErrSlowConsumer) { // some were dropped, and will be read instead
		message, err = m.records.NextMsg(followPoll)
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
func (m *Member) fetch(ctx context.Context, first, count uint64) ([]stored, error) {
	has := func() bool { return m.localStream().State.LastSeq >= first }
	patience := 4 * retryPause
	for began := m.now(); m.now()-began < Patience; {
		if has() {
			batch, err := m.journal.fetch(ctx, first, count, patience)
			if err == nil && (len(batch) > 0 || has()) {
				return batch, nil
			}
			patience = min(2*patience, Patience/2)
		}
		if !timing.Pause(ctx, retryPause/5) {
			return nil, ctx.Err()
		}
	}
	return nil, ErrNoMajority
}
