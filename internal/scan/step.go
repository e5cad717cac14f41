package scan

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

const (
	// The members divide sharedWork equally. As each may do one operation whatever
	// its part, the step as a whole also stops at maxStepWork.
	sharedWork  = 10_000_000
	maxStepWork = 4 * sharedWork
	// maxStepBytes bounds what a step produces, but for its last operation.
	maxStepBytes = 4 << 20
	// Past this many filters, asking a summary about each costs more than it saves.
	maxSkipFilters = 256
	// A step with less than this part of a scanner's members indexes them afresh.
	smallStepShare = 32
	// That is, unless their filters are longer than this in all, besides
	// shortFilterBytes each. Long lists take too long to index at every step.
	maxReindexedBytes = 16 << 10
	shortFilterBytes  = 512
)

// A Step is some members' next slices. Prepare comes first. Then, if it wants
// publications, comes either Run or Skip.
type Step[O any] struct {
	Members []*Member[O]
	Want

	scanner *Scanner[O]
	head    feed.Point
	// work and bytes are the sums of what the members have spent.
	work, bytes int
	// compileWork is part of work.
	compileWork int
	active      int
	event       *publication.Event
	undecided   []uint64 // tags, for that event
	// haltWorked: some member has had its clock moved at the end of the step. One
	// always may, or a step that the index uses up would leave them all in place.
	haltWorked bool
}

// A Want asks for the publications in (After, Through], or any first part of them.
type Want struct {
	After, Through uint64

	// A stretch of publications may be passed over, with Skip, if it ends by
	// SkipThrough and before the log time SkipBefore, and either ends before the
	// log time NotBefore or holds nothing for Filters.
	SkipThrough           uint64
	SkipBefore, NotBefore int64
	// Filters is nil if there are too many to be worth asking about.
	Filters []*language.Filter
}

// Routine reports whether Prepare has no filter to compile and no mark to meet.
func (st *Step[O]) Routine() bool {
	return !slices.ContainsFunc(st.Members, func(m *Member[O]) bool { return !m.indexed || len(m.Marks) > 0 })
}

// Prepare does what is due at each member's position, and reports whether the
// step wants publications.
func (st *Step[O]) Prepare() bool {
	st.Want = Want{After: math.MaxUint64, SkipThrough: st.head.Position, SkipBefore: feed.Never, NotBefore: feed.Never}
	for _, m := range st.Members {
		m.Slice.MaxWork, m.Slice.FirstWork = sharedWork/len(st.Members), st.scanner.firstWork
		m.Slice.MaxOperationWork = st.scanner.firstWork
		m.Slice.Allowance, m.CaughtUp, m.decidedAt = feed.AllowanceBefore(m.Marks, m.Allowance), false, 0
		if m.active = !st.spent() && st.compile(m) && st.settle(m); m.active {
			st.index(m)
			m.stop = st.nextStop(m)
			st.active++
			st.After, st.Through = min(st.After, m.Feed.Position), max(st.Through, m.stop)
		}
	}
	if st.active == 0 {
		return false
	}
	st.Through = min(st.Through, st.After+MaxStepEvents)
	st.planSkip()
	return true
}

func (st *Step[O]) spent() bool { return st.work >= maxStepWork || st.bytes >= maxStepBytes }

func (st *Step[O]) index(m *Member[O]) {
	if !m.indexed {
		m.handles, m.indexed = engine.AddTerms(st.scanner.index, m.Feed.Pattern(), m.slot, m.handles), true
		st.scanner.resize(m, memberBytes+(*index.Sizer)(nil).Bytes(m.Feed.Pattern()))
	}
}

// Finish comes before the members are kept or removed.
func (st *Step[O]) Finish() { st.scanner.countRun(st.work, st.compileWork) }

// charge adds to the step what a member's slice has spent since it stood at work and bytes.
func (st *Step[O]) charge(m *Member[O], work, bytes int) {
	st.work, st.bytes = st.work+m.Slice.Work-work, st.bytes+m.Slice.Bytes-bytes
}

