package commit

import (
	"context"
	"errors"
)

// A contact is a stretch of time in step with a majority. A standalone node has
// one, which never ends.
type contact struct {
	// lasting ends when the contact does, and serving also when Options.Serving does.
	lasting, serving context.Context
	end              func()
}

func newContact(parent context.Context) *contact {
	lasting, endLasting := context.WithCancelCause(context.Background())
	serving, endServing := context.WithCancelCause(parent)
	return &contact{lasting, serving, func() {
		endLasting(ErrNoMajority)
		endServing(ErrNoMajority)
	}}
}

func (c *Committer[P]) inContact() bool { return c.contact.Load().lasting.Err() == nil }

// Serving returns a context that ends, with the reason as its cause, when a wait
// that begins now must be given up: the broker drains, or loses the majority.
func (c *Committer[P]) Serving() context.Context { return c.contact.Load().serving }

// checkContact ends the contact when the majority is lost, and begins another when it is back.
func (c *Committer[P]) checkContact() {
	switch had, has := c.inContact(), c.options.Log.InContact(); {
	case had && !has:
		c.options.Logger.Warn("out of step with the cluster, so requests are refused")
		c.contact.Load().end()
		c.refuseQueued(ErrNoMajority)
	case has && !had:
		c.options.Logger.Info("in step with the cluster again")
		c.contact.Store(newContact(c.options.Serving))
	}
	c.options.Log.SetServing(c.Serving().Err() == nil)
}

// refuseQueued answers the groups that have no counter, and so never take effect.
func (c *Committer[P]) refuseQueued(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.queue {
		g.finish(err)
	}
	c.queue = nil
}

// Barrier returns once every request that any node answered before the call has
// been applied here.
func (c *Committer[P]) Barrier(ctx context.Context) error {
	lasting := c.contact.Load().lasting
	switch {
	case c.options.Healthy.Err() != nil:
		return c.errHalted()
	case lasting.Err() != nil:
		return ErrNoMajority
	}
	err := c.options.Log.Barrier(ctx, lasting)
	if err != nil && !errors.Is(err, ErrNoMajority) {
		c.options.Fail(err)
	}
	switch {
	case err == nil:
		return nil
	case c.options.Healthy.Err() != nil:
		return c.errHalted()
	case ctx.Err() != nil:
		return GaveUp(ctx)
	}
	return ErrNoMajority
}
