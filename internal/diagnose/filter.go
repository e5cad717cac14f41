package diagnose

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

type sample struct{ publications [][]byte }

func (all *Sample) findings() []string {
	s, pattern := new(sample), all.pattern
	for _, e := range merged(all.spread.events, slices.Concat(all.stretch.firsts...)) {
		s.publications = append(s.publications, e.Data)
	}
	var findings []string
	for _, term := range requiredTerms(pattern.Root) {
		findings = append(findings, s.judge(pattern.Filters[term])...)
	}
	switch {
	case len(findings) > 0:
	case pattern.Having != nil:
		findings = []string{fmt.Sprintf("the filter holds for some, but %s never turned from false to true; check its numbers, its \"per\" and its window",
			prose.Shorten(pattern.Having.Condition.String(), 100))}
	case pattern.Plain():
		findings = []string{"the filter holds for some, but not within its range of time"}
	default:
		findings = []string{"each filter holds for some, but they never form the pattern; check its variables, order and window"}
	}
	return findings
}

// requiredTerms leaves out the ! terms, which are no worse for never holding.
func requiredTerms(node *language.Node) (terms []int) {
	if node.Kind == language.NodeFilter {
		return []int{node.Term}
	}
	if node.Kind != language.NodeNot {
		for _, child := range node.Children {
			terms = append(terms, requiredTerms(child)...)
		}
	}
	return terms
}

// judge returns what is wrong with a filter: nothing, if it ever holds.
func (s *sample) judge(filter *language.Filter) (findings []string) {
	var tallies []string
	for i := range filter.Predicates {
		predicate := &filter.Predicates[i]
		held := 0
		for _, data := range s.publications {
			if canHold(predicate, data) {
				held++
			}
		}
		text := prose.Shorten(predicate.String(), 100)
		if tallies = append(tallies, fmt.Sprintf("%s for %d", text, held)); held == 0 {
			findings = append(findings, s.whyNever(predicate, text)...)
		}
	}
	if len(findings) == 0 && !slices.ContainsFunc(s.publications, filter.Matches) {
		return []string{"each predicate held, but never all together: " + strings.Join(tallies, ", ")}
	}
	return findings
}

// whyNever explains a predicate that never held. A group fails by its branches.
func (s *sample) whyNever(predicate *language.Predicate, text string) (findings []string) {
	const mostBranches = 8
	switch {
	case predicate.Op != language.OpGroup:
		return []string{text + " never held" + s.reason(predicate)}
	case predicate.Negated:
		return []string{text + " never held: every publication passes what is in its braces"}
	}
	for i, branch := range predicate.Branches() {
		if i == mostBranches {
			return append(findings, "and the same goes for "+prose.Counted(len(predicate.Branches())-i, "more choice"))
		}
		findings = append(findings, s.judge(&language.Filter{Predicates: branch})...)
	}
	return findings
}

func canHold(predicate *language.Predicate, data []byte) bool {
	if predicate.Variable == nil {
		return predicate.Holds(data)
	}
	if predicate.Binds() {
		_, bound := predicate.Bind(data)
		return bound
	}
	return hasValues(predicate.Path, data)
}

func hasValues(path publication.Path, data []byte) (found bool) {
	path.Attributes(data, func([]byte) bool {
		found = true
		return false
	})
	return found
}

// reason says what stands at the path of a predicate that never held.
func (s *sample) reason(predicate *language.Predicate) string {
	values, present := s.valuesAt(predicate.Path)
	if !present {
		return s.whyMissing(predicate.Path)
	}
	return describeValues(predicate, values)
}

// valuesAt returns the different values at a path, which may be present with none.
func (s *sample) valuesAt(path publication.Path) (values []publication.Value, present bool) {
	seen := map[publication.Value]bool{}
	for _, data := range s.publications {
		present = present || hasValues(path, data)
		path.Values(data, func(raw []byte) bool {
			if value := publication.ValueOf(raw); !seen[value] {
				seen[value], values = true, append(values, value)
			}
			return true
		})
	}
	return values, present
}

// whyMissing looks inside readings for the name, or the reading, that gives nothing.
func (s *sample) whyMissing(path publication.Path) string {
	switch {
	case path.Reading == nil:
		reason := ": none has the attribute " + path.String()
		if near := nearestName(path.String(), s.names()); near != "" {
			reason += "; did you mean " + near + "?"
		}
		return reason
	case path.Reading.Kind == publication.ReadEverything:
		return ": none holds any text, number or boolean"
	}
	inner := path.Reading.Of
	values, present := s.valuesAt(inner)
	if !present {
		return s.whyMissing(inner)
	}
	reason := fmt.Sprintf(": %s gives nothing for any value of %s", prose.Shorten(path.String(), 60), prose.Shorten(inner.String(), 60))
	if len(values) > 0 {
		reason += ", such as " + prose.Shorten(values[0].String(), 60)
	}
	return reason
}

func describeValues(predicate *language.Predicate, values []publication.Value) string {
	var numbers []publication.Value
	var texts []string
	for _, value := range values {
		if value.Kind() == publication.Number {
			numbers = append(numbers, value)
		} else if value.Kind() == publication.Text {
			texts = append(texts, value.Text())
		}
	}
	operand := predicate.Operand
	switch {
	case len(values) == 0:
		return ""
	case predicate.Op == language.OpBefore || predicate.Op == language.OpAfter:
		return describeInstants(values)
	case operand.Kind() == publication.Number && len(numbers) > 1:
		return fmt.Sprintf(": its numbers run from %s to %s", slices.MinFunc(numbers, publication.Compare), slices.MaxFunc(numbers, publication.Compare))
	case operand.Kind() == publication.Number && len(numbers) == 0 && len(texts) > 0:
		return fmt.Sprintf(": its values are text, such as %.40q, not numbers", texts[0])
	case operand.Kind() == publication.Text && len(texts) == 0 && len(numbers) > 0:
		return fmt.Sprintf(": its values are numbers, such as %s, not text", numbers[0])
	case operand.Kind() == publication.Text && predicate.Op == language.OpEq && !predicate.Negated:
		if near := nearest(operand.Text(), texts); near != "" {
			return fmt.Sprintf("; did you mean %.80q?", near)
		}
	}
	var examples []string
	for _, value := range values[:min(len(values), 3)] {
		examples = append(examples, prose.Shorten(value.String(), 40))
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
		return fmt.Sprintf(": its values, such as %s, are not instants like 2026-01-31 12:00", prose.Shorten(values[0].String(), 40))
	}
	return fmt.Sprintf(": its instants run from %s to %s",
		slices.MinFunc(instants, time.Time.Compare).Format(time.RFC3339), slices.MaxFunc(instants, time.Time.Compare).Format(time.RFC3339))
}

// names lists the dotted names in the sample, in the order of first sight.
func (s *sample) names() (names []string) {
	const most = 5000
	seen := map[string]bool{}
	var walk func(prefix string, value []byte)
	walk = func(prefix string, value []byte) {
		if value[0] == '[' {
			for element := range publication.Elements(value) {
				walk(prefix, element)
			}
		}
		if value[0] != '{' || len(names) >= most {
			return
		}
		for member := range publication.Members(value) {
			name := prefix + string(publication.AppendDecoded(nil, member.Key))
			if !seen[name] && len(names) < most {
				seen[name], names = true, append(names, name)
			}
			walk(name+".", member.Value)
		}
	}
	for _, data := range s.publications {
		walk("", data)
	}
	return names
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
