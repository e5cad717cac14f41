package index

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// Rules on log lines tend each to have an expression of their own, and to run them all on every line would
// take milliseconds. A reading gives nothing unless its expression matches, so the literals of that
// can lead to the filter, as those of "matches" do. The reading is then computed late.

// maxLateExtracts is how many filters have one reading in that way. Further
// ones have it early, so that the tree can tell them apart by its values.
const maxLateExtracts = 8

// draftExtractGuard drafts a test that holds wherever a predicate on "extract" can. It reports
// whether there is one that is worth having.
func (x *core) draftExtractGuard(p *language.Predicate) bool {
	extract, standIns := innermostExtract(p.Path)
	if extract == nil || needsNoValue(p) {
		return false
	}
	of := extract.Of
	if of.Reading != nil && (x.draftHasEquality || len(x.draftReadings) >= maxFilterReadings-1) {
		return false
	}
	s := sketchExpression(extract.Expression)
	if len(s.sure) > 0 && shortest(s.sure) < minNeededBytes || !s.complete && (len(s.needed) == 0 || shortest(s.needed[0]) < minNeededBytes) {
		return false
	}
	at := locationOf(of)
	if of.Reading != nil {
		at = location{reading: x.schema.reading(of)}
		x.noteDrafted(at.reading, true)
	}
	var rows []func()
	if len(s.sure) > 0 {
		rows = append(rows, func() { x.draftLiterals(at, s.folded, s.sure, false) })
	}
	if !s.complete {
		rows = append(rows, func() { x.draftNeeded(at, s) })
	}
	for _, key := range standIns {
		rows = append(rows, func() { x.draft(location{stepwise: []string{key}}, presentView, test{op: opExists}, "") })
	}
	x.draftGroup(len(rows), false, func(row int) { rows[row]() })
	return true
}

// innermostExtract also returns the keys that would be read instead of it, or of the readings around it.
func innermostExtract(path publication.Path) (extract *publication.Reading, standIns []string) {
	var keys []string
	for ; path.Reading != nil; path = path.Reading.Of {
		if path.Literal != "" {
			keys = append(keys, path.Literal)
		}
		if path.Reading.Kind == publication.ReadExtract {
			extract, standIns = path.Reading, keys
		}
	}
	return extract, standIns
}

// needsNoValue reports whether a predicate may hold where its name has nothing but null.
func needsNoValue(p *language.Predicate) bool {
	isNull := func(v publication.Value) bool { return v.Kind() == publication.Null }
	return p.Op == language.OpAbsent || isNull(p.Operand) || p.Op == language.OpIn && slices.ContainsFunc(p.List(), isNull)
}

// hasFewReaders reports whether a reading is late for all the filters that have it, which are not many.
func (s *schema) hasFewReaders(path publication.Path) bool {
	r := s.readings[keyOf(path)]
	return r == nil || len(r.readers) == 0 && s.columns[r.output.feeds[0].columns[nullView]].tests < maxLateExtracts
}
