// Package state is the broker's state machine. It applies the journal's entries
// and hands back work; it reads no clock and does no I/O.
//
// A subscription has three parts. Its ledger (versions, acknowledged seq, claims,
// dead letters) is decided by entries, and is the same on every node. Its feed
// computes the matches: on the live path while that is cheap and there is room,
// and otherwise in a lane, outside the lock. Its queue holds them in between.
// Entries speak of matches by seq, so they never depend on how far a feed has come.
package state

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/subscription"
)

// Options are a node's own settings. Where one bears on what a subscription
// gets, it does so through an entry.
type Options struct {
	// Space begins the ids of subscriptions. It is empty for the default space.
	Space string
	// QueueBytes bounds the memory of all queued notifications, beyond a few
	// for each subscription.
	QueueBytes int
	// HoldingBytes bounds the memory of all that patterns hold; 0 is no bound.
	HoldingBytes int64
	// ScannerBytes bounds the memory that each of a lane's two scanners adds to its feeds'; 0 is no bound.
	ScannerBytes int
	// CompileGuard compiles subscription.Filter.Guard.
	CompileGuard subscription.GuardCompiler
}

// A State is not safe for concurrent use.
type State struct {
	options Options
	// err is a broken invariant. Nothing may be applied after one.
	err error

	replicated
	computed

	// slots holds subscriptions and watches where index tags can find them.
	slots     []*sub
	freeSlots []uint32
	inboxes   map[inboxKey]*inbox
	// exhausted holds the subscriptions whose next notification is to be a dead letter.
	exhausted []*sub
	timers    schedule[*sub]
	// dispatches has an entry for each subscription that uses jobs and has any queued.
	dispatches map[*sub]*dispatch
	// settledAhead counts the jobs that are settled and not yet acknowledged.
	settledAhead int

	snapshot      *snapshot
	snapshotEpoch uint32

	stats   Stats
	wakeups Wakeups
	scratch struct {
		run  [runEvents]publication.Event
		data [runEvents][]byte
		tags []uint64
		// fetched has the tags that are routed next, and fetchedSubs their subscriptions.
		fetched     []uint64
		fetchedSubs []*sub
		preview     *Preview
		// expected may have the subscriptions of the Claim that is being applied, by run.
		expected []*sub
		meter    liveMeter
		slice    feed.Slice
		search   search
	}
}

// replicated is what entries decide, besides each subscription's ledger.
type replicated struct {
	now int64
	// head is the latest publication, and trimmed the latest that retention took.
	head, trimmed feed.Point
	level         level.Level
	// raisedAt is the last publication before level.Isolation.
	raisedAt       uint64
	firstAllowance int64

	writers   map[uint64]uint64
	requests  *dedupe.Table
	resources resourceTable
	// tokenExpiries holds the names of the stored tokens that will expire.
	tokenExpiries schedule[string]

	lastNumber   uint64
	byName       nameTable
	byNumber     numberTable
	countByOwner map[string]int

	claims       map[int64]*claim
	lapsed       lapsedClaims
	leases       schedule[*claim]
	letterOwners map[string]*letterOwner

	attemptLog attempt.Log
	replays    replays
	links      links
	sessions   session.Ledger
}

// computed is how this node runs the feeds. None of it changes what they produce.
type computed struct {
	feeds feed.Config

	// The live path. record counts the records begun, and the next two are what
	// the latest has used.
	index           *index.Index
	worker          feed.Worker
	positionEnds    schedule[*sub]
	record          uint16
	recordSpent     int
	recordIndexWork index.Work
	recordWork      int

	lanes [Lanes]lane
	// steps counts the steps that are out, and belowTrim the feeds that have not
	// passed the trimmed point.
	steps, belowTrim int
	discarded        []*feed.Feed

	// queueOverheadBytes is the queues' memory beyond their publications.
	queueOverheadBytes int
	// queuedElsewhere and queueLimit are from the latest Allotment. The limit is 0 before any.
	queuedElsewhere, queueLimit int
	spareActivities             []*activity
	// longQueues counts those with more than freeItems.
	longQueues  int
	wantReclaim bool
	reclaimedAt int64

	// holders counts the feeds that hold anything.
	holders                           int
	wantAllowance, wantMemory, capped map[*sub]struct{}
	holdings                          ownerHoldings
	reliever                          *sub

	// wanted is nil unless this node runs the space's links.
	wanted *WantedChanges
}

// New returns the state of an empty journal.
func New(options Options) *State {
	options.HoldingBytes = cmp.Or(options.HoldingBytes, 1<<60)
	s := &State{
		options: options, inboxes: map[inboxKey]*inbox{}, timers: newSchedule[*sub](), dispatches: map[*sub]*dispatch{},
		replicated: replicated{
			level: level.First, firstAllowance: firstAllowanceBytes, writers: map[uint64]uint64{}, requests: dedupe.New(),
			resources: resourceTable{}, tokenExpiries: newSchedule[string](), byName: newNameTable(),
			claims: map[int64]*claim{}, leases: newSchedule[*claim](), letterOwners: map[string]*letterOwner{},
		},
		computed: computed{
			feeds: feed.Config{Pool: bodies.NewPool(), CompileGuard: options.CompileGuard},
			index: index.NewMetered(), recordWork: recordWork, positionEnds: newSchedule[*sub](),
			wantAllowance: map[*sub]struct{}{}, wantMemory: map[*sub]struct{}{}, capped: map[*sub]struct{}{},
		},
	}
	s.worker.Config, s.scratch.meter.State = &s.feeds, s
	for which := range Lanes {
		s.lanes[which] = newLane(&s.feeds, which, cmp.Or(options.ScannerBytes, math.MaxInt))
	}
	return s
}

