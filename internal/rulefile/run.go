package rulefile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/offline"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// A Result is how a test went.
type Result struct {
	Passed  bool
	Matches uint64
	// Reasons explain a failure. Warnings say why even a pass may mean little.
	Reasons, Warnings []string
}

const mostMatchesShown = 5

// Run matches a pattern, as "tidings match" would, with the publications that next
// returns until io.EOF.
func (t *Test) Run(pattern *language.Pattern, next func() ([]byte, error), now time.Time) (result Result, err error) {
	matcher := offline.New(now.UnixNano())
	matcher.Add(pattern)
	sample := diagnose.NewSample(pattern, diagnose.Run{Now: now.UnixNano(), Close: t.Close})
	var found []string
	emit := func(m *offline.Match) {
		if m.Gap != "" {
			if len(result.Warnings) < mostMatchesShown && !slices.Contains(result.Warnings, m.Gap) {
				result.Warnings = append(result.Warnings, m.Gap)
			}
		} else if result.Matches++; result.Matches <= mostMatchesShown {
			found = append(found, describe(result.Matches, m))
		}
	}
	for position := uint64(1); ; position++ {
		data, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return Result{}, err
		}
		if matcher.Offer(data, emit); t.Matches > 0 && result.Matches == 0 {
			sample.Add(data, false)
			sample.Consider(publication.Event{Position: position, Time: now.UnixNano(), Data: data})
		}
	}
	if t.Close {
		matcher.Close(emit)
	} else {
		matcher.Finish(emit)
	}

	if pattern.Timed() && pattern.By == nil {
		result.Warnings = append(result.Warnings, `the publications of a test have one log time, so "within" and "quiet" see no time pass; `+
			`add "by NAME" to use the time in each`)
	}
	if result.Passed = result.Matches == t.Matches; result.Passed {
		return result, nil
	}
	if result.Reasons = found; result.Matches == 0 {
		result.Reasons = append([]string{sample.Heading()}, sample.Findings()...)
	}
	if held := matcher.Stats().Holding; held > 0 && result.Matches < t.Matches && pattern.Having == nil && !t.Close {
		result.Reasons = append(result.Reasons, prose.Counted(held, "publication")+` still held at the end; "close: true" lets open windows run out`)
	}
	return result, nil
}

func describe(number uint64, m *offline.Match) string {
	positions := make([]string, len(m.Events))
	for i := range m.Events {
		positions[i] = "@" + strconv.FormatUint(m.Events[i].Position, 10)
	}
	text := fmt.Sprintf("match %d is of %s", number, prose.Shorten(strings.Join(positions, " "), 80))
	if len(m.Events) == 1 {
		text += " " + prose.Shorten(string(m.Events[0].Data), 160)
	}
	for _, object := range [][]byte{m.Variables, m.Values} {
		if len(object) > len("{}") {
			text += ", with " + prose.Shorten(string(object), 160)
		}
	}
	return text
}
