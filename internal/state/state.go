// Package state is the broker's state machine. It applies the journal's entries
// and hands back work; it reads no clock and does no I/O.
//
// A subscription has two halves. What entries decide (versions, acknowledged
// seq, claims, dead letters) is the same on every node after the same entries.
// Its feed, which computes the matches, may lag: it leaves the live path when
// its queue is full, and a Scanner brings it back. Entries speak of matches by
// seq alone, so they never depend on how far a feed has come.
package state

import (
	"fmt"

	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// Options are a node's own settings. None changes what a subscription gets.
type Options struct {
	// QueueBytes bounds the memory of all queued notifications, beyond a few
	// for each subscription.
	QueueBytes int
	// CompileGuard compiles subscription.Filter.Guard.
	CompileGuard func(guard string) (func(publication.Event) bool, error)
}

// A point is a place in the journal: a log time, and the last publication then.
type point struct {
	position uint64
	time     int64
}

// A State is not safe for concurrent use.
type State struct {
	options Options
	// err is a broken invariant. Nothing may be applied after one.
	err error

	now int64
	// head is the latest publication, and trimmed the latest that retention took.
	head, trimmed point
	writers       map[uint64]uint64
	level         level.Level
	requests      *dedupe.Table
	resources     map[string]*entry.Resource

	lastNumber uint64
	byName     btree.Map[string, *sub]
	byNumber   map[uint64]*sub
	// slots holds subscriptions and watches where index tags can find them.
	slots     []*sub
	freeSlots []uint32
	index     *index.Index

	inboxes map[inboxKey]*inbox
	claims  map[int64]*claim
	lapsed  lapsedClaims
	// exhausted holds the subscriptions whose next notification is to be buried.
	exhausted []*sub

	timers       schedule[*sub]
	leases       schedule[*claim]
	positionEnds schedule[*sub]

	// wantScan holds the lagging feeds that the Scanner has yet to admit.
	wantScan []*sub
	// belowTrim counts the feeds that have not passed the trimmed point.
	belowTrim int

	snapshot      *Snapshot
	snapshotEpoch uint32

	stats   Stats
	wakeups Wakeups
	scratch struct {
		run  [runEvents]publication.Event
		tags []uint64
		// fetched keeps reads ahead from being optimized away.
		fetched uint64
		terms   []int
		full    []*sub
		outputs []correlate.Output
		input   correlate.Input
		// inputAt is the position of the publication in input.
		inputAt uint64
	}
}

// New returns the state of an empty journal.
func New(options Options) *State {
	return &State{
		options:      options,
		writers:      map[uint64]uint64{},
		level:        level.First,
		requests:     dedupe.New(),
		resources:    map[string]*entry.Resource{},
		byNumber:     map[uint64]*sub{},
		index:        index.New(),
		inboxes:      map[inboxKey]*inbox{},
		claims:       map[int64]*claim{},
		timers:       newSchedule[*sub](),
		leases:       newSchedule[*claim](),
		positionEnds: newSchedule[*sub](),
	}
}

// A Result is the answer to whoever proposed an entry.
type Result struct {
	// Err is a refusal: the entry changed nothing but log time.
	Err  error
	Time int64
	// First and Last are the positions of a Publish. Stored is false for a
	// repeat, which gets those of the original.
	First, Last uint64
	Stored      bool
	// Status is the subscription that was created alone, changed or paused.
	Status *subscription.Status
	// Waiting means that a Change will be answered by a Resolution.
	Waiting bool
	// Lost holds the subscriptions whose runs a Claim did not win.
	Lost map[uint64]bool
	// Count is the number of dead letters redriven.
	Count int
}

// Wakeups is the work that has become possible.
type Wakeups struct {
	// Inboxes and Endpoints have something to hand out, or have caught up.
	Inboxes, Endpoints []string
	Watches            []*Watch
	Resolutions        []Resolution
	// Scan asks for PlanScan, Bury for OfferBurials, and Due for NextDue.
	Scan, Bury, Due bool
}

// TakeWakeups returns what has become possible since the last call. The slices
// are valid until s is used again.
func (s *State) TakeWakeups() Wakeups {
	taken := s.wakeups
	s.wakeups = Wakeups{Inboxes: taken.Inboxes[:0], Endpoints: taken.Endpoints[:0], Watches: taken.Watches[:0]}
	return taken
}

// Admit decides whether to apply a record. It returns false for a repeat, and
// an error if the writer's previous record is missing.
func (s *State) Admit(h entry.Header) (bool, error) {
	last := s.writers[h.Writer]
	if h.Counter > last+1 {
		return false, fmt.Errorf("records %d to %d of writer %016x are missing", last+1, h.Counter-1, h.Writer)
	}
	s.writers[h.Writer] = max(last, h.Counter)
	return h.Counter > last, nil
}

// Apply advances the state by one entry of the record with header h.
func (s *State) Apply(h entry.Header, e entry.Entry) Result {
	s.now = h.After(s.now)
	s.fireTimers()

	result := Result{Time: s.now}
	switch e := e.(type) {
	case *entry.Tick:
	case *entry.Raise:
		s.level = max(s.level, e.Level)
	case *entry.Publish:
		result.Err = s.publish(e, &result)
	case *entry.Create:
		result.Status, result.Err = s.create(e)
	case *entry.Change:
		result.Err = s.change(e, &result)
	case *entry.Pause:
		result.Status, result.Err = s.pause(e)
	case *entry.Delete:
		result.Err = s.delete(e)
	case *entry.Claim:
		result.Lost = s.claim(e)
	case *entry.Settle:
		result.Err = s.settle(e)
	case *entry.Extend:
		result.Err = s.extend(e)
	case *entry.Restart:
		s.restart(e)
	case *entry.Bury:
		s.bury(e)
	case *entry.Redrive:
		result.Count, result.Err = s.redrive(e)
	case *entry.Trim:
		s.trim(e)
	case *entry.Resource:
		result.Err = s.putResource(e)
	default:
		s.fail(fmt.Errorf("no rule for an entry of type %T", e))
	}
	return result
}

// Err returns the first broken invariant, after which s must not be used.
func (s *State) Err() error { return s.err }

func (s *State) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Level returns the level of the journal.
func (s *State) Level() level.Level { return s.level }

// Now returns log time.
func (s *State) Now() int64 { return s.now }

// Position returns the position of the latest publication.
func (s *State) Position() uint64 { return s.head.position }

func (s *State) here() point { return point{s.head.position, s.now} }

// Stats holds a node's gauges, and counters that start with its process.
type Stats struct {
	Position, FirstRetained          uint64
	Subscriptions, Watches, Scanning int
	// Backlog counts queued notifications, and QueuedBytes their memory.
	Backlog, QueuedBytes         int
	DeadLetters, DeadLetterBytes int
	Holding                      int

	Late, Unreadable, Future uint64
	Notifications            uint64
	Acknowledged             uint64
	Gaps, Retries            uint64
	// Discarded counts the notifications that went with their subscription.
	Discarded uint64
}

// Stats returns the current figures.
func (s *State) Stats() Stats {
	stats := s.stats
	stats.Position, stats.FirstRetained = s.head.position, s.trimmed.position+1
	stats.Subscriptions = len(s.byNumber)
	return stats
}
