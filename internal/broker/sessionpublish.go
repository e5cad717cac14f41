package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/state"
)

// A SessionBatch collects a client's messages, each checked by itself. The zero SessionBatch is empty.
type SessionBatch struct {
	publish entry.Publish
	// retainedBytes is how much they add to the retained messages.
	retainedBytes int
	// tagged is scratch space for one origin.
	tagged []byte
}

// Len returns the number of messages.
func (b *SessionBatch) Len() int { return b.publish.Count }

// Bytes returns the size of the messages as they will be stored.
func (b *SessionBatch) Bytes() int { return len(b.publish.Body) }

// take empties the batch, which keeps its buffers for the next. History and queues
// will hold on to the body, so that is a copy with no room to spare.
func (b *SessionBatch) take() entry.Publish {
	taken := b.publish
	*b = SessionBatch{publish: entry.Publish{Body: taken.Body[:0]}, tagged: b.tagged}
	taken.Body = append([]byte(nil), taken.Body...)
	return taken
}

// Add copies a message into a batch, or refuses it and leaves the batch as it was. The data must be
// validated, compact JSON. A refusal for the token's rate has a RetryAfter.
func (s Sessions) Add(ctx context.Context, batch *SessionBatch, data []byte, o origin.Origin) error {
	caller, err := access.Require(ctx, access.Publish)
	if err != nil {
		return err
	}
	if batch.Bytes()+len(data)+len(o.Body) > MaxRequestBytes {
		return problem.New(problem.TooLarge, "the messages are larger than the limit of 16 MiB for one batch")
	}
	batch.tagged = o.Append(batch.tagged[:0])
	retainedBytes, err := s.checkMessage(caller, publication.Event{Data: data, Origin: batch.tagged}, batch.retainedBytes)
	if err != nil {
		return err
	}
	if err := s.broker.reserve(growth{memoryBytes: retainedBytes}); err != nil {
		return err
	}
	if caller.Limits().PublicationsPerSecond != 0 { // which spares the others a look at the clock
		if wait := s.broker.tokens.usage.chargePublications(caller, 1, time.Now()); wait > 0 {
			return errRate(caller, wait)
		}
	}
	batch.publish.Add(data, batch.tagged)
	batch.retainedBytes += retainedBytes
	return nil
}

// Publish proposes a batch, after all that was submitted before, and leaves it empty. With
// a Receive, which may be nil, both take effect or neither does, and the batch may be empty.
func (s Sessions) Publish(ctx context.Context, batch *SessionBatch, receive *session.Receive) SessionPending {
	b, publications := s.broker, batch.take()
	var command session.Command
	if receive != nil {
		command = receive
	}
	caller, e, err := s.newEntry(ctx, command)
	if err != nil {
		return SessionPending{refusal: err}
	}
	if e.Publications = publications; command != nil {
		e.Command = session.Encode(command)
	}
	p := newProposal(e)
	if publications.Count > 0 {
		if err := b.reservePublishBytes(len(p.encoded)); err != nil {
			b.tokens.usage.refundPublications(caller, publications.Count)
			return SessionPending{refusal: err}
		}
	}
	return SessionPending{broker: b, proposal: b.submit(p)}
}

// checkMessage returns how much a message adds to the retained ones, after aheadBytes that are not applied yet.
func (s Sessions) checkMessage(sender *access.Principal, e publication.Event, aheadBytes int) (retainedBytes int, err error) {
	filter, data := sender.Filter(), e.Data
	switch {
	case len(data) == 0:
		return 0, problem.New(problem.InvalidPublication, "the publication is empty")
	case len(data) > publication.MaxBytes:
		return 0, problem.New(problem.TooLarge, "as JSON, the message is larger than the limit of %d bytes", publication.MaxBytes)
	case filter != nil && !filter.MayPublish(data):
		return 0, problem.New(problem.Forbidden, "the message is outside this token's filter, %s", filter)
	}
	topic, clears, retains := session.RetainedTopic(e)
	if !retains {
		return 0, nil
	}
	var old *session.Retained
	next := &session.Retained{Topic: topic, Event: e, Owner: sender.Name()}
	s.broker.locked(func(st *state.State) {
		if old = st.Sessions().Retained(topic); !clears {
			retainedBytes, err = max(next.Bytes()-old.Bytes(), 0), st.Sessions().CheckRetain(next, aheadBytes)
		}
	})
	if old != nil && filter != nil && !filter.MaySee(old.Event.Data) {
		return 0, problem.New(problem.Forbidden, "the topic's retained message is outside this token's filter, %s", filter)
	}
	return retainedBytes, err
}

// checkWill refuses a will, which may be nil, that the caller could not publish now.
func (s Sessions) checkWill(ctx context.Context, will *session.Will) error {
	if will == nil {
		return nil
	}
	caller, err := access.Require(ctx, access.Publish)
	if err == nil {
		_, err = s.checkMessage(caller, publication.Event{Data: will.Data, Origin: will.Origin}, 0)
	}
	return err
}

// addWill puts a session's will into the entry that takes it from the session. One that its token
// may no longer publish is left out. A will is never refused for the token's rate, but counts against it.
func (s Sessions) addWill(caller *access.Principal, fence session.Fence, e *entry.Session) error {
	b := s.broker
	var will *session.Will
	err := session.ErrStale
	b.locked(func(st *state.State) {
		if found := st.Sessions().Session(fence.Key); found != nil && found.Epoch == fence.Epoch {
			will, err = found.Will, session.ErrNoWill
		}
	})
	if will == nil {
		return err
	}
	if e.Tenant.Name = fence.Owner; fence.Owner != caller.Name() {
		// A stored token's sessions end with it, but the token file may have changed.
		if owner := b.tokens.named(fence.Owner); owner != nil || b.options.Keyring != nil {
			caller = owner
		}
	}
	if err := s.checkWill(access.As(context.Background(), caller), will); err != nil {
		b.options.Logger.Warn("an MQTT will was not published", "token", fence.Owner, "client", fence.Client, "error", err)
		return nil
	}
	b.federation.Charge(caller, 1)
	e.Publications.Add(will.Data, will.Origin)
	return b.reservePublishBytes(len(e.Publications.Body))
}
