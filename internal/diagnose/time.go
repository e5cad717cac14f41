package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// instant returns a publication's time on the pattern's clock.
func instant(p *language.Pattern, e publication.Event) (int64, bool) {
	if p.By == nil {
		return e.Time, true
	}
	return correlate.OwnTime(p.By.Path, p.Instants(), e.Data)
}

// span returns how far apart the first and last publications of a match are.
func (s search) span(match *engine.Output) time.Duration {
	first, _ := instant(s.pattern, match.Events[0])
	last, _ := instant(s.pattern, match.Events[len(match.Events)-1])
	return time.Unix(0, last).Sub(time.Unix(0, first))
}

func (s search) within(window time.Duration) *language.Pattern {
	return variant(s.pattern, func(d *language.Pattern) { d.Within = window })
}

// timeStandsStill is so of a file with no "by".
func (s search) timeStandsStill() bool { return s.pattern.By == nil && !s.run.Journal }

// widerWindow finds the narrowest window that gives a match.
func (s search) widerWindow() []string {
	const year = 365 * 24 * time.Hour
	given := s.pattern.Within
	if given == 0 || given > year || s.timeStandsStill() || len(requiredTerms(s.pattern.Root)) == 1 && nodesOf(s.pattern.Root, language.NodeRepeat) == nil {
		return nil
	}
	span := func(match *engine.Output) float64 { return float64(s.span(match)) }
	var match *engine.Output
	// A wide window holds much and pairs much, so the modest ones go first.
	for _, window := range []time.Duration{2 * given, 32 * given, 100 * year} {
		if match = s.best(s.within(window), span); match != nil {
			break
		}
	}
	// Under "once", a wide match may have used up what a narrower one needs.
	for tries := 0; match != nil && tries < mostTried && s.span(match)-1 > given; tries++ {
		narrower := s.best(s.within(s.span(match)-1), span)
		if narrower == nil {
			break
		}
		match = narrower
	}
	if match == nil || s.span(match) <= given {
		return nil
	}
	enough := s.span(match)
	if s.first(variant(s.whole, func(d *language.Pattern) { d.Within = enough })) == nil {
		return nil
	}
	return []string{fmt.Sprintf("the window was missed by %s, at %s; it matches with: within %s",
		publication.FormatDuration(enough-given), place(match), publication.FormatDuration(enough))}
}

// openWindow finds a match that needed only more time to pass.
func (s search) openWindow() []string {
	root := s.pattern.Root
	waits := s.pattern.Having != nil || root.Kind == language.NodeSequence && isAbsence(root.Children[len(root.Children)-1])
	if !waits || s.run.Close || s.cutShort {
		return nil
	}
	match := s.firstOf(&replay{pattern: s.pattern, close: true})
	if match == nil {
		return nil
	}
	line := "the window of " + place(match) + " was still open at the end"
	if !s.timeStandsStill() {
		line += "; it matches at " + time.Unix(0, match.MatchTime).UTC().Format(time.RFC3339Nano) + " if nothing more comes"
	}
	return []string{line}
}

// whyNoTime explains a "by" that leaves out every publication, and otherwise returns "".
func (t *table) whyNoTime(p *language.Pattern) string {
	readable := func(e publication.Event) bool {
		_, ok := instant(p, e)
		return ok
	}
	if p.By == nil || len(t.rows) == 0 || slices.ContainsFunc(t.rows, readable) {
		return ""
	}
	path := p.By.Path
	line := "by " + brief(path) + " found no time in the publications that pass a filter"
	if t.has(path) && t.inArrays(path) {
		line += ": its values are in an array"
		if first, ok := t.through("first", path); ok {
			line += "; did you mean " + first.String() + "?"
		}
		return line
	}
	times := slices.DeleteFunc(slices.Clone(t.names()), func(n name) bool { return !n.instant })
	switch values := t.valuesAt(path); {
	case len(values) > 0:
		line += describeInstants(values)
	case path.Reading == nil && meant(path, times) != "":
		return line + ": none has that attribute; did you mean " + meant(path, times) + "?"
	default:
		line += t.whyMissing(path)
	}
	if len(times) > 0 && !strings.HasSuffix(line, "?") {
		line += "; did you mean " + times[0].spelt + "?"
	}
	return line
}
