package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
)

const looseJoin = "[a,eq,1] && [b,eq,2]"

func TestRepliesWarnOfTheFilterThatTheyWereGiven(t *testing.T) {
	t.Parallel()
	s := start(t)
	const one, warned = " /v1/subscriptions/s", `"line":1,"column":10,"excerpt":"[a,eq,1] && [b,eq,2]\n         ^"}]`
	created := s.do(create, `{"name":"s","filter":"`+looseJoin+`"}`).want(201, `"warnings":[{"message":`, warned)
	s.do("PATCH"+one, created.body).want(200, warned)
	s.do("POST /v1/explain", `{"filter":"`+looseJoin+`","publication":{}}`).want(200, warned)
	for _, r := range []reply{
		s.do("GET"+one, ""), s.do("PATCH"+one, `{"policy":{"max_attempts":2}}`), s.do("PATCH"+one, `{"filter":"[a,eq,1][b,eq,2]"}`),
		s.do(create, `{"filter":"[a,eq,1]"}`, "Content-Type: application/x-ndjson"),
	} {
		equal(t, "a warning in "+r.body, r.status >= 300 || strings.Contains(r.body, "warnings"), false)
	}
}

// listen returns a client of s, and a function that takes the warnings that it has heard.
func (s *server) listen() (c *client.Client, heard func() []client.Warning) {
	var warnings []client.Warning
	c = must(client.New(s.URL, client.WithWarnings(func(w client.Warning) { warnings = append(warnings, w) })))
	return c, func() (taken []client.Warning) {
		taken, warnings = warnings, nil
		return taken
	}
}

func TestTheClientPassesWarningsOn(t *testing.T) {
	t.Parallel()
	c, heard := start(t).listen()
	const filter = "[city,eq,'Zürich 😀'] && [b,eq,2]"
	want := must(c.Explain(t.Context(), filter, "{}")).Warnings
	equal(t, "as text", want[0].String(), must(language.Parse(filter)).Warnings[0].Error())
	equal(t, "created", must(c.Create(t.Context(), client.Definition{Name: "s", Filter: filter})).Filter, filter)
	equal(t, "changed", must(c.Update(t.Context(), "s", client.Change{Filter: filter + " once"})).Version, 2)
	must(c.Watch(t.Context(), client.WatchRequest{Filter: filter})).Close()
	got := heard()
	equal(t, "warnings", len(got), 3)
	equal(t, "of the creation", got[0], want[0])
	equal(t, "of the change", got[1].Message, want[0].Message)
	equal(t, "of the watch", got[2], want[0])

	must(0, c.CreateAll(t.Context(), slices.Repeat([]client.Definition{{Filter: "[a,eq,1]"}, {Filter: looseJoin}}, 150)))
	got = heard()
	equal(t, "of many", len(got), 100)
	equal(t, "the last one's record", got[99].Record, 200)
}

func TestAWatchWarnsInAHeaderOfBoundedSize(t *testing.T) {
	t.Parallel()
	s := start(t)
	wide := fmt.Sprintf("[a,eq,'%s']", strings.Repeat("😀\u202e", 300))
	for _, filter := range []string{wide + " && " + wide, strings.Repeat("[sum(bytes),>,1]", 8)} {
		r := s.do("GET /v1/watch?until=now&filter="+url.QueryEscape(filter), "").want(200)
		equal(t, "lines in the stream", strings.Count(r.body, "\n"), 1)
		header := r.header.Get("Tidings-Warnings")
		var warnings []client.Warning
		must(0, json.Unmarshal([]byte(header), &warnings))
		equal(t, "the column", warnings[0].Column, must(language.Parse(filter)).Warnings[0].Column)
		equal(t, "fit for a header", len(header) <= 2048 && !strings.ContainsFunc(header, func(r rune) bool { return r < ' ' || r > '~' }), true)
	}
}

func TestATemplateIsJudgedByItsFilter(t *testing.T) {
	t.Parallel()
	s := start(t)
	const (
		one      = " /v1/subscriptions/s"
		consumer = `"consumer":{"publish":true,"template":{"who":"{{variables.U}}"}}`
		lacking  = `{"filter":"[user,eq,$User]",` + consumer + `}`
		warned   = `consumer.template.who, character 1: the filter has no variable \"U\"`
	)
	quiet := func(r reply) {
		t.Helper()
		equal(t, "a warning in "+r.body, r.status >= 300 || strings.Contains(r.body, "warnings"), false)
	}
	s.do(create, lacking).want(201, warned, "it gives variables.User")
	s.do(create, lacking, "Content-Type: application/x-ndjson").want(201, warned)
	s.do("PUT"+one+"?dry-run=true", lacking).want(200, warned)
	s.do("PUT"+one, lacking).want(201, warned)
	quiet(s.do("PATCH"+one, `{"description":"neither the filter nor the template"}`))
	quiet(s.do("PATCH"+one, `{"filter":"[user,eq,$U]"}`))
	s.do("PATCH"+one, `{"filter":"[user,eq,al]"}`).want(200, warned)
	s.do("PATCH"+one, `{`+consumer+`}`).want(200, warned)
	quiet(s.do("PATCH"+one, `{"consumer":{"template":{"who":"{{data.user}}"}}}`))
}
