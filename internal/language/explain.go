package language

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// An Explanation says how one publication fares against a pattern.
type Explanation struct {
	// Match says whether the publication is a match by itself, with none before it. Ranges of log
	// time play no part.
	Match bool `json:"match"`
	// Predicates covers every filter, ! terms included, in text order, and a
	// group as one. Then comes "having", and last the "by" option, if the
	// publication has no instant there.
	Predicates []Finding `json:"predicates"`
}

// A Finding is the result of one predicate. Its text is safe for a terminal.
type Finding struct {
	Text  string `json:"text"`
	Holds bool   `json:"holds"`
	// Reason is given if the predicate fails, or has a variable, a reading, a list
	// for an operator other than "in", or is a group.
	Reason string `json:"reason"`
}

// Explain evaluates each predicate of p on a publication, and says why those
// that fail do.
func Explain(p *Pattern, data []byte) Explanation {
	e := Explanation{Predicates: []Finding{}}
	passes := make([]bool, len(p.Filters)) // the constant predicates of each
	for term, f := range p.Filters {
		passes[term] = true
		values := make([]publication.Value, len(p.Variables))
		f.bind(data, values)
		for i := range f.Predicates {
			predicate := &f.Predicates[i]
			holds, reason := explainPredicate(predicate, data, values)
			passes[term] = passes[term] && (holds || predicate.Variable != nil)
			e.Predicates = append(e.Predicates, Finding{harmless(predicate.String()), holds, harmless(reason)})
		}
	}
	e.Match = slices.ContainsFunc(p.Root.alternatives(), func(a alternative) bool { return p.matchesAlone(a, passes, data) })
	if p.Having != nil {
		finding := explainHaving(p, data, e.Match)
		e.Match, e.Predicates = finding.Holds, append(e.Predicates, finding)
	}
	if _, timed := p.OwnTime(data); p.By != nil && !timed {
		e.Match = false
		reason := describe(p.By.Path, data) + ", so the publication has no single instant and is left out"
		e.Predicates = append(e.Predicates, Finding{Text: harmless("by " + p.By.Path.String()), Reason: harmless(reason)})
	}
	return e
}

// OwnTime returns a publication's time under "by", if p has that and it has one.
func (p *Pattern) OwnTime(data []byte) (_ time.Time, ok bool) {
	if p.By == nil {
		return time.Time{}, false
	}
	return p.Instants().At(p.By.Path, data)
}

// bind fills in the variables that f binds and that have no value yet.
func (f *Filter) bind(data []byte, values []publication.Value) {
	for i := range f.Predicates {
		if p := &f.Predicates[i]; p.Binds() && values[p.Variable.Index].Kind() == publication.Missing {
			if value, ok := p.Bind(data); ok {
				values[p.Variable.Index] = value
			}
		}
	}
}

func (p *Pattern) matchesAlone(a alternative, passes []bool, data []byte) bool {
	if a.several {
		return false
	}
	values := make([]publication.Value, len(p.Variables))
	var predicates []Predicate
	for term, f := range p.Filters {
		if a.present.has(term) {
			if !passes[term] {
				return false
			}
			f.bind(data, values)
			predicates = append(predicates, f.Predicates...)
		}
	}
	return !slices.ContainsFunc(predicates, func(q Predicate) bool {
		return q.Variable != nil && !q.HoldsWith(data, q.OperandWith(values))
	})
}

// explainPredicate takes the values of the variables that p's own filter binds.
func explainPredicate(p *Predicate, data []byte, values []publication.Value) (holds bool, reason string) {
	if p.Variable == nil {
		if p.Holds(data) {
			return true, whySo(p, data)
		}
		return false, whyNot(p, data)
	}
	if p.Expression != nil {
		return explainArithmetic(p, data, values)
	}
	value := values[p.Variable.Index]
	binding := fmt.Sprintf("$%s is %s", p.Variable.Name, describeValue(value))
	if _, ok := p.Bind(data); p.Binds() && !ok {
		return false, whyUnbound(p, data)
	}
	switch {
	case value.Kind() == publication.Missing:
		return explainOpenComparison(p, data)
	case p.HoldsWith(data, value):
		return true, binding
	}
	return false, describe(p.Path, data) + ", and " + binding
}

var variableNeeds = [...]string{
	AnyVariable: "text or a number", TextVariable: "text", WholeVariable: "a whole number", NumberVariable: "a number",
}

func whyUnbound(p *Predicate, data []byte) string {
	found := describe(p.Path, data)
	if p.Path.Single(data) == nil && isPresent(p.Path, data) {
		return fmt.Sprintf("%s, but %s needs a single value with no array on its path", found, p.Variable)
	}
	return fmt.Sprintf("%s, but %s needs %s", found, p.Variable, variableNeeds[p.Variable.Type])
}

// explainOpenComparison handles a variable that another publication may bind:
// the predicate can hold if there is a value that its operator looks at.
func explainOpenComparison(p *Predicate, data []byte) (holds bool, reason string) {
	p.Path.Values(data, func(raw []byte) bool {
		v := publication.ValueOf(raw)
		holds = AnyVariable.Admits(v) && p.test(v, v) != Ignored
		return !holds
	})
	if !holds {
		return false, fmt.Sprintf("%s, which %s cannot compare with %s", describe(p.Path, data), p.Op, p.Variable)
	}
	return true, fmt.Sprintf("%s; the outcome depends on the value that %s gets in a match", describe(p.Path, data), p.Variable)
}

