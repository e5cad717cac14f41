package match

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
)

// ErrTimeRange is ParsePattern's answer to a valid subscription that asks for history.
var ErrTimeRange = errors.New("_start_time and _end_time select from a broker's history, so they cannot be matched here")

// A Pattern is anything in the subscription language: a filter, a pattern over
// several publications, or an aggregate. It is safe for concurrent use.
type Pattern struct{ pattern *language.Pattern }

// ParsePattern reads a pattern. The error is a *SyntaxError or ErrTimeRange.
func ParsePattern(text string) (*Pattern, error) {
	pattern, err := parse(text)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(pattern.Filters, hasTimeRange) {
		return nil, ErrTimeRange
	}
	return &Pattern{pattern}, nil
}

// String returns the pattern in a form that ParsePattern reads back.
func (p *Pattern) String() string { return p.pattern.String() }

// A Result is a match of one pattern or, if Gap is set, a notice that it may
// have missed some. It may be kept, but its JSON is shared and must not be changed.
type Result struct {
	// ID is the one under which the pattern was added.
	ID uint64
	// Time is when the result fell due, on the clock that the Matcher is told.
	Time time.Time
	// MatchTime is the time of a match's last publication, or the deadline of an
	// absence. Under "by" it is on the publications' own clock.
	MatchTime time.Time
	// Publications are those of a match. An aggregate has the latest 10 of its window.
	Publications []Publication
	// Variables is a JSON object of the values that a match binds.
	Variables json.RawMessage
	// Values is a JSON object of an aggregate's measures, such as {"sum($B)":1500},
	// and is nil for other patterns.
	Values json.RawMessage
	// Gap says what was left out and why, such as a publication that came too late
	// for "by". It is empty for a match. A gap has only ID and Time besides.
	Gap string
}

// A Publication is one that a Matcher was offered.
type Publication struct {
	// Position counts the Matcher's publications, from 1.
	Position uint64
	// Time is when it was offered.
	Time time.Time
	// Data is the JSON object, without its white space.
	Data json.RawMessage
}

func newResult(id uint64, o *engine.Output) Result {
	r := Result{ID: id, Time: timeOf(o.Time), Gap: o.Gap}
	if o.Gap != "" {
		return r
	}
	r.MatchTime, r.Variables, r.Values = timeOf(o.MatchTime), o.Variables, o.Values
	if r.Variables == nil {
		r.Variables = json.RawMessage("{}")
	}
	r.Publications = make([]Publication, len(o.Events))
	for i, e := range o.Events {
		r.Publications[i] = Publication{e.Position, timeOf(e.Time), slices.Clip(e.Data)}
	}
	return r
}

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
