package state_test

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	feeds "github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/scan"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A node does for a State what a broker does, one small step at a time. It acts
// only when woken, so a missing wake-up shows as work left undone.
type node struct {
	*state.State
	world   *world
	options state.Options
	// recordWork, if it is set, replaces the budget of a record.
	recordWork int
	// keepsNoPatterns: its lanes parse a plain filter whenever they need it.
	keepsNoPatterns bool
	// watched: a snapshot begins before each of its entries and steps. So that one
	// can, it leaves no step or other snapshot half done.
	watched bool
	applied int

	// finishStep completes the step that each lane has under way, if it has one.
	finishStep           [state.Lanes]func()
	scanWanted           [state.Lanes]bool
	allowDue, buryDue    bool
	reads                int
	purged               uint64
	asleep, wasScanning  map[string]bool
	wokenWatches         map[*state.Watch]bool
	reserved             map[uint64]bool
	resolutions          []state.Resolution
	writing, lastWritten *snapshot
}

type snapshot struct {
	data    bytes.Buffer
	applied int
	level   level.Level
}

func (w *world) addNode(queueBytes int) *node {
	n := &node{world: w, options: state.Options{QueueBytes: queueBytes, CompileGuard: compileGuard}}
	n.restart(nil)
	w.nodes = append(w.nodes, n)
	return n
}

func compileGuard(text string, _ level.Level) (subscription.Guard, error) {
	g := subscription.Guard{Passes: func(e publication.Event) (bool, int) { return guard(e), 0 }}
	if text == costlyGuard {
		g.Work = 1 << 30
	}
	return g, nil
}

const costlyGuard = "no fifth, slowly"

func (from *snapshot) restore(options state.Options) (*state.State, error) {
	if from.level == level.First {
		return state.RestoreFirst(options, from.data.Bytes())
	}
	return state.Restore(options, bytes.NewReader(from.data.Bytes()))
}

func guard(e publication.Event) bool { return e.Position%5 != 0 }

// restart forgets all but the journal and a snapshot, which may be nil.
func (n *node) restart(from *snapshot) {
	defer func(watched bool) { n.watched = watched }(n.watched) // a replay has been watched before
	*n = node{
		State: state.New(n.options), world: n.world, options: n.options, recordWork: n.recordWork, keepsNoPatterns: n.keepsNoPatterns, lastWritten: from,
		asleep: map[string]bool{}, wasScanning: map[string]bool{},
		wokenWatches: map[*state.Watch]bool{}, reserved: map[uint64]bool{},
	}
	if from != nil {
		restored, err := from.restore(n.options)
		must(err)
		n.State, n.applied = restored, from.applied
	}
	if n.Shrink(n.world.firstAllowance, n.recordWork); n.keepsNoPatterns {
		n.KeepNoPatterns()
	}
	for n.applied < len(n.world.journal) {
		if n.applyNext(); n.world.chance(20) {
			n.scan()
		}
	}
	n.finishSteps()
	n.collect()
	n.resolutions = nil
}

func (n *node) applyNext() (result state.Result) {
	header, entries, err := entry.Split(n.world.journal[n.applied])
	must(err)
	n.applied++
	fresh, err := n.BeginRecord(header)
	if must(err); !fresh {
		return result
	}
	for _, sealed := range entries {
		e, err := sealed.Open()
		must(err)
		n.watchingSnapshot(func() { result = n.Apply(header, e) })
	}
	n.collect()
	return result
}

func (n *node) collect() {
	if must(n.Err()); n.applied%16 == 0 && n.Terms() < 100 && n.StrayTerms() != 0 {
		failf("the live index has %d filters of no feed", n.StrayTerms())
	}
	woken := n.TakeWakeups()
	n.allowDue, n.buryDue = n.allowDue || woken.Allow, n.buryDue || woken.Exhausted
	for lane := range n.scanWanted {
		n.scanWanted[lane] = n.scanWanted[lane] || woken.Scan
	}
	for _, name := range slices.Concat(woken.Inboxes, woken.Endpoints) {
		delete(n.asleep, name)
	}
	for _, watch := range woken.Watches {
		n.wokenWatches[watch] = true
	}
	n.resolutions = append(n.resolutions, woken.Resolutions...)
	if position, settled := n.Trimmed(); settled {
		n.purged = position
	}
}

