package broker

import (
	"fmt"

	"github.com/tidings/tidings/internal/commit"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/language"
)

// applyRecord is called from one goroutine at a time, with each record in turn.
func (b *Broker) applyRecord(r commit.Record[*proposal]) (err error) {
	if r.Proposals == nil {
		if r.Proposals, err = decodeEntries(r.Sealed); err != nil {
			return unreadable(r.Number, err)
		}
	}
	if err := b.journal.Applied(r.Number, r.Bytes); err != nil {
		return err
	}
	for _, p := range r.Proposals {
		p.preview.wait()
	}
	return b.applyGroup(r.Header, r.Proposals, &history.Record{Number: r.Number, Bytes: r.Bytes})
}

func unreadable(number uint64, err error) error {
	return &journal.Damage{First: number, Last: number, What: err.Error()}
}

// decodeEntries makes proposals that nobody waits for.
func decodeEntries(sealed []entry.Sealed) ([]*proposal, error) {
	proposals := make([]*proposal, len(sealed))
	for i := range sealed {
		e, err := sealed[i].Open()
		if err != nil {
			return nil, err
		}
		if create, ok := e.(*entry.Create); ok {
			parseAhead(create)
		}
		proposals[i] = &proposal{entry: e}
	}
	return proposals, nil
}

// parseAhead parses filters outside the lock.
func parseAhead(e *entry.Create) {
	e.Patterns = make([]*language.Pattern, len(e.Definitions))
	for i := range e.Definitions {
		filter := &e.Definitions[i].Filter
		e.Patterns[i], _ = language.ParseAt(filter.Text, filter.Level) // the state tries again, and reports it
	}
}

// applyGroup holds the lock throughout, so that the state, history and
// snapshots are only ever seen between records.
func (b *Broker) applyGroup(header entry.Header, proposals []*proposal, effect *history.Record) error {
	b.lockState()
	defer b.unlockAndWake()
	effect.Before = b.state.Now()
	isNew, err := b.state.BeginRecord(header)
	if err != nil {
		return &journal.Damage{First: effect.Number - 1, Last: effect.Number, What: "between them, " + err.Error()}
	}
	tailBytes := effect.Bytes
	if isNew {
		effect.Batches = make([]history.Batch, 0, len(proposals))
		for i, p := range proposals {
			tailBytes += b.applyEntry(header, i+1, p, effect)
			if p.applied != nil && b.state.Err() == nil {
				close(p.applied)
			}
		}
	} else {
		effect.Ignored = []history.Ignored{{Record: effect.Number}}
	}
	if err := b.state.Err(); err != nil {
		return fmt.Errorf("apply record %d: %w", effect.Number, err)
	}
	b.history.Append(effect)
	b.applied = effect.Number
	if len(effect.Batches) > 0 || effect.Trims {
		b.federation.changed.Raise()
	}
	wasDue := b.snapshots.due()
	if b.snapshots.tailBytes += max(tailBytes, minRecordBytes); !wasDue && b.snapshots.due() {
		b.waiters.upkeep.Ring()
	}
	b.waiters.wakeUpkeep()
	return nil
}

// applyEntry returns the size of the publications that it stored.
func (b *Broker) applyEntry(header entry.Header, place int, p *proposal, effect *history.Record) (bytes int) {
	if p.offer != nil {
		b.state.Expect(p.offer)
	}
	p.result = b.state.ApplyPreviewed(header, p.entry, p.preview.take())
	switch e := p.entry.(type) {
	case *entry.Publish, *entry.Chain, *entry.Link, *entry.Session:
		stored := entry.PublicationsOf(e)
		if stored.Count == 0 { // reading it back yields nothing, whatever became of it
			break
		}
		if !p.result.Stored {
			effect.Ignored = append(effect.Ignored, history.Ignored{Record: effect.Number, Entry: place})
			break
		}
		effect.Batches = append(effect.Batches, history.Batch{First: p.result.First, Time: p.result.Time, Publications: *stored})
		return len(stored.Body)
	case *entry.Change:
		if p.result.Waiting && p.resolved != nil {
			b.waiters.changes[p.result.Time] = p.resolved
		}
	case *entry.Claim:
		if p.offer != nil {
			b.state.Withdraw(p.offer)
		}
	case *entry.Replay, *entry.StopReplays:
		b.replayWanted.Ring()
	case *entry.Trim:
		effect.Trims = true
	}
	return 0
}
