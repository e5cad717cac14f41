// Package diagnose says why a pattern finds nothing in some publications, and
// warns of values that it passes over because of their type.
//
// A near miss is a match of a looser pattern, found by the real engine, so this
// package has no opinion of its own on what a pattern means.
package diagnose

import (
	"bytes"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// A Run says how the publications were matched.
type Run struct {
	// Now is the log time at which the input ended, in Unix nanoseconds.
	Now int64
	// Close is set if every open window was left to run out.
	Close bool
	// Journal is set if they came from a broker, each with its own log time, and not from a file.
	Journal bool
}

// Heading introduces the Findings, and says how much they rest on.
func (s *Sample) Heading() string {
	switch count := prose.Counted(len(s.spread.events), "publication"); {
	case len(s.spread.events) == 0:
		return "No matches: there were no publications to look at."
	case s.spread.partial && !s.pattern.Plain():
		return "No matches. In a sample of " + count + ", and in " + humanize.Comma(int64(len(s.stretch.events))) + " that pass a filter:"
	case s.spread.partial:
		return "No matches. In a sample of " + count + ":"
	default:
		return "No matches in " + count + ":"
	}
}

// Findings says why the pattern found nothing, in lines that are safe on a terminal.
func (s *Sample) Findings() []string {
	if len(s.spread.events) == 0 {
		return nil
	}
	return tidy(s.findings())
}

const mostLines = 20

// tidy drops repeated lines, and makes the rest safe on a terminal.
func tidy(lines []string) (kept []string) {
	for i, line := range lines {
		if line = prose.Harmless(line); slices.Contains(kept, line) {
			continue
		}
		if len(kept) == mostLines {
			return append(kept, "and "+prose.Counted(len(lines)-i, "more finding"))
		}
		kept = append(kept, line)
	}
	return kept
}

// WrappedRecords names an array of objects in an input of one publication, or returns "".
func (s *Sample) WrappedRecords() string {
	if len(s.spread.events) == 1 && !s.spread.partial {
		for member := range publication.Members(s.spread.events[0].Data) {
			if bytes.HasPrefix(member.Value, []byte("[{")) {
				return string(publication.AppendDecoded(nil, member.Key))
			}
		}
	}
	return ""
}
