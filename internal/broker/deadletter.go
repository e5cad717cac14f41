package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const deadLetterRoundBytes = 1 << 20

// deadLettering turns notifications that have run out of attempts into dead letters.
type deadLettering struct {
	wanted atomic.Bool
	// mu makes a request wait for the round under way, so that it sees its dead letters.
	mu sync.Mutex
}

// deadLetterInBackground handles what no request is there to, as when a lease lapses.
func (b *Broker) deadLetterInBackground(ctx context.Context) {
	for b.waiters.deadLetterer.Wait(ctx) {
		for b.deadLetter(ctx) != nil && timing.Pause(ctx, retryPause) {
			continue
		}
	}
}

// deadLetter returns once every notification that is out of attempts is a dead letter.
func (b *Broker) deadLetter(ctx context.Context) error {
	if !b.deadLettering.wanted.Load() {
		return nil
	}
	b.deadLettering.mu.Lock()
	defer b.deadLettering.mu.Unlock()
	for b.deadLettering.wanted.Load() {
		if err := b.deadLetterRound(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) deadLetterRound(ctx context.Context) error {
	var offer *state.Offer
	b.retained.RLock()
	b.locked(func(s *state.State) {
		offer = s.OfferDeadLetters(deadLetterRoundBytes)
		b.deadLettering.wanted.Store(len(offer.Runs) > 0)
	})
	defer b.withdraw(offer)
	err := b.complete(&offer.List)
	b.retained.RUnlock()
	if err != nil {
		return err
	}
	proposals := make([]*proposal, len(offer.Runs))
	for i, run := range offer.Runs {
		proposals[i] = b.submit(newProposal(&entry.Bury{
			Run: run, Letter: letterFor(offer.Notifications()[i]), AsOf: offer.AsOf, BudgetBytes: b.deadLetterBudget(offer.AsOf),
		}))
	}
	return b.awaitAll(ctx, proposals)
}

// letterFor returns a notification as it is kept: with its own memory, or as a
// gap if no record could hold it.
func letterFor(n notification.Notification) *notification.Notification {
	events := n.Events
	if n.Size() > MaxRequestBytes {
		n.Kind, n.Reason, n.FirstSeq = notification.Gap, "the match is too large to keep as a dead letter", n.Seq
		n.FirstPosition, n.LastPosition, n.Events, n.Variables, n.Values = n.Position, n.Position, nil, nil, nil
		for i := range events {
			n.FirstPosition = min(n.FirstPosition, events[i].Position)
		}
		return &n
	}
	n.Events = nil
	for _, event := range events {
		n.Events = append(n.Events, event.Clone())
	}
	return &n
}

// A LetterPage is some of a subscription's dead letters.
type LetterPage struct {
	Letters []notification.Notification
	More    bool
	memory  StreamMemory
}

// Close must be called when the page has been sent.
func (p *LetterPage) Close() { p.memory.Set(0) }

// sendingBytes estimates the memory for sending it. The publications are the state's, and are encoded a piece at a time.
func (p *LetterPage) sendingBytes() int {
	const pieceBytes = 1 << 20
	total, largest := 0, 0
	for i := range p.Letters {
		size := p.Letters[i].Size()
		total, largest = total+size, max(largest, size)
	}
	return len(p.Letters)*int(unsafe.Sizeof(p.Letters[0])) + min(total, max(largest, pieceBytes))
}

// DeadLetters returns up to limit of a subscription's dead letters beyond a seq, once there is memory to send them.
func (b *Broker) DeadLetters(ctx context.Context, name string, after uint64, limit int) (*LetterPage, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return nil, err
	}
	page := &LetterPage{memory: b.NewStreamMemory(caller)}
	for {
		var lacking int
		err = b.read(ctx, func(s *state.State) error {
			view, err := s.Lookup(name, caller.Owner())
			if err != nil {
				return err
			}
			page.Letters, page.More = s.DeadLetters(view.Number, after, limit, maxPullBytes)
			if size := page.sendingBytes(); page.memory.Room(size) < size {
				page.Letters, lacking = nil, size
			} else {
				page.memory.Set(size)
			}
			return nil
		})
		if err != nil {
			page.Close()
			return nil, err
		}
		if lacking == 0 {
			break
		}
		select {
		case <-page.memory.Ask(lacking):
		case <-ctx.Done():
			page.Close()
			return nil, errGaveUp(ctx)
		}
	}
	for i := range page.Letters {
		page.Letters[i].Error = reasonFor(caller, page.Letters[i].Error)
	}
	return page, nil
}

// Redrive sends dead letters again, all if seqs is empty, and returns how many.
func (b *Broker) Redrive(ctx context.Context, name string, seqs []uint64) (int, error) {
	view, err := b.lookup(ctx, name)
	if err == nil {
		err = requireToFeed(ctx, view.Consumer)
	}
	if err != nil {
		return 0, err
	}
	result, err := b.proposeGrowth(ctx, &entry.Redrive{Number: view.Number, Seqs: seqs}, view.DeadLetters*redrivenBytes)
	return result.Count, err
}

// DiscardDeadLetters drops all of a subscription's dead letters, and returns how many.
func (b *Broker) DiscardDeadLetters(ctx context.Context, name string) (int, error) {
	view, err := b.lookup(ctx, name)
	if err == nil {
		err = b.requireLevel(level.Rules, "discarding dead letters")
	}
	if err != nil {
		return 0, err
	}
	result, err := b.propose(ctx, &entry.Discard{Number: view.Number})
	return result.Count, err
}