func whyNot(p *Predicate, data []byte) string {
	if p.Op == OpGroup {
		return explainGroup(p, data)
	}
	found := describe(p.Path, data)
	if p.Op == OpPresent || p.Op == OpAbsent {
		return found
	}
	var example publication.Value
	best, count := Ignored, 0
	for v := range valuesAt(p.Path, data) {
		if got := p.Test(v); got > best || count == 0 {
			best, example = got, v
		}
		count++
	}
	one := count == 1
	switch {
	case count == 0:
		return found
	case best == Ignored && one:
		return found + ", not " + looksAt(p)
	case best == Ignored:
		return found + ", and none is " + looksAt(p)
	case best == Passed && one && p.Choices() != nil:
		return found + ", which is ruled out as " + demand(passedChoice(p, example))
	case best == Passed && one:
		return found + ", which is ruled out"
	case best == Passed:
		return found + ", and " + describeValue(example) + " is ruled out"
	case p.Op == OpHas:
		return found + ", and no object there satisfies every predicate; in the first, " + firstFailure(p.Nested(), example.JSON())
	case one:
		return found + ", which is not " + demand(p)
	}
	return found + ", and none is " + demand(p)
}

func firstFailure(predicates []Predicate, object []byte) string {
	i := slices.IndexFunc(predicates, func(p Predicate) bool { return !p.Holds(object) })
	return whyNot(&predicates[i], object)
}

// looksAt names the values that the operator of a constant predicate looks at.
func looksAt(p *Predicate) string {
	switch p.Op {
	case OpCIDR:
		return "an IP address"
	case OpBefore, OpAfter:
		return "an instant"
	case OpHas:
		return "an object"
	case OpIn:
		first, last := p.List()[0].Kind(), p.List()[len(p.List())-1].Kind()
		if first != last {
			return "text or a number"
		}
		return kindNames[first]
	}
	if p.Op.takesText() {
		return "text"
	}
	return kindNames[p.Operand.Kind()]
}

var kindNames = [...]string{publication.Null: "null", publication.Number: "a number", publication.Text: "text"}

var demands = [...]string{
	OpEq: "%s", OpLess: "less than %s", OpLessEq: "at most %s", OpGreater: "greater than %s", OpGreaterEq: "at least %s",
	OpTextLess: "sorted before %s", OpTextLessEq: "sorted at or before %s",
	OpTextGreater: "sorted after %s", OpTextGreaterEq: "sorted at or after %s",
	OpPrefix: "text that starts with %s", OpSuffix: "text that ends with %s", OpContains: "text that contains %s",
	OpEqIgnoreCase: "%s in any letter case", OpLike: "text that fits %s from end to end", OpMatches: "matched by %s", OpCIDR: "in the network %s",
	OpBefore: "before %s", OpAfter: "after %s", OpTopic: "a topic that fits %s",
}

// demand says what a value has to be to pass a constant predicate.
func demand(p *Predicate) string {
	switch {
	case p.Op == OpIn:
		return "in the list"
	case p.Choices() != nil:
		return fmt.Sprintf(demands[p.Op], citeChoices(p.Choices()))
	case p.Operand.Kind() == publication.Text:
		return fmt.Sprintf(demands[p.Op], cite(p.Operand.Text()))
	}
	return fmt.Sprintf(demands[p.Op], p.Operand)
}

func valuesAt(path publication.Path, data []byte) iter.Seq[publication.Value] {
	return func(yield func(publication.Value) bool) {
		path.Values(data, func(raw []byte) bool { return yield(publication.ValueOf(raw)) })
	}
}

// firstValues returns some of the values at a path, and how many there are.
func firstValues(path publication.Path, data []byte, most int) (values []publication.Value, count int) {
	for v := range valuesAt(path, data) {
		if count++; count <= most {
			values = append(values, v)
		}
	}
	return values, count
}

// describe says what a publication has at a path.
func describe(path publication.Path, data []byte) string {
	const shown = 3
	name := "`" + prose.Shorten(path.String(), 60) + "`"
	values, count := firstValues(path, data, shown)
	switch {
	case len(values) == 1:
		return name + " is " + describeValue(values[0])
	case len(values) == 0 && isPresent(path, data):
		return name + " is an empty array"
	case len(values) == 0 && path.Reading != nil:
		return name + " has no value" + whyUnread(path.Reading, data)
	case len(values) == 0:
		return name + " is missing" + similarKey(path, data)
	}
	var some []string
	for _, v := range values {
		some = append(some, prose.Shorten(v.String(), 30))
	}
	if count > shown {
		some = append(some, "...")
	}
	return fmt.Sprintf("%s has %d values (%s)", name, count, strings.Join(some, ", "))
}

// similarKey points out a key that differs from the path's first only in letter case.
func similarKey(path publication.Path, data []byte) string {
	for m := range publication.Members(data) {
		if key := string(publication.AppendDecoded(nil, m.Key)); key != path.Steps[0] && strings.EqualFold(key, path.Steps[0]) {
			return " (letter case counts, and there is " + cite(key) + ")"
		}
	}
	return ""
}

func describeValue(v publication.Value) string {
	switch v.Kind() {
	case publication.Text:
		return "the text " + cite(v.Text())
	case publication.Number:
		return "the number " + v.String()
	case publication.Object:
		return "an object"
	}
	return "null"
}
