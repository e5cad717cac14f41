package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/demo/cable"
)

const linkName = "far"

// A Pair is two brokers with a link. Publishers use Near, which dials, and subscribers use Far.
type Pair struct {
	Near, Far *Broker
	// Cable is nil if the link is direct.
	Cable     *cable.Cable
	near, far *client.Client
	markers   int
}

// ServePair starts a Pair, whose link goes through a cable if its bytes are to be counted. It must be closed.
func (r *Rig) ServePair(counted bool) (*Pair, error) {
	near, nearErr := r.Serve(1)
	far, err := r.Serve(1)
	if err = errors.Join(nearErr, err); err != nil {
		return nil, err
	}
	p := &Pair{Near: near[0], Far: far[0]}
	p.near, nearErr = client.New(p.Near.URL)
	p.far, err = client.New(p.Far.URL)
	if err = errors.Join(nearErr, err); err != nil {
		return nil, err
	}
	url := p.Far.URL
	if counted {
		if p.Cable, err = cable.To(url); err != nil {
			return nil, err
		}
		url = p.Cable.URL()
	}
	if _, err = p.near.PutLink(context.Background(), client.Link{Name: linkName, URL: url}); err == nil {
		_, err = p.awaitLink("connected", func(l client.Link) bool { return l.State == client.LinkConnected })
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close takes the cable away.
func (p *Pair) Close() {
	if p.Cable != nil {
		p.Cable.Close()
	}
}

func (p *Pair) awaitLink(what string, holds func(client.Link) bool) (l client.Link, err error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if l, err = p.near.Link(context.Background(), linkName); err != nil || holds(l) {
			return l, err
		}
	}
	return l, fmt.Errorf("the link is not %s: %+v", what, l)
}

// Subscribe creates a workload's subscriptions at Far, and returns once Near knows of them.
func (p *Pair) Subscribe(w *workload.Workload) error {
	if _, err := Subscribe(p.Far.URL, w); err != nil {
		return err
	}
	return p.Propagate()
}

// Propagate returns once Near knows of all Far's subscriptions. It makes one more, which matches nothing.
func (p *Pair) Propagate() error {
	p.markers++
	name := fmt.Sprint("marker", p.markers)
	s, err := p.far.Create(context.Background(), client.Definition{Name: name, Filter: "[marker, eq, 1]"})
	if err != nil || s.Propagated {
		return err
	}
	return retry(func() error {
		if s, err = p.far.Get(context.Background(), name); err == nil && !s.Propagated {
			return errors.New("the subscriptions have not propagated")
		}
		return err
	})
}

// AwaitSelective waits out the moment after a bulk load in which Far may ask for everything.
func (p *Pair) AwaitSelective() error {
	_, err := p.awaitLink("selective", func(l client.Link) bool { return l.Interest > 1 })
	return err
}

// CatchUp returns the link once Far has stored all that Near has for it.
func (p *Pair) CatchUp() (client.Link, error) {
	return p.awaitLink("up to date", func(l client.Link) bool { return l.Lag == 0 })
}

// Carry publishes at Near, 500 to a request, and returns how many of them crossed.
func (p *Pair) Carry(events [][]byte) (crossed uint64, err error) {
	const perRequest = 500
	before, err := p.CatchUp()
	for first := 0; err == nil && first < len(events); first += perRequest {
		err = Publish(p.Near.URL, bytes.Join(events[first:min(first+perRequest, len(events))], []byte("\n")))
	}
	if err != nil {
		return 0, err
	}
	after, err := p.CatchUp()
	return after.Sent - before.Sent, err
}

// DeliverOver is Deliver, with the publishers at one end of a link and the inboxes at the other.
func (l Load) DeliverOver(p *Pair) (float64, error) {
	return l.deliver([]string{p.Near.URL}, []string{p.Far.URL}, func() error {
		_, err := p.CatchUp()
		return err
	})
}