// watchingSnapshot runs change with a snapshot just begun, which must come out
// as it would have without the change.
func (n *node) watchingSnapshot(change func()) {
	if !n.watched {
		change()
		return
	}
	n.BeginSnapshot()
	want := n.SnapshotFrames()
	n.BeginSnapshot()
	if change(); !slices.Equal(n.SnapshotFrames(), want) {
		failf("a snapshot shows a change that came after it began")
	}
}

// scan does half a step, so that entries can come between the halves. It
// reports whether there was anything to do.
func (n *node) scan() bool {
	first := pick(n.world, state.OrdinaryLane, state.CostlyLane)
	return n.scanLane(first) || n.scanLane(state.Lanes-1-first)
}

func (n *node) scanLane(lane state.Lane) bool {
	defer n.collect()
	if finish := n.finishStep[lane]; finish != nil {
		n.finishStep[lane] = nil
		finish()
		return true
	}
	if n.collect(); !n.scanWanted[lane] {
		return false
	}
	for _, discarded := range n.TakeDiscarded() {
		discarded.Close()
	}
	var step *state.Step
	run := func() {
		if step = n.PlanScan(lane); step != nil {
			n.runStep(step)
		}
	}
	if n.watched || n.world.chance(30) {
		n.watchingSnapshot(func() {
			if run(); step != nil {
				n.FinishScan(step, 0)
			}
		})
	} else if run(); step != nil {
		n.finishStep[lane] = func() { n.FinishScan(step, 0) }
	}
	n.scanWanted[lane] = step != nil
	return true
}

func (n *node) runStep(step *state.Step) {
	if !step.Prepare() {
		return
	}
	if step.After < n.purged {
		failf("a scan reads after %d, and all up to %d is purged", step.After, n.purged)
	}
	w := n.world
	if last := w.events[w.between(step.After, n.Position()-1)]; w.mayPassOver(step.Want, last) && w.chance(70) {
		step.Skip(feeds.Point{Position: last.Position, Time: last.Time})
		return
	}
	n.reads += step.Run(w.events[step.After:w.between(step.After+1, min(step.Through, step.After+w.blockEvents))])
}

func (w *world) mayPassOver(step scan.Want, last publication.Event) bool {
	if last.Position > step.SkipThrough || last.Time >= step.SkipBefore {
		return false
	}
	matches := func(e publication.Event) bool {
		return slices.ContainsFunc(step.Filters, func(f *language.Filter) bool { return f.Matches(e.Data) })
	}
	return last.Time < step.NotBefore ||
		step.Filters != nil && !slices.ContainsFunc(w.events[step.After:last.Position], matches)
}

func (n *node) scanAll() {
	for steps := 0; n.scan(); steps++ {
		if steps > 1_000_000 {
			failf("the scan never ends")
		}
	}
}

func (n *node) finishSteps() {
	for lane := range state.Lanes {
		if n.finishStep[lane] != nil {
			n.scanLane(lane)
		}
	}
}

// writeSnapshot begins a snapshot, or writes one more piece of it.
func (n *node) writeSnapshot() {
	for n.writePiece(); n.watched && n.writing != nil; {
		n.writePiece()
	}
}

func (n *node) writePiece() {
	if n.writing == nil {
		n.finishSteps()
		n.BeginSnapshot()
		n.writing = &snapshot{applied: n.applied, level: n.Level()}
		return
	}
	piece, done := n.ContinueSnapshot(1 + n.world.rand.IntN(400))
	if _, err := piece.WriteTo(&n.writing.data); err != nil {
		if n.writing.level > level.First {
			must(err)
		}
		n.AbandonSnapshot() // the first level cannot store every state
		n.writing = nil
		n.scanAll()
	} else if done {
		n.writing, n.lastWritten = nil, n.writing
	}
}

func (n *node) wholeSnapshot() *snapshot {
	for before := n.lastWritten; n.lastWritten == before; {
		n.writeSnapshot()
	}
	return n.lastWritten
}

// fill reads back the publications of plain matches.
func (n *node) fill(batch []notification.Notification) {
	trimmed, _ := n.Trimmed()
	for i := range batch {
		if m := &batch[i]; m.Kind == notification.Match && m.Events[0].Data == nil {
			if m.Position <= trimmed {
				failf("%s is handed out, and all up to %d is trimmed", describe(m), trimmed)
			}
			m.Events[0] = n.world.events[m.Position-1]
			m.Time = m.Events[0].Time
		}
	}
}

// A violation is a broken promise. It unwinds to world.run, which adds the story so far.
type violation string

func failf(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func must(err error) {
	if err != nil {
		failf("%v", err)
	}
}
