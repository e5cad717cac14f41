package state

import (
	"cmp"
	"fmt"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// Restore returns the state that a snapshot holds. It keeps no part of data.
func Restore(options Options, data []byte) (*State, error) {
	s, r := New(options), codec.NewReader(data)
	s.now, s.head, s.trimmed, s.lastNumber = r.Int(), readPoint(r), readPoint(r), r.Uint()
	for range r.Count() {
		writer := r.Uint()
		s.writers[writer] = r.Uint()
	}
	s.requests = dedupe.Read(r, level.First)
	for _, resource := range codec.ReadList(r, entry.ReadResource) {
		s.resources[resource.Key] = resource
	}
	claims := codec.ReadList(r, s.readClaim)
	// Parsing filters takes about as long as indexing them, so the two overlap.
	batches := make(chan []storedSub, 4)
	go readSubs(r, batches)
	for batch := range batches {
		for i := 0; i < len(batch) && s.err == nil; i++ {
			s.restoreSub(&batch[i])
		}
	}
	if err := cmp.Or(r.Err(), s.err); err != nil {
		return nil, fmt.Errorf("restore the state: %w", err)
	}
	for _, c := range claims {
		if err := s.linkClaim(c); err != nil {
			return nil, err
		}
	}
	for _, sub := range s.slots {
		s.refresh(sub)
	}
	if s.err != nil {
		return nil, fmt.Errorf("restore the state: %w", s.err)
	}
	return s, nil
}

func readPoint(r *codec.Reader) point { return point{r.Uint(), r.Int()} }

func (s *State) readClaim(r *codec.Reader) *claim {
	c := &claim{receipt: r.Int(), deadline: r.Int(), inbox: r.Text(), sender: r.Text(), lapsed: r.Bool()}
	if settled := r.Bool(); !settled {
		s.claims[c.receipt] = c
	}
	c.runs = codec.ReadList(r, func(r *codec.Reader) run {
		claimed := run{Run: entry.ReadRun(r)}
		if name := r.Text(); name != "" {
			claimed.sub = &sub{name: name, deleted: true}
		}
		return claimed
	})
	return c
}

func (s *State) linkClaim(c *claim) error {
	for i := range c.runs {
		r := &c.runs[i]
		if r.sub = cmp.Or(r.sub, s.byNumber[r.Number]); r.sub == nil {
			return fmt.Errorf("restore the state: a claim names subscription %d, which is missing", r.Number)
		}
		if !c.lapsed && r.current() {
			r.sub.claim, r.sub.claimedThrough = c, r.Last
		}
	}
	if c.lapsed {
		s.lapsed.add(c)
	} else {
		s.leases.add(c.deadline, uint64(c.receipt), c)
	}
	return nil
}

// A storedSub is a subscription that has been read, and is not yet in a State.
type storedSub struct {
	sub     *sub
	queue   []item
	lag     *lag
	filter  subscription.Filter
	pattern *language.Pattern
	// program has only what a filter cannot give: its counters and its engine.
	program *program
}

func readSubs(r *codec.Reader, batches chan<- []storedSub) {
	defer close(batches)
	for r.More() {
		batch := make([]storedSub, 0, 256)
		for len(batch) < cap(batch) && r.More() {
			if stored := readSub(r); r.Err() == nil {
				batch = append(batch, stored)
			}
		}
		batches <- batch
	}
}

func readSub(r *codec.Reader) (stored storedSub) {
	stored.sub = &sub{
		number: r.Uint(), name: r.Text(), owner: r.Text(), created: readPoint(r),
		from: subscription.ReadBound(r), until: subscription.ReadBound(r), spec: subscription.ReadSpec(r),
		version: uint32(r.Uint()), changed: r.Uint(), epoch: uint32(r.Uint()),
		paused: r.Bool(), ended: r.Bool(), seq: r.Uint(), acked: r.Uint(),
	}
	stored.queue, stored.filter = codec.ReadList(r, readItem), stored.sub.spec.Filter
	if r.Bool() {
		stored.sub.trouble = readTrouble(r)
	}
	if r.Bool() {
		stored.lag = readLag(r)
		stored.filter = stored.lag.filter
	}
	var err error
	if stored.pattern, err = language.Parse(stored.filter.Text); err != nil {
		r.Fail(errStoredFilter(err))
	}
	if r.Bool() {
		stored.program = &program{stats: correlate.Stats{Late: r.Uint(), Unreadable: r.Uint(), Future: r.Uint()}}
		if r.Bool() && r.Err() == nil {
			stored.program.engine, err = correlate.Restore(stored.pattern, r.Bytes())
			r.Fail(err)
		}
	}
	return stored
}

func (s *State) restoreSub(stored *storedSub) {
	sub := stored.sub
	repeated := s.byNumber[sub.number] != nil
	s.register(sub)
	for _, it := range stored.queue {
		s.push(sub, it)
	}
	if repeated || sub.number > s.lastNumber || !sub.queueIsWhole() {
		s.fail(codec.ErrMalformed)
		return
	}
	if sub.trouble != nil {
		s.countLetters(sub.trouble.letters, +1)
	}
	if stored.lag != nil {
		s.setLag(sub, stored.lag)
	}
	if stored.program != nil {
		p := s.compile(sub, stored.filter, stored.pattern)
		p.stats, p.engine = stored.program.stats, stored.program.engine
		s.setProgram(sub, p)
	}
	if sub.lag == nil {
		s.addToIndex(sub, stored.pattern)
	}
}

// queueIsWhole reports whether the queue has an item for every seq that is
// computed and neither acknowledged nor in the hole.
func (sub *sub) queueIsWhole() bool {
	before := sub.acked
	if sub.trouble != nil {
		before = max(before, sub.trouble.hole.through)
	}
	return uint64(len(sub.queue)) == max(sub.seq, before)-before
}

func readItem(r *codec.Reader) item {
	if r.Bool() {
		return noticeItem(r.Int(), notification.Read(r))
	}
	return item{position: r.Uint(), version: uint32(r.Uint()), size: uint32(r.Uint())}
}

func readTrouble(r *codec.Reader) *trouble {
	t := &trouble{
		charges: codec.ReadList(r, func(r *codec.Reader) charge { return charge{r.Uint(), int(r.Uint())} }),
		batched: r.Uint(), doubt: r.Uint(), lastError: r.Text(), retryAt: r.Int(), pauseReason: r.Text(),
		hole: hole{
			through: r.Uint(), firstPosition: r.Uint(), lastPosition: r.Uint(), version: uint32(r.Uint()),
			time: r.Int(), trimmed: r.Bool(), skipped: r.Bool(),
		},
		lettersDropped: r.Uint(), letters: codec.ReadList(r, notification.Read),
	}
	if r.Bool() {
		t.pending = &pendingChange{subscription.ReadSpec(r), r.Bool(), r.Int(), r.Int()}
	}
	return t
}

func readLag(r *codec.Reader) *lag {
	return &lag{
		position: r.Uint(), version: uint32(r.Uint()), filter: subscription.ReadFilter(r),
		marks: codec.ReadList(r, func(r *codec.Reader) mark {
			return mark{
				kind: markKind(r.Uint()), at: readPoint(r), version: uint32(r.Uint()), filter: subscription.ReadFilter(r),
				fresh: r.Bool(), letters: codec.ReadList(r, notification.Read), trimmed: r.Uint(),
			}
		}),
	}
}
