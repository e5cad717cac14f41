package state

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// Restore returns the state in a snapshot of level.Isolation or later. It needs
// little memory beyond the state's own.
func Restore(options Options, from io.Reader) (*State, error) {
	s, in := New(options), &frameReader{in: bufio.NewReaderSize(from, flushBytes)}
	var head []byte
	for in.next(); in.kind == headFrame; in.next() {
		head = append(head, in.content.Bytes()...)
	}
	r := codec.NewReader(head)
	if s.level, s.raisedAt = level.Read(r), r.Uint(); s.level < level.Isolation {
		r.Fail(codec.ErrMalformed)
	}
	s.readCounters(r)
	claims := codec.ReadList(r, s.readClaim)
	in.fail(r.Close())
	for ; in.kind == resourceFrame; in.next() {
		in.read(func(r *codec.Reader) { s.restoreResource(entry.ReadResource(r)) })
	}
	for ; in.kind == attemptsFrame; in.next() {
		in.read(s.attemptLog.Restore)
	}
	for ; in.kind == replayFrame; in.next() {
		in.read(s.replays.restore)
	}
	if in.kind == linksFrame {
		in.read(s.readLinks)
		in.next()
	}
	for ; in.kind == sessionFrame; in.next() {
		in.read(s.sessions.Restore)
	}
	decoder := &feed.Decoder{Level: s.level, Table: &bodies.Table{ByReference: true}}
	return s.restoreSubs(claims, decoder, func(readSub func(*codec.Reader)) error {
		for ; in.err == nil && in.kind != endFrame; in.next() {
			switch in.kind {
			case bodyFrame:
				in.read(decoder.Table.Add)
			case subFrame:
				in.read(readSub)
			default:
				in.fail(codec.ErrMalformed)
			}
		}
		return in.err
	})
}

// RestoreFirst returns the state in a snapshot of level.First. It keeps no part of data.
func RestoreFirst(options Options, data []byte) (*State, error) {
	s, r := New(options), codec.NewReader(data)
	s.readCounters(r)
	for _, resource := range codec.ReadList(r, entry.ReadResource) {
		s.restoreResource(resource)
	}
	claims := codec.ReadList(r, s.readClaim)
	decoder := &feed.Decoder{Level: level.First, Table: &bodies.Table{}}
	return s.restoreSubs(claims, decoder, func(readSub func(*codec.Reader)) error {
		for r.More() {
			readSub(r)
		}
		return r.Err()
	})
}

// A frameReader holds one frame at a time. After a failure its kind is 0.
type frameReader struct {
	in      *bufio.Reader
	kind    frameKind
	content bytes.Buffer
	limited io.LimitedReader
	reader  codec.Reader
	err     error
}

func (f *frameReader) next() {
	if f.err != nil {
		return
	}
	kind, kindErr := binary.ReadUvarint(f.in)
	length, err := binary.ReadUvarint(f.in)
	// The buffer grows with what is there, not with what the length claims.
	f.kind, f.limited = frameKind(kind), io.LimitedReader{R: f.in, N: int64(min(length, 1<<62))}
	f.content.Reset()
	_, contentErr := f.content.ReadFrom(&f.limited)
	if f.fail(cmp.Or(kindErr, err, contentErr)); f.limited.N > 0 {
		f.fail(codec.ErrMalformed)
	}
}

func (f *frameReader) read(whole func(*codec.Reader)) {
	f.reader = *codec.NewReader(f.content.Bytes())
	whole(&f.reader)
	f.fail(f.reader.Close())
}

func (f *frameReader) fail(err error) {
	if err != nil && f.err == nil {
		f.kind, f.err = 0, err
	}
}

func (s *State) readCounters(r *codec.Reader) {
	s.now, s.head, s.trimmed, s.lastNumber = r.Int(), feed.ReadPoint(r), feed.ReadPoint(r), r.Uint()
	for range r.Count() {
		writer := r.Uint()
		s.writers[writer] = r.Uint()
	}
	s.requests = dedupe.Read(r, s.level)
}

func (s *State) restoreResource(resource *entry.Resource) {
	s.resources.put(resource)
	s.scheduleExpiry(resource)
}

// A subBatch is subscriptions on their way from a snapshot into the state.
type subBatch struct {
	subs       []storedSub
	predicates []language.Predicate
}

