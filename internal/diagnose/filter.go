package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// A table is publications, or objects inside them, on which to try predicates.
type table struct {
	rows   []publication.Event
	listed []name
}

// judge returns what is wrong with a row of predicates: nothing, if it ever holds.
func (t *table) judge(predicates []language.Predicate) (findings []string) {
	if slices.ContainsFunc(t.rows, func(e publication.Event) bool { return canAllHold(predicates, e.Data) }) {
		return nil
	}
	var tallies []string
	held, failures, lastFailed := make([]int, len(predicates)), make([]int, len(t.rows)), make([]int, len(t.rows))
	for i := range predicates {
		predicate := &predicates[i]
		for r, row := range t.rows {
			if canHold(predicate, row.Data) {
				held[i]++
			} else {
				failures[r], lastFailed[r] = failures[r]+1, i
			}
		}
		if tallies = append(tallies, fmt.Sprintf("%s for %d", brief(predicate), held[i])); held[i] == 0 && len(findings) < mostLines {
			findings = append(findings, t.whyNever(predicate)...)
		}
	}
	if len(findings) > 0 {
		return findings
	}
	findings = []string{"each predicate held, but never all together: " + prose.Shorten(strings.Join(tallies, ", "), 1000)}
	// The nearest miss passes the rare predicates, and fails a common one.
	near := -1
	for r := range t.rows {
		if failures[r] == 1 && (near < 0 || held[lastFailed[r]] > held[lastFailed[near]]) {
			near = r
		}
	}
	if near < 0 {
		return findings
	}
	failed := &predicates[lastFailed[near]]
	return append(findings, fmt.Sprintf("position %d fails only %s%s", t.rows[near].Position, brief(failed), t.whyNot(failed, failures)))
}

// whyNot gives the reason for a predicate in just the rows that pass all its neighbours.
func (t *table) whyNot(predicate *language.Predicate, failures []int) string {
	if predicate.Op == language.OpGroup {
		return ""
	}
	var near table
	for r, row := range t.rows {
		if failures[r] == 1 && !canHold(predicate, row.Data) {
			near.rows = append(near.rows, row)
		}
	}
	return ", as do all that pass the rest" + near.reason(predicate)
}

// whyNever explains a predicate that never held. A group fails by its branches.
func (t *table) whyNever(predicate *language.Predicate) (findings []string) {
	const mostBranches = 8
	switch never := brief(predicate) + " never held"; {
	case predicate.Op == language.OpHas && !predicate.Negated:
		if inside := t.objectsAt(predicate.Path); len(inside.rows) > 0 {
			for _, finding := range inside.judge(predicate.Nested()) {
				findings = append(findings, "inside "+brief(predicate.Path)+", "+finding)
			}
			return findings
		}
		fallthrough
	case predicate.Op != language.OpGroup:
		return []string{never + t.reason(predicate)}
	case predicate.Negated:
		return []string{never + ": every publication passes what is in its braces"}
	}
	for i, branch := range predicate.Branches() {
		if i == mostBranches {
			return append(findings, "and the same goes for "+prose.Counted(len(predicate.Branches())-i, "more choice"))
		}
		findings = append(findings, t.judge(branch)...)
	}
	return findings
}

// objectsAt returns what "has" looks into.
func (t *table) objectsAt(path publication.Path) *table {
	inside := new(table)
	for _, row := range t.rows {
		path.Values(row.Data, func(raw []byte) bool {
			if raw[0] == '{' {
				inside.rows = append(inside.rows, publication.Event{Position: row.Position, Data: raw})
			}
			return true
		})
	}
	return inside
}

func canAllHold(predicates []language.Predicate, data []byte) bool {
	for i := range predicates {
		if !canHold(&predicates[i], data) {
			return false
		}
	}
	return true
}

// canHold reports whether a predicate holds, or might given the right variables.
func canHold(predicate *language.Predicate, data []byte) (can bool) {
	switch {
	case predicate.Variable == nil:
		return predicate.Holds(data)
	case predicate.Binds():
		_, can = predicate.Bind(data)
	default:
		predicate.Path.Values(data, func(raw []byte) bool {
			can = !comparesNumbers(predicate) || publication.ValueOf(raw).Kind() == publication.Number
			return !can
		})
	}
	return can
}

func comparesNumbers(p *language.Predicate) bool {
	return p.Op >= language.OpLess && p.Op <= language.OpGreaterEq || p.Expression != nil
}

func (t *table) has(path publication.Path) (found bool) {
	for i := 0; i < len(t.rows) && !found; i++ {
		path.Attributes(t.rows[i].Data, func([]byte) bool {
			found = true
			return false
		})
	}
	return found
}

// reason says what stands at the path of a predicate that never held.
func (t *table) reason(predicate *language.Predicate) string {
	if !t.has(predicate.Path) {
		return t.whyMissing(predicate.Path)
	}
	if hint := t.asTopicFilter(predicate); hint != "" {
		return hint
	}
	values := t.valuesAt(predicate.Path)
	if near := nearestValue(predicate, values); near != "" {
		return ": no value is just that; did you mean " + near + "?"
	}
	reason := describeValues(predicate, values)
	if predicate.Binds() && t.inArrays(predicate.Path) {
		reason = ": its values are in an array, and a variable takes a single one"
	}
	return reason + t.repair(predicate)
}

