package httpapi

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
)

// maxOthersBytes bounds the publications in which an explanation looks for what was meant.
const maxOthersBytes = 256 << 10

func (a *api) explain(w http.ResponseWriter, r *http.Request) error {
	var (
		pattern *language.Pattern
		data    []byte
		others  [][]byte
	)
	err := a.readFields(w, r, []string{"filter", "publication", "others"}, func(f field) (err error) {
		switch f.name {
		case "filter":
			pattern, err = readPattern(f, access.MaxRegexpWork(r.Context()))
		case "others":
			others, err = readOthers(f)
		default:
			data, err = readPublication(f)
		}
		return err
	})
	if err != nil {
		return err
	}
	if pattern == nil || data == nil {
		return invalid(`the request needs a "filter" and a "publication"`)
	}
	// A suggestion keeps every distinct value of an array.
	const memoryPerByte = 16
	if err := limit.Reserve(r.Context(), memoryPerByte*int64(len(data))); err != nil {
		return err
	}
	explanation := language.Explain(pattern, data)
	wire := client.Explanation{Match: explanation.Match, Predicates: []client.Verdict{}, Warnings: wireWarnings(pattern)}
	suggestions := diagnose.Suggestions(pattern, append([][]byte{data}, others...))
	for i, p := range explanation.Predicates {
		verdict := client.Verdict{Text: p.Text, Holds: p.Holds, Reason: p.Reason}
		if !p.Holds && i < len(suggestions) {
			verdict.Suggestion = suggestions[i]
		}
		wire.Predicates = append(wire.Predicates, verdict)
	}
	if !pattern.Plain() || len(pattern.Filters) > 1 {
		_, timed := pattern.OwnTime(data)
		wire.Terms, wire.LeftOut = wireTerms(pattern, explanation), pattern.By != nil && !timed
	}
	return a.reply(w, http.StatusOK, wire)
}

func wireTerms(pattern *language.Pattern, explanation language.Explanation) []client.Term {
	terms, first := make([]client.Term, len(pattern.Filters)), 0
	for i, f := range pattern.Filters {
		own := explanation.Predicates[first:][:len(f.Predicates)]
		fails := slices.ContainsFunc(own, func(p language.Finding) bool { return !p.Holds })
		terms[i] = client.Term{Passes: !fails, First: first, Count: len(own)}
		first += len(own)
	}
	role := "present"
	if pattern.Having != nil {
		role = "window"
	}
	setRoles(terms, pattern.Root, role)
	return terms
}

func setRoles(terms []client.Term, n *language.Node, role string) {
	if n.Kind == language.NodeNot {
		role = "absent"
	}
	if n.Kind == language.NodeFilter {
		terms[n.Term].Role = role
	}
	for _, child := range n.Children {
		setRoles(terms, child, role)
	}
}

func readOthers(list field) (others [][]byte, err error) {
	if len(list.raw) > maxOthersBytes {
		return nil, problem.New(problem.TooLarge, `"others" is larger than the limit of 256 KiB`)
	}
	err = list.elements(func(f field) error {
		data, err := readPublication(f)
		others = append(others, data)
		return err
	})
	return others, err
}

func readPattern(f field, maxRegexpWork int) (*language.Pattern, error) {
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	pattern, err := language.ParseWithin(text, level.Latest, maxRegexpWork)
	if err != nil {
		return nil, problem.New(problem.InvalidFilter, "%w", err)
	}
	return pattern, nil
}

func readPublication(f field) (data []byte, err error) {
	text := f.raw
	switch text[0] {
	case '"':
		text = []byte(decodeText(text))
	case '{':
	default:
		return nil, f.mustBe("a JSON object, or bracket or JSON text in quotes")
	}
	err = input.Each(text, input.Options{NoGzip: true, NoLoneLine: true, Now: time.Now}, func(next []byte) error {
		if data != nil {
			return errors.New("the text holds several publications; explain one at a time")
		}
		data = bytes.Clone(next)
		return nil
	})
	if err == nil && data == nil {
		err = errors.New("the text holds no publication")
	}
	if err != nil {
		return nil, refusePublication(err)
	}
	return data, nil
}
