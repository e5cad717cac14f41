package broker

import (
	"context"
	"sync/atomic"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
)

// A preview is the matching that a publisher does itself, outside the lock, while its
// record is being fsynced. Requests are so matched on as many cores as there are.
type preview struct {
	// done is closed once result is set, which may be to nil.
	done   chan struct{}
	result atomic.Pointer[state.Preview]
}

// minPreviewed publications are worth the two goroutines' meeting.
const minPreviewed = 32

// commitPublish is submit and await, with a preview in between if the host has room for one.
func (b *Broker) commitPublish(ctx context.Context, p *proposal, e *entry.Publish) (state.Result, error) {
	if e.Count < minPreviewed {
		return b.await(ctx, b.submit(p))
	}
	select {
	case b.host.budgets.previews <- struct{}{}:
		defer func() { <-b.host.budgets.previews }()
	default:
		return b.await(ctx, b.submit(p))
	}
	p.preview = &preview{done: make(chan struct{})}
	b.submit(p)
	p.preview.fill(b.state, e)
	// A caller that gives up leaves nothing behind that its place does not count.
	defer p.preview.result.Store(nil)
	return b.await(ctx, p)
}

// previewReplayed gives a few of a record's entries previews.
func (b *Broker) previewReplayed(proposals []*proposal) {
	room := 4
	for _, p := range proposals {
		if e, ok := p.entry.(*entry.Publish); ok && e.Count >= minPreviewed && room > 0 {
			p.preview = &preview{done: make(chan struct{})}
			p.preview.fill(b.state, e)
			room--
		}
	}
}

func (p *preview) fill(s *state.State, e *entry.Publish) {
	defer close(p.done)
	p.result.Store(s.Preview(e))
}

// wait and take are for the goroutine that applies records, and allow a nil p.
func (p *preview) wait() {
	if p != nil {
		<-p.done
	}
}

func (p *preview) take() *state.Preview {
	if p == nil {
		return nil
	}
	return p.result.Swap(nil)
}
