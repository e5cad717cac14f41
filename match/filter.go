// Package match is the broker's matching as a library, with no broker. An [Index]
// finds which of many filters a JSON publication satisfies. A [Matcher] also runs
// patterns and aggregates, which take several publications and the passing of time.
//
// Filters are written in the subscription language, such as
//
//	[class, eq, accident][city, in, (Toronto, Ottawa)][severity, >, 2]
//
// and may have groups, lists and readings, or be joined by "||":
//
//	[lower(image), str-suffix, (sh, bash)] {[user, eq, root] || [uid, eq, 0]} not {[env, eq, test]}
package match

import (
	"errors"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// ErrNotPlain is Parse's answer to a valid subscription that one publication
// cannot decide by itself.
var ErrNotPlain = errors.New(`only a filter, or filters joined by "||", can be matched here; ` +
	"variables, sequences and options need ParsePattern, and time ranges need the broker")

// A SyntaxError is a mistake in the text of a filter.
type SyntaxError struct {
	// Line and Column start at 1. Column counts characters.
	Line, Column int
	// Message says what is wrong.
	Message string
	// Excerpt is the line with the mistake, and a caret on a line below it.
	Excerpt string
}

func (e *SyntaxError) Error() string {
	return (&language.Error{Line: e.Line, Column: e.Column, Message: e.Message, Excerpt: e.Excerpt}).Error()
}

// A Filter is a condition on one publication. It is safe for concurrent use.
type Filter struct{ pattern *language.Pattern }

// Parse reads a filter. The error is a *SyntaxError or ErrNotPlain.
func Parse(text string) (*Filter, error) {
	pattern, err := parse(text)
	if err != nil {
		return nil, err
	}
	if !pattern.Plain() || slices.ContainsFunc(pattern.Filters, hasTimeRange) {
		return nil, ErrNotPlain
	}
	return &Filter{pattern}, nil
}

func parse(text string) (*language.Pattern, error) {
	pattern, err := language.Parse(text)
	if mistake, ok := errors.AsType[*language.Error](err); ok {
		return nil, &SyntaxError{mistake.Line, mistake.Column, mistake.Message, mistake.Excerpt}
	}
	return pattern, err
}

func hasTimeRange(f *language.Filter) bool {
	return f.Start.Kind != language.BoundUnset || f.End.Kind != language.BoundUnset
}

// String returns the filter in a form that Parse reads back.
func (f *Filter) String() string { return f.pattern.String() }

// An Explanation says how a publication fares against a filter.
type Explanation struct {
	Match bool
	// Predicates has a finding for each predicate, in the order of the text.
	Predicates []Finding
}

// A Finding says whether one predicate holds and, if it does not, why.
type Finding struct {
	Text   string
	Holds  bool
	Reason string
}

// Explain tests one JSON object against the filter, with no index.
func (f *Filter) Explain(json []byte) (Explanation, error) {
	data, err := publication.AppendJSON(nil, json)
	if err != nil {
		return Explanation{}, err
	}
	found := language.Explain(f.pattern, data)
	explanation := Explanation{Match: found.Match}
	for _, p := range found.Predicates {
		explanation.Predicates = append(explanation.Predicates, Finding{p.Text, p.Holds, p.Reason})
	}
	return explanation, nil
}
