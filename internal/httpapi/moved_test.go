package httpapi_test

import (
	"strings"
	"testing"
)

func TestAMoveThatDropsHeadersWarns(t *testing.T) {
	t.Parallel()
	s := start(t)
	const home = `{"filter":"[a,eq,1]","consumer":{"url":"http://localhost:1/a","headers":{"X-A":"sesame","X-B":"sesame"}}}`
	s.do("PUT /v1/subscriptions/s", home).want(201)
	for consumer, dropped := range map[string]string{
		`{"url":"http://localhost:2/a"}`:                                           "X-A, X-B",
		`{"url":"https://localhost:1/a","headers":{"X-A":"redacted","x-b":"new"}}`: "X-A",
		`{"url":"http://localhost:2/a","headers":{"x-a":null}}`:                    "X-B",
		`{"url":"http://localhost:2/a","headers":{"X-A":"new","X-B":"new"}}`:       "",
		`{"url":"http://localhost:2/a","headers":null}`:                            "",
		`{"url":"http://localhost:1/b"}`:                                           "",
		`{"inbox":"s"}`:                                                            "",
		`{"publish":true}`:                                                         "",
	} {
		for _, method := range []string{"PATCH", "PUT"} {
			s.do("PUT /v1/subscriptions/s", home).want(200)
			body := s.do(method+" /v1/subscriptions/s", `{"filter":"[a,eq,1]","consumer":`+consumer+`}`).want(200).body
			_, got, _ := strings.Cut(body, "were dropped: ")
			if got, _, _ = strings.Cut(got, ";"); got != dropped || strings.Contains(body, "sesame") {
				t.Errorf("%s %s: %s", method, consumer, body)
			}
		}
	}
}
