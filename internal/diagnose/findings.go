package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// findings looks for filters that never hold, and then for near misses among the rest.
func (s *Sample) findings() (lines []string) {
	p, all := s.pattern, &table{rows: s.overview()}
	dead := make([]bool, len(p.Filters))
	for _, term := range requiredTerms(p.Root) {
		if len(lines) > mostLines {
			return lines
		}
		if !s.holdsInStretch(term) {
			found := all.judge(p.Filters[term].Predicates)
			lines, dead[term] = append(lines, found...), len(found) > 0
		}
	}
	passing := &table{rows: slices.DeleteFunc(slices.Clone(all.rows), func(e publication.Event) bool { return !p.Selects(e.Data) })}
	if line := passing.whyNoTime(p); line != "" {
		return append(lines, line)
	}
	if !canMatch(p.Root, dead) {
		return lines
	}
	if p.Plain() {
		return append(lines, whyElse(p, positions(passing.rows[:1])))
	}
	return append(lines, s.nearMisses(all.rows)...)
}

// overview returns the publications that show what the input is like.
func (s *Sample) overview() []publication.Event {
	head, size := 0, 0
	for ; head < min(len(s.stretch.events), warningCount) && size < min(warningBytes, s.spread.maxBytes); head++ {
		size += len(s.stretch.events[head].Data)
	}
	return merged(s.spread.events, s.stretch.events[:head], slices.Concat(s.stretch.firsts...))
}

// holdsInStretch spares a filter the blame for what the overview happens to lack.
func (s *Sample) holdsInStretch(term int) bool {
	events := s.stretch.events[:min(len(s.stretch.events), allWork/4/len(s.pattern.Filters))]
	return len(s.stretch.firsts[term]) > 0 &&
		slices.ContainsFunc(events, func(e publication.Event) bool { return canAllHold(s.pattern.Filters[term].Predicates, e.Data) })
}

// canMatch reports whether there is a way through a node that avoids the dead terms.
func canMatch(n *language.Node, dead []bool) bool {
	can := func(child *language.Node) bool { return canMatch(child, dead) }
	switch n.Kind {
	case language.NodeFilter:
		return !dead[n.Term]
	case language.NodeNot:
		return true
	case language.NodeOr:
		return slices.ContainsFunc(n.Children, can)
	default:
		return !slices.ContainsFunc(n.Children, func(child *language.Node) bool { return !can(child) })
	}
}

// whyElse is for a pattern that does match the sample, at some place.
func whyElse(p *language.Pattern, place string) string {
	if slices.ContainsFunc(p.Filters, func(f *language.Filter) bool { return f.Start != language.Bound{} || f.End != language.Bound{} }) {
		return "it holds at " + place + ", but not within its range of time"
	}
	return "among the publications that were looked at, it does hold at " + place
}

func (s *Sample) nearMisses(overview []publication.Event) []string {
	r := s.newReplayer()
	asGiven := &replay{pattern: s.pattern}
	var lines []string
	if match := r.firstOf(asGiven); match != nil {
		lines = []string{whyElse(s.pattern, place(match))}
	} else {
		lines = search{r, s.pattern, s.pattern}.repairs(asGiven.late, overview)
	}
	if lines == nil {
		all := alternatives(s.pattern)
		for _, one := range all[:min(len(all), mostTried)] {
			lines = append(lines, search{r, one, s.pattern}.misses()...)
		}
		if asGiven.late > 0 && !r.gaveUp {
			lines = append(lines, "some publications were left out as late, but waiting for them gives no match either")
		}
	}
	if lines == nil {
		lines = []string{"each filter holds for some, but they never form the pattern; check its variables, order and window"}
	}
	if kept := s.stretch.events; len(kept) > 0 && (s.stretch.startedLate || s.stretch.cutShort) {
		lines = append(lines, fmt.Sprintf("near misses were looked for only from position %d to %d", kept[0].Position, kept[len(kept)-1].Position))
	}
	if r.gaveUp {
		lines = append(lines, "the search for near misses was cut short, so there may be nearer ones")
	}
	return lines
}

