package httpapi

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
)

func (a *api) explain(w http.ResponseWriter, r *http.Request) error {
	var (
		pattern *language.Pattern
		data    []byte
	)
	err := a.readFields(w, r, []string{"filter", "publication"}, func(f field) (err error) {
		if f.name == "filter" {
			pattern, err = readPattern(f)
		} else {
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
	explanation := language.Explain(pattern, data)
	wire := client.Explanation{Match: explanation.Match, Predicates: []client.Verdict{}, Warnings: wireWarnings(pattern)}
	for _, p := range explanation.Predicates {
		wire.Predicates = append(wire.Predicates, client.Verdict{Text: p.Text, Holds: p.Holds, Reason: p.Reason})
	}
	return a.reply(w, http.StatusOK, wire)
}

func readPattern(f field) (*language.Pattern, error) {
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	pattern, err := language.Parse(text)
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
