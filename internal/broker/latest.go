package broker

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/tidings/tidings/internal/latest"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A watch that begins with the latest matches reads history twice, from one
// cursor. A survey goes first and notes where each value last matched; then the
// watch itself passes over the other matches. So it holds no publication, and it
// goes live just as any other watch does.
//
// What it gives is in the journal's order. To resume part of the way through is
// therefore to ask for the latest matches after that place.

const (
	// maxLatestValues bounds one watch, and maxSharedLatestValues all of a space's on one node.
	maxLatestValues       = 1_000_000
	maxSharedLatestValues = 2_000_000
	// latestValuesStep is how many are reserved at a time. A watch's first step is
	// not shared, so that large watches cannot crowd out small ones.
	latestValuesStep = 500
	// latestCursorPrefix marks a cursor from among the latest matches. No other begins with it.
	latestCursorPrefix = "L"
)

// A latestPhase is what a watch needs until it has caught up.
type latestPhase struct {
	table *latest.Table
	// survey is nil once it has reached the place where the watch catches up.
	survey *Watch
	// reserved is how many values the table may have, of which shared count against the node's.
	reserved, shared int
	// err is why the survey was given up.
	err error
}

// prepareLatest takes the prefix off a request's cursor, gives From its default,
// and reports whether the latest matches are still to come.
func (r *WatchRequest) prepareLatest() (due bool, err error) {
	if r.Latest != "" && r.From.Kind == subscription.Unbounded {
		r.From.Kind = subscription.Earliest
	}
	after, marked := strings.CutPrefix(r.After, latestCursorPrefix)
	if _, err := state.ParseCursor(after); !marked || err != nil {
		return r.Latest != "" && r.After == "", nil
	}
	if r.After = after; r.Latest == "" {
		return false, invalid(`that cursor is from among the latest matches, so give the same "latest" with it`)
	}
	return true, nil
}

// progress counts each pass as half of the work, given the second's.
func (p *latestPhase) progress(s *state.State, done, total uint64) (uint64, uint64) {
	if p.survey == nil {
		return (total + done) / 2, total
	}
	done, total = s.Progress(p.survey.feed)
	return done / 2, total
}

// finishSurvey may be called again after ctx has ended.
func (w *Watch) finishSurvey(ctx context.Context) error {
	phase := w.latest
	for phase.survey != nil && phase.err == nil {
		if ctx.Err() != nil {
			return errGaveUp(ctx)
		}
		batch, err := phase.survey.Next(ctx)
		if errors.Is(err, io.EOF) { // its cursor was that of the end
			w.endLatest()
			return nil
		} else if err != nil {
			return err
		}
		for n := range batch.All() {
			if endsHistory(n) {
				phase.survey.Close()
				phase.survey = nil
				break
			}
			if n.Kind == notification.Match {
				phase.table.Note(n)
			}
			if phase.err = w.reserveLatest(); phase.err != nil {
				break
			}
		}
	}
	return phase.err
}

func endsHistory(n *notification.Notification) bool {
	return n.Kind == notification.CaughtUp || n.Kind == notification.End
}

func (w *Watch) reserveLatest() error {
	phase, b := w.latest, w.broker
	switch values := phase.table.Len(); {
	case values <= phase.reserved:
		return nil
	case values > maxLatestValues:
		return problem.New(problem.TooLarge, `"latest" found more than %d values; narrow the filter, or give a later "from"`, maxLatestValues)
	case phase.reserved > 0:
		phase.shared += latestValuesStep
		if b.shares.latestValues.Add(latestValuesStep); !b.shares.latestValues.Fits(0) {
			return problem.New(problem.LimitReached, `this broker has its limit of %d values for watches with "latest"`, maxSharedLatestValues)
		}
	}
	phase.reserved += latestValuesStep
	return b.reserve(growth{memoryBytes: latestValuesStep * latest.ValueBytes})
}

func (w *Watch) endLatest() {
	if phase := w.latest; phase != nil {
		w.latest = nil
		w.broker.shares.latestValues.Add(-int64(phase.shared))
		if phase.survey != nil {
			phase.survey.Close()
		}
	}
}

// Notifications yields those of a batch that the reader is to get, each with
// the cursor after it. Both are valid until the next. Call it once for each batch.
func (w *Watch) Notifications(batch *WatchBatch) iter.Seq2[*notification.Notification, []byte] {
	if w.latest == nil {
		return batch.All()
	}
	return func(yield func(*notification.Notification, []byte) bool) {
		marked := []byte(latestCursorPrefix)
		for n, cursor := range batch.All() {
			if endsHistory(n) {
				w.endLatest()
			}
			if w.latest != nil {
				if n.Kind == notification.Match && !w.latest.table.IsLast(n) {
					continue
				}
				marked = append(marked[:len(latestCursorPrefix)], cursor...)
				cursor = marked
			}
			if !yield(n, cursor) {
				return
			}
		}
	}
}