// newReplayer adds to the stretch those neighbours that pass no filter, since they move the clock of a file.
func (s *Sample) newReplayer() *replayer {
	r := &replayer{events: s.stretch.events, run: s.run, work: allWork, cutShort: s.stretch.cutShort}
	switch {
	case r.cutShort && len(r.events) > 0:
		r.run.Close, r.run.Now = false, r.events[len(r.events)-1].Time
	case s.pattern.By != nil && s.last.Data != nil:
		others := append(slices.Clone(s.spread.events), s.last)
		r.events = merged(r.events, slices.DeleteFunc(others, func(e publication.Event) bool { return s.pattern.Selects(e.Data) }))
	}
	return r
}

// A repair is a change to a pattern that keeps to what its author meant.
type repair struct {
	// cause says what it mends, and hint what to write.
	cause, hint string
	change      func(draft *language.Pattern)
}

// repairs tries each repair that the input calls for, and then all together.
func (s search) repairs(late time.Duration, overview []publication.Event) []string {
	var all []repair
	if late > 0 {
		all = append(all, repair{"the input is out of order", s.pattern.ByWithLate(late), func(d *language.Pattern) { d.By.Late = late }})
	}
	var mended []use
	for _, m := range mismatches(s.pattern, overview) {
		mended = append(mended, m.mended...)
	}
	if mended != nil {
		all = append(all, rereading("some numbers are in quotes", mended))
	}
	if mended = firstOfArrays(s.pattern, overview); mended != nil {
		all = append(all, rereading("a variable takes no value from an array", mended))
	}
	var tries [][]repair
	for i := range all {
		tries = append(tries, all[i:i+1])
	}
	if len(all) > 1 {
		tries = append(tries, all)
	}
	for _, together := range tries {
		var causes, hints []string
		match := s.first(variant(s.pattern, func(d *language.Pattern) {
			for _, r := range together {
				causes, hints = append(causes, r.cause), append(hints, r.hint)
				r.change(d)
			}
		}))
		if match != nil {
			return []string{fmt.Sprintf("%s, or %s would have been found; it matches with: %s", series(causes), place(match), strings.Join(hints, " and "))}
		}
	}
	return nil
}

func rereading(cause string, mended []use) repair {
	var hints []string
	for _, u := range mended {
		if hint := u.String(); !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	return repair{cause, strings.Join(hints, " and "), func(d *language.Pattern) {
		for _, u := range mended {
			d.Filters[u.term].Predicates[u.index].Path = u.Path
		}
	}}
}

// firstOfArrays mends the variables that meet an array in some publications.
func firstOfArrays(p *language.Pattern, rows []publication.Event) (mended []use) {
	for _, u := range usesOf(p) {
		for i := 0; i < len(rows) && u.Binds(); i++ {
			one := table{rows: rows[i : i+1]}
			if !one.inArrays(u.Path) || !one.has(u.Path) || !p.Filters[u.term].Matches(rows[i].Data) {
				continue
			}
			if path, ok := one.through("first", u.Path); ok {
				mended = append(mended, u.reading(path))
				break
			}
		}
	}
	return mended
}

// Selector returns a plain filter for all the publications that Consider can use.
func (s *Sample) Selector() string {
	var choices []string
	for _, f := range s.pattern.Filters {
		constant := language.Filter{Predicates: slices.Clone(f.Predicates), Start: f.Start, End: f.End}
		for i, p := range constant.Predicates {
			if p.Variable != nil {
				constant.Predicates[i] = language.Predicate{Path: p.Path, Op: language.OpPresent}
			}
		}
		choices = append(choices, "{"+constant.String()+"}")
	}
	return strings.Join(choices, " || ")
}
