package state

import (
	"math"
	"time"

	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/scan"
)

// A Lane is a share of the lagging feeds, for one goroutine to bring forward.
type Lane int

const (
	// OrdinaryLane has the feeds whose every operation is short.
	OrdinaryLane Lane = iota
	// CostlyLane has the rest, so that they never hold up a backlog or a query.
	CostlyLane
	// Lanes is how many there are.
	Lanes
)

const (
	// While both kinds are waiting, feeds that nobody reads get one step in this many.
	unreadStepEvery = 8
	maxAdmissions   = 1 << 16
	// After a step, feeds may take maxRejoinWork to rejoin the live index, and as much again in equal parts.
	maxRejoinWork = 10_000_000
)

type lane struct {
	// waiting holds the feeds that have yet to join a scanner.
	waiting      []loan
	read, unread *scan.Scanner[loan]
	steps        int
	// nearHead: the latest step took all its feeds as far as the journal then went.
	nearHead bool
}

// A loan names a feed in a scanner. It is void once its subscription has another lag.
type loan struct {
	sub  *sub
	lag  *lag
	feed *subFeed
}

func (l loan) void() bool { return l.sub.lag != l.lag }

func newLane(c *feed.Config, which Lane, scannerBytes int) lane {
	firstWork := feed.CostlyWork
	if which == CostlyLane {
		firstWork = math.MaxInt / 2
	}
	return lane{read: scan.New[loan](c, firstWork, scannerBytes), unread: scan.New[loan](c, firstWork, scannerBytes)}
}

func (f *subFeed) lane() Lane {
	if f.costly {
		return CostlyLane
	}
	return OrdinaryLane
}

func (s *State) laneOf(sub *sub) *lane { return &s.lanes[sub.feed.lane()] }

func (s *State) scannerOf(sub *sub) *scan.Scanner[loan] {
	if s.isRead(sub) {
		return s.laneOf(sub).read
	}
	return s.laneOf(sub).unread
}

// A Step has borrowed some lagging feeds. Its methods need no lock on the State.
// Afterwards it must be given to FinishScan, whether or not it has run.
type Step struct {
	*scan.Step[loan]
	// Brief: it is short, and would let its feeds rejoin the live path if no entry
	// came between. On a busy journal they never would otherwise.
	Brief bool

	lane    *lane
	scanner *scan.Scanner[loan]
	// rejoinWork is what FinishScan has spent on feeds that took more than their part.
	rejoinWork int
}

// PlanScan returns a lane's next step. If there is none, Wakeups.Scan says when
// to ask again. A lane has one step at a time.
func (s *State) PlanScan(which Lane) *Step {
	if s.wantReclaim {
		s.reclaimQueues()
	}
	l := &s.lanes[which]
	s.admitWaiting(l)
	first, second := l.read, l.unread
	if l.steps++; l.steps%unreadStepEvery == 0 {
		first, second = second, first
	}
	for _, scanner := range [...]*scan.Scanner[loan]{first, second} {
		if step := scanner.Plan(s.here(), s.lend); step != nil {
			s.steps++
			return &Step{Step: step, Brief: which == OrdinaryLane && l.nearHead && step.Routine(), lane: l, scanner: scanner}
		}
	}
	s.wakeups.Scan = s.wakeups.Scan || len(l.waiting) > 0
	return nil
}

func (s *State) admitWaiting(l *lane) {
	count := min(len(l.waiting), maxAdmissions)
	for _, w := range l.waiting[:count] {
		if !w.void() {
			s.scannerOf(w.sub).Add(w, &w.feed.Feed)
		}
	}
	clear(l.waiting[:count])
	l.waiting = l.waiting[count:]
}

func (s *State) lend(m *scan.Member[loan]) bool {
	if m.Owner.void() {
		return false
	}
	sub := m.Owner.sub
	s.snapshotBeforeWrite(sub)
	sub.lag.lent, m.Marks, m.Allowance = true, sub.lag.marks, s.allowanceOf(sub)
	m.MarksLent = len(m.Marks)
	s.limitMemory(sub, &m.Slice)
	return true
}

// FinishScan takes a step's feeds back, with what they produced. took is the
// time that it ran for, which is shared out among them for operators to see.
func (s *State) FinishScan(step *Step, took time.Duration) {
	work := 1
	for _, m := range step.Members {
		work += m.Slice.Work
	}
	s.steps--
	step.Finish()
	step.lane.nearHead = true
	for _, m := range step.Members {
		step.lane.nearHead = step.lane.nearHead && m.CaughtUp
		if m.Owner.void() {
			s.closeVoid(m.Owner)
			step.scanner.Remove(m)
			continue
		}
		m.Owner.sub.cpu += int64(float64(took) * float64(m.Slice.Work) / float64(work))
		s.takeBack(step, m)
	}
	s.relieve()
}

// closeVoid frees the feed of a subscription that was deleted or cut during a step.
func (s *State) closeVoid(l loan) {
	l.lag.lent = false
	s.closeFeed(l.feed)
}

func (s *State) takeBack(step *Step, m *scan.Member[loan]) {
	scanner, sub, l, f := step.scanner, m.Owner.sub, m.Owner.lag, m.Owner.feed
	wasCostly := f.costly
	l.lent, l.settings, l.marks = false, f.Settings, l.marks[m.MarksLent-len(m.Marks):]
	s.collect(sub, &m.Slice)
	s.moveLag(sub, f.Position)
	s.removePassedPlaces(sub)
	switch stop := m.Slice.Stop; {
	case m.CaughtUp && len(l.marks) == 0 && (f.Ended || f.Position == s.head.Position) && s.readyToRejoin(step, m):
		scanner.Remove(m)
		s.setLag(sub, nil)
		s.goLive(sub)
	case stop <= feed.OutOfWork && s.scannerOf(sub) == scanner:
		scanner.Keep(m)
	default:
		scanner.Remove(m)
		// The ordinary lane may be unable to parse what comes from the costly one.
		if l.scanning = false; f.costly || !wasCostly {
			f.DropPattern()
		}
		s.stopped(sub, stop)
	}
	s.markReady(sub)
}

// readyToRejoin reports whether a feed at the head has its pattern, and there is time to index it.
// If not, a later step will bring it here again.
func (s *State) readyToRejoin(step *Step, m *scan.Member[loan]) bool {
	f, work := m.Feed, m.CompileWork()
	if f.Ended {
		return true
	}
	if f.PatternDropped() && !m.QuickToParse() {
		return false
	}
	if work > maxRejoinWork/len(step.Members) {
		if step.rejoinWork >= maxRejoinWork {
			return false
		}
		step.rejoinWork += work
	}
	s.fail(f.Compile(&s.feeds, nil))
	return s.err == nil
}
