package sitequery

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/subscription"
)

// A space is the one that asks or answers.
type space struct{ broker *broker.Broker }

func (s space) site() string { return s.broker.Federation().Site() }

// openWatch does not wait for the clock to reach the end of the range.
func (s space) openWatch(ctx context.Context, filter string, from, until subscription.Bound) (*broker.Watch, error) {
	if until.Kind == subscription.AtTime && until.Value > time.Now().UnixNano() {
		until = subscription.Bound{Kind: subscription.Now}
	}
	return s.broker.Watch(ctx, broker.WatchRequest{Filter: filter, From: from, Until: until})
}

// Answerer returns a space's link.Options.Answer.
func Answerer(b *broker.Broker) func(context.Context, link.Neighbour, io.ReadWriteCloser) {
	return space{b}.serve
}

// serve answers from this space's journal, or passes the question on towards
// its site. Only what may leave by the asker's link goes back.
func (s space) serve(ctx context.Context, from link.Neighbour, stream io.ReadWriteCloser) {
	defer stream.Close()
	c := newConversation(stream)
	reply := func(a answer, more bool) error {
		if a.kind == kindMatch && !from.MayLeave(a.body) {
			a = answer{kind: kindAlive}
		}
		return c.reply(a, more)
	}
	body, err := c.receive()
	if err == nil {
		err = s.answer(ctx, from, body, reply)
	}
	if err != nil {
		_ = reply(failure("%s could not answer: %v", s.site(), err), false) // the asker may have gone
	}
}

func (s space) answer(ctx context.Context, from link.Neighbour, body []byte, reply receiver) error {
	q, err := parseQuestion(body)
	switch {
	case err != nil:
		return err
	case !from.Sends:
		return reply(failure("the link of %s only receives", s.site()), false)
	case q.site == s.site():
		return s.answerFromJournal(ctx, q, reply)
	}
	links, err := from.Others(ctx)
	if err != nil {
		return err
	}
	return ask(ctx, links, q, reply)
}

func (s space) answerFromJournal(ctx context.Context, q question, reply receiver) error {
	if _, err := parseFilter(q.filter); err != nil {
		return err
	}
	if q.after > 0 {
		q.from = subscription.Bound{Kind: subscription.AtPosition, Value: int64(q.after + 1)}
	}
	watch, err := s.openWatch(ctx, q.filter, q.from, q.until)
	if err != nil {
		return err
	}
	defer watch.Close()
	idle := func() error { return reply(answer{kind: kindAlive}, false) }
	var source origin.Source
	return readWatch(ctx, watch, idle, func(n *notification.Notification) error {
		switch {
		case n.Kind == notification.End:
			return reply(answer{kind: kindEnd}, false)
		case n.Position <= q.after:
		case n.Kind == notification.Gap && n.Site == "":
			q.after = n.Position
			return reply(answer{kind: kindGap, position: n.Position, time: n.Time, body: []byte(n.Reason)}, true)
		case n.Kind == notification.Match:
			event := &n.Events[0]
			if source, _ = origin.SourceOf(event.Origin, source); source.Site == "" {
				q.after = event.Position
				return reply(answer{kind: kindMatch, position: event.Position, time: event.Time, body: event.Data}, true)
			}
		}
		return nil
	})
}

// readWatch reads a watch to its end. It calls idle before each wait, and waits for aliveInterval at most.
func readWatch(ctx context.Context, watch *broker.Watch, idle func() error, each func(*notification.Notification) error) error {
	for {
		limited, cancel := context.WithTimeout(ctx, aliveInterval)
		batch, err := watch.Next(limited)
		waited := limited.Err() != nil && ctx.Err() == nil
		cancel()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			for n := range watch.Notifications(batch) {
				if err := each(n); err != nil || n.Kind == notification.End {
					return err
				}
			}
		case !waited || !errors.Is(err, context.DeadlineExceeded):
			return err
		}
		if err := idle(); err != nil {
			return err
		}
	}
}
