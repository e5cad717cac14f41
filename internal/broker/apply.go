package broker

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
)

// applyCommitted is the only goroutine that applies records, once recovery is over.
func (b *Broker) applyCommitted() {
	for c := range b.commits.committed {
		var err error
		if c.number <= b.applied {
			err = &journal.Damage{First: c.number, Last: b.applied, What: "the store has lost them, and gave out their numbers again"}
		} else if err = b.journal.Read(b.healthy, b.applied+1, c.number-1, b.applyRecord); err == nil {
			err = b.applyRecord(c.number, c.record)
		}
		if err != nil {
			b.fail(err)
			return
		}
	}
}

// applyRecord takes the record that follows the last one applied.
func (b *Broker) applyRecord(number uint64, record []byte) error {
	header, sealed, err := entry.Split(record)
	if err != nil {
		return unreadable(number, err)
	}
	g := b.commits.takeGroup(header)
	if g == nil {
		if g, err = openGroup(sealed); err != nil {
			return unreadable(number, err)
		}
	}
	if err := b.journal.Applied(number, len(record)); err != nil {
		return err
	}
	if err := b.applyGroup(header, g, &history.Record{Number: number, Bytes: len(record)}); err != nil {
		return err
	}
	if g.done != nil {
		close(g.done)
	}
	return nil
}

func unreadable(number uint64, err error) error {
	return &journal.Damage{First: number, Last: number, What: err.Error()}
}

// openGroup decodes a record that nobody here waits for.
func openGroup(sealed []entry.Sealed) (*group, error) {
	g := &group{proposals: make([]*proposal, len(sealed))}
	for i := range sealed {
		e, err := sealed[i].Open()
		if err != nil {
			return nil, err
		}
		g.proposals[i] = &proposal{entry: e}
	}
	return g, nil
}

// applyGroup holds the lock throughout, so that the state, history and
// snapshots are only ever seen between records.
func (b *Broker) applyGroup(header entry.Header, g *group, effect *history.Record) error {
	b.mu.Lock()
	defer b.unlock()
	effect.Before = b.state.Now()
	isNew, err := b.state.Admit(header)
	if err != nil {
		return &journal.Damage{First: effect.Number - 1, Last: effect.Number, What: "between them, " + err.Error()}
	}
	replayBytes := effect.Bytes
	if isNew {
		for i, p := range g.proposals {
			replayBytes += b.applyEntry(header, i+1, p, effect)
		}
	} else {
		effect.Ignored = []history.Ignored{{Record: effect.Number}}
	}
	if err := b.state.Err(); err != nil {
		return fmt.Errorf("apply record %d: %w", effect.Number, err)
	}
	b.history.Append(effect)
	b.applied = effect.Number
	wasDue := b.snapshots.due()
	if b.snapshots.tailBytes += replayBytes; !wasDue && b.snapshots.due() {
		b.waiters.upkeep.ring()
	}
	return nil
}

// applyEntry returns the size of the publications that it stored.
func (b *Broker) applyEntry(header entry.Header, place int, p *proposal, effect *history.Record) (bytes int) {
	p.result = b.state.Apply(header, p.entry)
	switch e := p.entry.(type) {
	case *entry.Publish:
		if !p.result.Stored {
			effect.Ignored = append(effect.Ignored, history.Ignored{Record: effect.Number, Entry: place})
			break
		}
		effect.Events = slices.AppendSeq(slices.Grow(effect.Events, e.Count), e.Events(p.result.First, p.result.Time))
		return len(e.Body)
	case *entry.Change:
		if p.result.Waiting && p.resolved != nil {
			b.waiters.changes[p.result.Time] = p.resolved
		}
	case *entry.Trim:
		effect.Trims = true
	}
	return 0
}
