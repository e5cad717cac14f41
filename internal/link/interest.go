package link

import (
	"context"
	"sync"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/timing"
)

// ownInterest shares the space's own interest among its connections. Following
// that has a cost, so it begins only when one of them first asks.
type ownInterest struct {
	broker  *broker.Broker
	changed timing.Signal

	mu     sync.Mutex
	kept   *broker.OwnInterest
	closed chan struct{}
}

// covering returns an interest that has every filter of a count of widenings.
func (o *ownInterest) covering(ctx context.Context, widenings uint64) (interest.Set, error) {
	kept, err := o.keep(ctx)
	if err != nil {
		return interest.Set{}, err
	}
	if set, covered, known := kept.Latest(); known && covered >= widenings {
		return set, nil
	}
	set, _, err := kept.Current(ctx)
	return set, err
}

func (o *ownInterest) keep(ctx context.Context) (*broker.OwnInterest, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.kept != nil {
		return o.kept, nil
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	kept, err := o.broker.KeepInterest(ctx)
	if err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	o.kept, o.closed = kept, closed
	go func() {
		for {
			select {
			case <-kept.Changed():
				o.changed.Raise()
			case <-closed:
				return
			}
		}
	}()
	return kept, nil
}

func (o *ownInterest) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.kept != nil {
		close(o.closed)
		o.kept.Close()
		o.kept = nil
	}
}