// asTopicFilter offers topic-filter for an eq or a like whose operand has MQTT's wildcards.
func (t *table) asTopicFilter(predicate *language.Predicate) string {
	if predicate.Op != language.OpEq && predicate.Op != language.OpLike || predicate.Negated || predicate.Operand.Kind() != publication.Text {
		return ""
	}
	if filter := predicate.Operand.Text(); !topic.HasWildcard(filter) || !topic.ValidFilter(filter) {
		return ""
	}
	changed := language.Predicate{Path: predicate.Path, Op: language.OpTopic, Operand: predicate.Operand}
	i := slices.IndexFunc(t.rows, func(e publication.Event) bool { return changed.Holds(e.Data) })
	if i < 0 || !canPaste(changed.String()) {
		return ""
	}
	return fmt.Sprintf(`: "+" and "#" are ordinary characters there; position %d suits %s`, t.rows[i].Position, changed.String())
}

// inArrays reports whether an array is what keeps a path from having a single value.
func (t *table) inArrays(path publication.Path) bool {
	return !slices.ContainsFunc(t.rows, func(e publication.Event) bool { return path.Single(e.Data) != nil })
}

// repair offers a reading under which a predicate would hold.
func (t *table) repair(predicate *language.Predicate) string {
	readings := []string{"number", "text", "lower", "json"}
	if predicate.Binds() {
		readings = []string{"first", "number", "text"}
	}
	for _, reading := range readings {
		path, ok := t.through(reading, predicate.Path)
		if !ok {
			continue
		}
		changed := *predicate
		changed.Path = path
		hint := changed.String()
		if changed.Variable == nil { // a reading may convert the operand too
			parsed, err := language.Parse(hint)
			if err != nil {
				continue
			}
			changed = parsed.Filters[0].Predicates[0]
		}
		if i := slices.IndexFunc(t.rows, func(e publication.Event) bool { return canHold(&changed, e.Data) }); i >= 0 {
			if !canPaste(hint) {
				hint = path.String()
			}
			return fmt.Sprintf("; position %d suits %s", t.rows[i].Position, hint)
		}
	}
	return ""
}

// valuesAt returns the different values at a path, which may be present with none.
func (t *table) valuesAt(path publication.Path) (values []publication.Value) {
	seen := map[publication.Value]bool{}
	for _, row := range t.rows {
		path.Values(row.Data, func(raw []byte) bool {
			if value := publication.ValueOf(raw); !seen[value] {
				seen[value], values = true, append(values, value)
			}
			return true
		})
	}
	return values
}

// whyMissing looks inside readings for the name, or the reading, that gives nothing.
func (t *table) whyMissing(path publication.Path) string {
	r := path.Reading
	switch {
	case r != nil && r.Kind == publication.ReadEverything:
		return ": none holds any text, number or boolean"
	case r != nil && !t.has(r.Of):
		return t.whyMissing(r.Of)
	}
	switch near := t.meantFor(path); {
	case near != "":
		return ": none has the attribute " + brief(path) + "; did you mean " + near + "?"
	case r == nil:
		return ": none has the attribute " + brief(path)
	}
	reason := fmt.Sprintf(": %s gives nothing for any value of %s", brief(path), brief(r.Of))
	if values := t.valuesAt(r.Of); len(values) > 0 {
		reason += ", such as " + example(values[0])
	}
	return reason
}

// nearestValue returns the operand that an eq was probably meant to have, or "".
func nearestValue(predicate *language.Predicate, values []publication.Value) string {
	if predicate.Operand.Kind() != publication.Text || predicate.Op != language.OpEq || predicate.Negated {
		return ""
	}
	var texts []string
	for _, value := range values {
		if value.Kind() == publication.Text && canPaste(value.Text()) {
			texts = append(texts, value.Text())
		}
	}
	if near := nearest(predicate.Operand.Text(), texts); near != "" {
		return literal(publication.TextValue(near))
	}
	return ""
}

func describeValues(predicate *language.Predicate, values []publication.Value) string {
	var numbers, texts []publication.Value
	for _, value := range values {
		if value.Kind() == publication.Number {
			numbers = append(numbers, value)
		} else if value.Kind() == publication.Text {
			texts = append(texts, value)
		}
	}
	wantsNumber := predicate.Operand.Kind() == publication.Number || comparesNumbers(predicate)
	switch {
	case len(values) == 0:
		return ": it holds only empty arrays"
	case predicate.Op == language.OpBefore || predicate.Op == language.OpAfter:
		return describeInstants(values)
	case wantsNumber && len(numbers) > 1:
		return fmt.Sprintf(": its numbers run from %s to %s", slices.MinFunc(numbers, publication.Compare), slices.MaxFunc(numbers, publication.Compare))
	case wantsNumber && len(numbers) == 0 && len(texts) > 0:
		return fmt.Sprintf(": its values are text, such as %s, not numbers", example(texts[0]))
	case predicate.Operand.Kind() == publication.Text && len(texts) == 0 && len(numbers) > 0:
		return fmt.Sprintf(": its values are numbers, such as %s, not text", numbers[0])
	}
	var examples []string
	for _, value := range values[:min(len(values), 3)] {
		examples = append(examples, example(value))
	}
	return ": its values include " + strings.Join(examples, ", ")
}

func describeInstants(values []publication.Value) string {
	var instants []time.Time
	for _, value := range values {
		if instant, ok := value.Instant(); ok {
			instants = append(instants, instant.UTC())
		}
	}
	if len(instants) == 0 {
		return fmt.Sprintf(": its values, such as %s, are not instants like 2026-01-31 12:00", example(values[0]))
	}
	return fmt.Sprintf(": its instants run from %s to %s",
		slices.MinFunc(instants, time.Time.Compare).Format(time.RFC3339), slices.MaxFunc(instants, time.Time.Compare).Format(time.RFC3339))
}