// settle takes a member through the marks at its position, and at the head on
// to the present. It reports whether the member is ready for more publications.
func (st *Step[O]) settle(m *Member[O]) bool {
	w, f, sl := &st.scanner.worker, m.Feed, &m.Slice
	defer st.charge(m, sl.Work, sl.Bytes)
	for len(m.Marks) > 0 && (f.Ended || m.Marks[0].At.Position == f.Position) {
		mark := &m.Marks[0]
		if st.spent() || !w.Meet(f, sl, mark) || sl.Err != nil {
			return false
		}
		switch m.Marks = m.Marks[1:]; mark.Kind {
		case feed.MarkFilter:
			m.weight = weigh(f)
			st.work += m.weight.work - m.weight.slowWork
			st.scanner.unindex(m)
		case feed.MarkAllowance:
			sl.Allowance = feed.AllowanceBefore(m.Marks, m.Allowance)
		default:
		}
	}
	if f.Position < st.head.Position && !f.Ended {
		return true
	}
	if m.CaughtUp = w.CatchUp(f, sl, st.head.Time); m.CaughtUp {
		st.reparseToRejoin(m)
	}
	return false
}

// nextStop returns the position at which a member must next halt.
func (st *Step[O]) nextStop(m *Member[O]) uint64 {
	stop := st.head.Position
	if len(m.Marks) > 0 {
		stop = m.Marks[0].At.Position
	}
	if last := m.Feed.LastPosition(); last > m.Feed.Position {
		stop = min(stop, last)
	}
	return stop
}

func (st *Step[O]) planSkip() {
	count := 0
	for _, m := range st.Members {
		if f := m.Feed; st.isFirst(m) {
			f.Limit(m.Slice.Allowance)
			st.SkipThrough, st.SkipBefore = min(st.SkipThrough, m.stop), min(st.SkipBefore, f.Due(f.Position))
			st.NotBefore = min(st.NotBefore, f.StartTime())
			count += f.Terms()
		}
	}
	if count > maxSkipFilters || !st.havePatterns(st.isFirst) {
		return
	}
	for _, m := range st.Members {
		if st.isFirst(m) {
			st.Filters = append(st.Filters, m.Feed.Filters()...)
		}
	}
}

func (st *Step[O]) isFirst(m *Member[O]) bool { return m.active && m.Feed.Position == st.After }

// Skip moves the members at After past publications that they need not read,
// to the one at a point.
func (st *Step[O]) Skip(to feed.Point) {
	for _, m := range st.Members {
		if st.isFirst(m) {
			st.halt(m, to, nil)
		}
		m.active = false
	}
}

// Run gives the members the publications from After on. It returns how many it read.
func (st *Step[O]) Run(events []publication.Event) (read int) {
	sc := st.scanner
	defer sc.worker.Forget()
	for x := st.chooseIndex(); read < len(events) && st.active > 0 && (read == 0 || !st.spent()); read++ {
		st.event = &events[read]
		tags, work := x.MatchMetered(st.event.Data, sc.tags[:0], st, false)
		tags = st.decide(tags)
		sc.tags, st.work = tags, st.work+work.Total()
		st.dispatch(slices.DeleteFunc(tags, func(tag uint64) bool { return !st.wants(sc.members[engine.SlotOf(tag)]) }), events)
	}
	last := events[read-1].Position
	for _, m := range st.Members {
		if stop := min(m.stop, last); m.active && stop > st.After && stop >= m.Feed.Position {
			st.halt(m, feed.Point{Position: stop, Time: events[stop-events[0].Position].Time}, events)
		}
		m.active = false
	}
	return read
}

