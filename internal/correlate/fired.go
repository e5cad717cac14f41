package correlate

import (
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
)

// An acceptor can turn down a set that fits the pattern. It pays from steps.
type acceptor func(set []*entry, steps *int) bool

// firedSets holds, by the position of their first publication, the sets that
// an earlier filter, or an alternative that opens with an absence, delivered at
// once and that now wait for an absence. An absence that has fired needs no
// mark: its first publication is gone.
type firedSets map[uint64]map[string]bool

func setKey(set []*entry) string {
	var w codec.Writer
	for _, x := range set {
		w.Uint(x.position)
	}
	return string(w)
}

func (f *firedSets) add(first uint64, key string) {
	if *f == nil {
		*f = firedSets{}
	}
	if (*f)[first] == nil {
		(*f)[first] = map[string]bool{}
	}
	(*f)[first][key] = true
}

// markBytes is what a mark counts for.
func (e *Engine) markBytes(key string) int64 {
	if e.pattern.Level < level.Rules {
		return 0
	}
	return int64(len(key)) + firedBytes
}

func (e *Engine) markFired(first uint64, key string) {
	if !e.fired[first][key] {
		e.fired.add(first, key)
		e.memory.chargeKeys(e.markBytes(key))
	}
}

func (e *Engine) unmarkFired(first uint64) {
	for key := range e.fired[first] {
		e.memory.chargeKeys(-e.markBytes(key))
	}
	delete(e.fired, first)
}

// unfired returns what keeps an absence from repeating a set that was
// delivered with its last publication, or nil if there can be none.
func (e *Engine) unfired() acceptor {
	if !e.plan.closing || !e.plan.immediate && len(e.fired) == 0 {
		return nil
	}
	return func(set []*entry, steps *int) bool { return !e.hasFired(set, steps) && *steps >= 0 }
}

func (e *Engine) hasFired(set []*entry, steps *int) bool {
	if marks := e.fired[set[0].position]; marks != nil && marks[setKey(set)] {
		return true
	}
	return e.plan.immediate && e.fits(set, deliveredUnmarked, steps)
}

// An alternativeKind chooses among a plan's alternatives.
type alternativeKind int

const (
	endsInAbsence alternativeKind = iota
	opensWithAbsence
	// deliveredUnmarked is any that completes with its last publication, and leaves no mark.
	deliveredUnmarked
)

// fits reports whether exactly these held publications fit an alternative of a kind.
func (e *Engine) fits(set []*entry, kind alternativeKind, steps *int) bool {
	s := newSearch(e.plan, &e.held, 1)
	defer s.release()
	s.only, s.cutoff = set, set
	s.grant(*steps)
	s.accept = func(found []*entry, _ *int) bool {
		marked := s.alternative.opening && e.plan.marksOpenings
		return len(found) == len(set) && marked == (kind == opensWithAbsence)
	}
	if kind == endsInAbsence {
		s.run(set[0], true)
	} else {
		s.run(set[len(set)-1], false)
	}
	*steps = s.steps
	return len(s.matches) > 0
}