// A Result is the answer to whoever proposed an entry.
type Result struct {
	// Err is a refusal: the entry changed nothing but log time.
	Err  error
	Time int64
	// First and Last are the positions of a Publish or a Chain. Stored is false for a
	// repeat, which gets those of the original, and for a Chain that came too late.
	First, Last uint64
	Stored      bool
	// Status is the subscription that was created alone, changed or paused.
	Status *subscription.Status
	// Waiting means that a Change will be answered by a Resolution.
	Waiting bool
	// Lost holds the subscriptions whose runs a Claim did not win.
	Lost map[uint64]bool
	// Count is the number of dead letters redriven or discarded, or of replays stopped.
	Count int
	// Link is what the ledger of links made of its command.
	Link *federation.Effects
	// Session is what the ledger of sessions made of its command.
	Session *session.Effects
}

// Wakeups is the work that has become possible.
type Wakeups struct {
	// Inboxes and Endpoints have something to hand out, or have caught up.
	Inboxes, Endpoints []string
	Watches            []*Watch
	Resolutions        []Resolution
	// Resources have changed. One with no value is gone.
	Resources []*entry.Resource
	// Scan asks for PlanScan, Allow for PlanAllowances, Exhausted for
	// OfferDeadLetters, and Due for NextDue.
	Scan, Allow, Exhausted, Due bool
	// Ledger says that the ledger of links has changed, and Links that more than their traffic has.
	Ledger, Links bool
}

// TakeWakeups returns what has become possible since the last call. The slices
// are valid until s is used again.
func (s *State) TakeWakeups() Wakeups {
	taken := s.wakeups
	s.wakeups = Wakeups{Inboxes: taken.Inboxes[:0], Endpoints: taken.Endpoints[:0], Watches: taken.Watches[:0]}
	return taken
}

// BeginRecord decides whether to apply a record. It returns false for a repeat,
// and an error if the writer's previous record is missing.
func (s *State) BeginRecord(h entry.Header) (bool, error) {
	s.record, s.recordSpent, s.recordIndexWork = s.record+1, 0, index.Work{}
	last := s.writers[h.Writer]
	if h.Counter > last+1 {
		return false, fmt.Errorf("records %d to %d of writer %016x are missing", last+1, h.Counter-1, h.Writer)
	}
	s.writers[h.Writer] = max(last, h.Counter)
	return h.Counter > last, nil
}

// Apply advances the state by one entry of the record with header h.
func (s *State) Apply(h entry.Header, e entry.Entry) Result {
	before := s.now
	s.now = h.After(before)
	if _, restarts := e.(*entry.Restart); restarts {
		s.noteDowntime(before)
	}
	s.fireTimers()

	result := Result{Time: s.now}
	switch e := e.(type) {
	case *entry.Tick:
	case *entry.Raise:
		s.raise(e)
	case *entry.Allow:
		s.allow(e)
	case *entry.Shed:
		s.shed(e)
	case *entry.Cut:
		s.cut(e)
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
	case *entry.Chain:
		result.Err = s.chain(e, &result)
	case *entry.Extend:
		result.Err = s.extend(e)
	case *entry.Restart:
		s.restart(e)
	case *entry.Bury:
		s.deadLetter(e)
	case *entry.Redrive:
		result.Count, result.Err = s.redrive(e)
	case *entry.Discard:
		result.Count, result.Err = s.discardLetters(e)
	case *entry.Attempts:
		s.recordAttempts(e)
	case *entry.Replay:
		result.Status, result.Err = s.startReplay(e)
	case *entry.ReplayStep:
		result.Err = s.stepReplay(e)
	case *entry.StopReplays:
		result.Count = s.stopReplays(e)
	case *entry.Link:
		result.Err = s.applyLink(e, &result)
	case *entry.Session:
		result.Err = s.applySession(e, &result)
	case *entry.Trim:
		s.trim(e)
	case *entry.Resource:
		result.Err = s.putResource(e)
	case *entry.Token:
		result.Err = s.putToken(e)
	case *entry.PutResource:
		result.Err = s.putResourceIf(e)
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

// Now returns log time.
func (s *State) Now() int64 { return s.now }

// Position returns the position of the latest publication.
func (s *State) Position() uint64 { return s.head.Position }

func (s *State) here() feed.Point { return feed.Point{Position: s.head.Position, Time: s.now} }

// Stats holds a node's gauges, and counters that start with its process.
type Stats struct {
	Position, FirstRetained          uint64
	Subscriptions, Watches, Scanning int
	// Backlog counts queued notifications, and QueuedBytes their memory.
	Backlog, QueuedBytes         int
	DeadLetters, DeadLetterBytes int
	// Holding counts each pattern's waiting publications, and HoldingBytes their memory.
	Holding      int
	HoldingBytes int64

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
	stats.Backlog = max(0, stats.Backlog-s.settledAhead)
	stats.Position, stats.FirstRetained = s.head.Position, s.trimmed.Position+1
	stats.Subscriptions, stats.QueuedBytes, stats.HoldingBytes = s.byNumber.count, s.queuedBytes(), s.feeds.Pool.HeldBytes()
	return stats
}