// restoreSubs runs read on a goroutine of its own, which also fills the table of
// names: that takes about as long as indexing the filters, so the two overlap.
func (s *State) restoreSubs(claims []*claim, decoder *feed.Decoder, read func(readSub func(*codec.Reader)) error) (*State, error) {
	// There are enough for either side to go on while the other waits for the store or the collector.
	const batchSize, batchBytes, batches = 256, 32 << 10, 96
	var readErr error
	full, spare := make(chan subBatch, batches), make(chan subBatch, batches)
	for range batches - 1 {
		spare <- subBatch{}
	}
	go func() {
		defer close(full)
		var subs []storedSub
		in, storedBytes := &subReader{decoder: decoder, feeds: &s.feeds}, 0
		readErr = read(func(r *codec.Reader) {
			before := r.Len()
			stored := in.read(r)
			if r.Err() != nil {
				return
			}
			s.byName.add(stored.sub)
			subs, storedBytes = append(subs, stored), storedBytes+before-r.Len()
			if len(subs) == batchSize || storedBytes >= batchBytes {
				full <- subBatch{subs, in.predicates}
				next := <-spare
				subs, in.predicates, storedBytes = next.subs[:0], next.predicates[:0], 0
			}
		})
		full <- subBatch{subs, in.predicates}
	}()
	for batch := range full {
		for i := 0; i < len(batch.subs) && s.err == nil; i++ {
			s.restoreSub(&batch.subs[i])
		}
		spare <- batch
	}
	s.fail(readErr)
	for i := 0; i < len(claims) && s.err == nil; i++ {
		s.linkClaim(claims[i])
	}
	for i := 0; i < len(s.slots) && s.err == nil; i++ {
		s.refresh(s.slots[i])
	}
	if s.err != nil {
		return nil, fmt.Errorf("restore the state: %w", s.err)
	}
	return s, nil
}

func (s *State) restoreSub(stored *storedSub) {
	sub := stored.sub
	repeated := s.byNumber.get(sub.number) != nil
	s.register(sub, stored.inbox)
	for _, it := range stored.items {
		s.push(sub, it)
	}
	if repeated || sub.number > s.lastNumber || !sub.queueIsWhole() {
		s.fail(codec.ErrMalformed)
		return
	}
	if sub.delivery != nil {
		s.countLetters(sub, sub.delivery.letters, +1)
		s.countJobs(sub.delivery.table, +1)
	}
	if sub.limits != nil {
		s.setAllowance(sub, sub.limits.allowance)
	}
	if f := sub.feed; f != nil {
		// The counters of losses start with the process.
		stats := f.Stats()
		f.stats, f.correlates = stats, f.MayCorrelate()
		f.stats.Holding, f.stats.HoldingBytes = 0, 0
		s.account(sub, stats)
	}
	switch {
	case stored.lag != nil:
		s.setLag(sub, stored.lag)
		s.restorePlaces(sub, stored.patterns)
		stored.patterns = nil // the batch is reused
	case sub.feed == nil:
		s.addBare(sub, &stored.bare)
	default:
		s.addToIndex(sub)
	}
}

// queueIsWhole reports whether the queue has an item for every seq that is
// computed and neither acknowledged nor in the hole.
func (sub *sub) queueIsWhole() bool {
	before := sub.acked
	if sub.hole != nil {
		before = max(before, sub.hole.through)
	}
	return uint64(len(sub.items)) == max(sub.seq, before)-before
}

func (s *State) linkClaim(c *claim) {
	for i := range c.runs {
		r := &c.runs[i]
		if r.sub = cmp.Or(r.sub, s.byNumber.get(r.Number)); r.sub == nil {
			s.fail(fmt.Errorf("a claim names subscription %d, which is missing", r.Number))
			return
		}
	}
	if c.lapsed {
		s.lapsed.add(c)
		return
	}
	for runs := range bySub(c.runs) {
		switch r := runs[0]; {
		case !r.current():
		case r.Key == 0:
			r.sub.holdFor(c, r.Last)
		case !r.sub.linkJobs(c, runs):
			s.fail(fmt.Errorf("a claim names jobs of %q, which are missing", r.sub.name()))
		}
	}
	s.leases.add(c.deadline, uint64(c.receipt), c)
}
