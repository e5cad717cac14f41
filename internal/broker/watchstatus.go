package broker

import (
	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/state"
)

// Pattern returns the watch's filter, as the broker reads it.
func (w *Watch) Pattern() *language.Pattern { return w.pattern }

// startTrace has the values of an aggregate recorded. The watch must have been opened in this turn at the lock.
func (w *Watch) startTrace() {
	if trace := annotate.NewTrace(w.pattern); trace != nil {
		w.trace = trace
		w.feed.Observe(func(j engine.Judgement) { trace.Add(j.Time, j.Key, &j.Operands) })
	}
}

// Status says how the watch's pattern stands, which may be ahead of what has been read from it.
func (w *Watch) Status() annotate.Status {
	var stats engine.Stats
	w.broker.locked(func(*state.State) { stats = w.feed.Stats() })
	status := annotate.NewStatus(w.pattern)
	status.Holding, status.Waiting, status.Series = stats.Holding, stats.Waiting, w.trace.Series()
	status.Late, status.Unreadable, status.Future = stats.Late, stats.Unreadable, stats.Future
	return status
}
