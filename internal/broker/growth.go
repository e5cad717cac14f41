package broker

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// The memory limit is divided like this, in sixteenths:
//
//	4  publications that patterns hold, bounded by their allowances
//	2  queued notifications, bounded by the state
//	6  everything else that is live, bounded here
//	1  more for idempotency keys and producers alone, shared among tokens, so
//	   that a client that fills the rest does not stop the publishers
//	3  garbage
//
// Feeds that fall behind come on top of that. They are bounded by the number of subscriptions.
const (
	generalSixteenths    = 6
	publishingSixteenths = 7
)

// About what each thing takes in memory, besides its texts.
const (
	subscriptionBytes = 600
	watchBytes        = 4 << 10
	resourceBytes     = 128
	requestIDBytes    = 192
	redrivenBytes     = 64
)

// A growth is what a command would add to the state.
type growth struct {
	memoryBytes, diskBytes int
	// publisher is set to draw on the share that is kept for publishers.
	publisher *access.Principal
	// kept is set for a reservation.
	kept bool
}

// reserve is the one check of every command that makes the state larger.
// Commands that make it smaller must not call it: they are the way out.
func (b *Broker) reserve(g growth) error {
	if g.memoryBytes > 0 && b.options.MemoryBytes > 0 {
		if err := b.reserveMemory(g); err != nil {
			return err
		}
	}
	if g.diskBytes > 0 {
		return b.reserveDisk(g.diskBytes)
	}
	return nil
}

// proposeGrowth is propose for an entry that needs room: its own size on disk, and some memory.
func (b *Broker) proposeGrowth(ctx context.Context, e entry.Entry, memoryBytes int) (state.Result, error) {
	p := newProposal(e)
	if err := b.reserve(growth{memoryBytes: memoryBytes, diskBytes: len(p.encoded)}); err != nil {
		return state.Result{}, err
	}
	return b.await(ctx, b.submit(p))
}

func (b *Broker) reserveMemory(g growth) error {
	limit, heap := b.options.MemoryBytes, &b.host.budgets.heap
	ceiling := limit / 16 * generalSixteenths
	// The smaller a space is beside the largest, the later it is refused.
	weight := b.shares.general.Weight()
	ceiling += int64(float64(limit/32)*(1-weight) - float64(b.shares.vacated.Total())*weight)
	if g.publisher != nil && b.host.budgets.publishers.draw(b.space+"/"+g.publisher.Name(), int64(g.memoryBytes), limit/16) {
		ceiling = limit / 16 * publishingSixteenths
	}
	if heap.promise(g, ceiling+b.bytesWithOwnShare()) {
		if g.memoryBytes > requestIDBytes && !g.kept {
			b.shares.grantedBytes.Add(int64(g.memoryBytes))
		}
		return nil
	}
	heap.collectSoon(b.host.budgets.general.Squeeze)
	return problem.New(problem.LimitReached,
		"the broker is too near its memory limit of %d MiB to keep this; delete subscriptions, or give it more memory", limit>>20)
}

// bytesWithOwnShare returns what all spaces have queued and held, and what their feeds take by lagging.
func (b *Broker) bytesWithOwnShare() int64 {
	return b.shares.queued.Total() + b.shares.held.Total() + b.shares.lagging.Total()*lagBytes
}

// specBytes returns the size of a subscription's texts.
func specBytes(s *subscription.Spec) int {
	size := len(s.Filter.Text) + len(s.Filter.Guard) + len(s.Consumer.Inbox) + len(s.Policy.Details) + len(s.Policy.OrderBy) + s.Notes.Bytes()
	if hook := s.Consumer.Webhook; hook != nil {
		size += len(hook.URL) + len(hook.Secret) + len(hook.Reference) + len(hook.Template) + len(hook.Headers) + len(hook.OldSecret)
	}
	return size
}

// compiledBytes estimates a filter's parsed form, and its part of the index.
func compiledBytes(f *subscription.Filter) int { return len(f.Text) + len(f.Guard) }

// A publishersShare counts what each token has drawn lately from the memory that is kept for publishers.
type publishersShare struct {
	mu sync.Mutex
	// since is when the counts began. They last as long as a key does.
	since time.Time
	drawn map[string]int64
	total int64
}

// draw lets a token have half as much as is left, so the largest user is refused first.
func (p *publishersShare) draw(name string, bytes, shareBytes int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.since) > dedupe.KeyLifetime {
		p.since, p.drawn, p.total = time.Now(), map[string]int64{}, 0
	}
	if p.drawn[name] >= (shareBytes-p.total)/2 {
		return false
	}
	p.drawn[name] += bytes
	p.total += bytes
	return true
}