// chooseIndex spares a few members the cost of matching for thousands that are elsewhere.
func (st *Step[O]) chooseIndex() *index.Index {
	if st.active*smallStepShare >= st.scanner.turns.Len() || st.activeTextBytes() > maxReindexedBytes+st.active*shortFilterBytes ||
		!st.havePatterns(func(m *Member[O]) bool { return m.active }) {
		return st.scanner.index
	}
	own := index.NewMetered()
	for _, m := range st.Members {
		if m.active {
			engine.AddTerms(own, m.Feed.Pattern(), m.slot, nil)
		}
	}
	return own
}

func (st *Step[O]) activeTextBytes() (size int) {
	for _, m := range st.Members {
		if m.active {
			size += len(m.Feed.Filter.Text)
		}
	}
	return size
}

func (st *Step[O]) wants(m *Member[O]) bool {
	return m.active && m.Feed.Position < st.event.Position && st.event.Position <= m.stop
}

// Allow makes a Step the meter of its index. A member that begins a publication
// must get through it, or one with several slow tests might never move.
func (st *Step[O]) Allow(tag uint64, work int) bool {
	m := st.scanner.members[engine.SlotOf(tag)]
	if !st.wants(m) {
		return false
	}
	sl := &m.Slice
	sl.Heaviest = max(sl.Heaviest, work)
	if work > sl.FirstWork || m.decidedAt != st.event.Position && (sl.Work >= sl.MaxWork && sl.Work > 0 || st.spent()) {
		st.retire(m)
		return false
	}
	m.decidedAt = st.event.Position
	sl.Work, st.work = sl.Work+work, st.work+work
	return true
}

// Undecided is the rest of the meter.
func (st *Step[O]) Undecided(tag uint64) { st.undecided = append(st.undecided, tag) }

// decide appends the undecided terms that hold. The evaluator is slower than the index, but keeps no reading.
func (st *Step[O]) decide(tags []uint64) []uint64 {
	slices.Sort(st.undecided)
	for _, tag := range slices.Compact(st.undecided) {
		m := st.scanner.members[engine.SlotOf(tag)]
		if !st.wants(m) {
			continue
		}
		dropped := m.Feed.PatternDropped()
		if dropped && (!st.Allow(tag, m.weight.slowWork) || !st.reparse(m)) {
			continue
		}
		term := m.Feed.Filters()[engine.TermOf(tag)]
		if st.Allow(tag, len(st.event.Data)*term.WorkPerByte()) && term.Matches(st.event.Data) {
			tags = append(tags, tag)
		}
		if dropped {
			st.work += m.weight.work - m.weight.slowWork
			m.Feed.DropPattern()
		}
	}
	st.undecided = st.undecided[:0]
	return tags
}

// retire ends a member's slice before the current publication.
func (st *Step[O]) retire(m *Member[O]) {
	m.stop = st.event.Position - 1
	st.active--
}

func (st *Step[O]) dispatch(tags []uint64, around []publication.Event) {
	w := &st.scanner.worker
	slices.Sort(tags)
	for served := 0; len(tags) > 0; served++ {
		slot, terms, rest := w.CutTerms(tags)
		m := st.scanner.members[slot]
		if tags = rest; st.spent() && served > 0 {
			st.retire(m)
			continue
		}
		work, bytes := m.Slice.Work, m.Slice.Bytes
		if !w.Offer(m.Feed, &m.Slice, st.event, terms, around) {
			m.active = false
			st.active--
		}
		st.charge(m, work, bytes)
	}
}

// halt ends a member's slice at a publication.
func (st *Step[O]) halt(m *Member[O], at feed.Point, around []publication.Event) {
	work, bytes := m.Slice.Work, m.Slice.Bytes
	if st.spent() && st.haltWorked {
		m.Slice.MaxWork, m.Slice.FirstWork = 0, 0 // it may still pass what costs nothing
	}
	passed := st.scanner.worker.Pass(m.Feed, &m.Slice, at, around)
	st.haltWorked = st.haltWorked || m.Slice.Work > work
	if st.charge(m, work, bytes); passed {
		st.settle(m)
	}
}
