package correlate

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// This file reads a publication's own time, and takes the clocks on when a file ends.

// Overhear tells the engine of a record's own time, whether or not it passes a
// filter. When the input ends, the clock goes on to the latest such time. With
// several clocks, a record moves only that of its own key. It is not stored.
func (e *Engine) Overhear(in *Input, instant int64) {
	if e.sources == nil {
		e.only.clock.overheard = max(e.only.clock.overheard, instant)
		return
	}
	e.prepare()
	var room [64]byte
	for i := range e.plan.terms {
		if key, ok := e.appendSourceKey(room[:0], in, &e.plan.terms[i]); ok {
			if latest, known := e.sources.overheard[string(key)]; !known || instant > latest {
				e.sources.overheard[string(key)] = instant
			}
		}
	}
}

// overheard returns where the end of a file takes the current source's clock.
func (e *Engine) overheard() int64 {
	if e.keyed != nil {
		if latest, known := e.sources.overheard[e.key]; known {
			return max(latest, e.only.clock.overheard)
		}
	}
	return e.only.clock.overheard
}

// RunOut makes the end of the input close every window of a pattern with "by".
func (e *Engine) RunOut() { e.only.clock.overheard = math.MaxInt64 }

// OwnTime returns a publication's time under "by", if it has one.
func OwnTime(path publication.Path, instants publication.Instants, data []byte) (instant int64, ok bool) {
	at, ok := instants.At(path, data)
	if !ok {
		return 0, false
	}
	return publication.Nanos(at), true
}

// A timeLookup is a call of OwnTime, with its result.
type timeLookup struct {
	path     *publication.Path
	instants publication.Instants
	instant  int64
	ok       bool
}

// OwnTime is that function for the input. The rules on one log nearly all name the
// same attribute, so it remembers its last answer. The path must never change.
func (in *Input) OwnTime(path *publication.Path, instants publication.Instants) (instant int64, ok bool) {
	t := &in.ownTime
	if !in.timed || t.instants != instants || !samePath(t.path, path) {
		t.instant, t.ok = OwnTime(*path, instants, in.event.Data)
		t.path, t.instants, in.timed = path, instants, true
	}
	return t.instant, t.ok
}

// samePath does not compare readings, and takes two that have them as different.
func samePath(a, b *publication.Path) bool {
	return a.Reading == nil && b.Reading == nil && a.Literal == b.Literal && slices.Equal(a.Steps, b.Steps)
}

// IsAhead reports whether a publication's own time is too far ahead of log time to be believed.
func IsAhead(instant, logTime int64) bool { return instant > add(logTime, maxAhead) }
