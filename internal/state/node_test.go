package state_test

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
)

// A node does for a State what a broker does, one small step at a time. It acts
// only when woken, so a missing wake-up shows as work left undone.
type node struct {
	*state.State
	world   *world
	options state.Options
	applied int

	scanner *state.Scanner
	// finishStep completes the step that is under way, if one is.
	finishStep           func()
	scanWanted, buryDue  bool
	reads                int
	purged               uint64
	asleep, wasScanning  map[string]bool
	wokenWatches         map[*state.Watch]bool
	reserved             map[uint64]bool
	resolutions          []state.Resolution
	writing, lastWritten *snapshot
}

type snapshot struct {
	data    []byte
	applied int
}

func (w *world) addNode(queueBytes int) *node {
	n := &node{world: w, options: state.Options{QueueBytes: queueBytes, CompileGuard: compileGuard}}
	n.restart(nil)
	w.nodes = append(w.nodes, n)
	return n
}

func compileGuard(string) (func(publication.Event) bool, error) { return guard, nil }

func guard(e publication.Event) bool { return e.Position%5 != 0 }

// restart forgets all but the journal and a snapshot, which may be nil.
func (n *node) restart(from *snapshot) {
	*n = node{
		State: state.New(n.options), world: n.world, options: n.options, scanner: state.NewScanner(), lastWritten: from,
		asleep: map[string]bool{}, wasScanning: map[string]bool{},
		wokenWatches: map[*state.Watch]bool{}, reserved: map[uint64]bool{},
	}
	if from != nil {
		restored, err := state.Restore(n.options, from.data)
		must(err)
		n.State, n.applied = restored, from.applied
	}
	for n.applied < len(n.world.journal) {
		if n.applyNext(); n.world.chance(20) {
			n.scan()
		}
	}
	n.collect()
	n.resolutions = nil
}

func (n *node) applyNext() (result state.Result) {
	header, entries, err := entry.Split(n.world.journal[n.applied])
	must(err)
	n.applied++
	fresh, err := n.Admit(header)
	if must(err); !fresh {
		return result
	}
	for _, sealed := range entries {
		e, err := sealed.Open()
		must(err)
		result = n.Apply(header, e)
	}
	n.collect()
	return result
}

func (n *node) collect() {
	must(n.Err())
	woken := n.TakeWakeups()
	n.scanWanted, n.buryDue = n.scanWanted || woken.Scan, n.buryDue || woken.Bury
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

// scan does half a step, so that entries can come between the halves. It
// reports whether there was anything to do.
func (n *node) scan() bool {
	defer n.collect()
	if finish := n.finishStep; finish != nil {
		n.finishStep = nil
		finish()
		return true
	}
	if n.collect(); !n.scanWanted {
		return false
	}
	step, found := n.PlanScan(n.scanner)
	if n.scanWanted = found; !found {
		return true
	}
	if step.After < n.purged {
		failf("a scan reads after %d, and all up to %d is purged", step.After, n.purged)
	}
	w := n.world
	if last := w.events[w.between(step.After, n.Position()-1)]; w.mayPassOver(step, last) && w.chance(70) {
		n.finishStep = func() { n.SkipScan(n.scanner, step, last.Position, last.Time) }
		return true
	}
	events := n.scanner.Match(w.events[step.After:w.between(step.After+1, min(step.Through, step.After+w.blockEvents))])
	n.reads += len(events)
	n.finishStep = func() { n.FinishScan(n.scanner, events) }
	return true
}

func (w *world) mayPassOver(step state.Step, last publication.Event) bool {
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

// writeSnapshot begins a snapshot, or writes one more piece of it.
func (n *node) writeSnapshot() {
	if n.writing == nil {
		n.BeginSnapshot()
		n.writing = &snapshot{applied: n.applied}
		return
	}
	piece, done := n.ContinueSnapshot(1 + n.world.rand.IntN(400))
	if n.writing.data = append(n.writing.data, piece...); done {
		n.writing, n.lastWritten = nil, n.writing
	}
}

func (n *node) wholeSnapshot() *snapshot {
	for n.writeSnapshot(); n.writing != nil; {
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
