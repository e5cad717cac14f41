package httpapi_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tidings/tidings/internal/httpapi"
)

func TestUnroutedRequestsGetProblems(t *testing.T) {
	t.Parallel()
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { must(io.WriteString(w, "console")) })
	s := startWith(t, httpapi.Options{Mount: map[string]http.Handler{"GET /{$}": page}})
	s.do("GET /", "").want(200, "console")
	s.do("HEAD /healthz", "").want(200)
	s.do("HEAD /v1/watch?filter=[a,=,1]", "").want(200)
	s.do("GET /nowhere", "").refused(404, "not_found")
	s.do("GET /v1/subscriptions/", "").refused(404, "not_found")
	for request, allowed := range map[string]string{"GET /v1/publications": "POST", "POST /v1/subscriptions/x": "DELETE, GET, HEAD, PATCH, PUT", "POST /": "GET, HEAD"} {
		r := s.do(request, "")
		r.refused(405, "method_not_allowed")
		equal(t, "Allow", r.header.Get("Allow"), allowed)
	}
}

func TestExplainTakesEveryFormOfPublication(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, publication := range []string{`{"a": 1, "v": "5"}`, `"{\"a\":1,\"v\":\"5\"}"`, `"[a, 1]\n[v, '5']"`} {
		s.do("POST /v1/explain", `{"filter":"[a,=,1][v,>,2]","publication":`+publication+`}`).
			want(200, `"match":false`, `"holds":true`, `"holds":false`, "not a number")
	}
	equal(t, "match", must(s.Explain(t.Context(), "[a,=,1]", "[a,1]")).Match, true)
	s.do("POST /v1/explain", `{"filter":"[a,=,1]","publication":"[a,1]\n[a,2]"}`).refused(400, "invalid_publication", "several")
}

func TestMetricsHaveBoundedLabels(t *testing.T) {
	t.Parallel()
	s := startWith(t, httpapi.Options{})
	s.publish(`[{"a":1},{"a":2}]`)
	s.do("GET /v1/subscriptions/chosen", "")
	s.do("CHOSEN /chosen", "")
	metrics := s.do("GET /metrics", "").want(200, "\ntidings_publications_total 2", "\ngo_goroutines",
		`tidings_http_requests_total{code="200",route="POST /v1/publications"} 1`,
		`tidings_http_requests_total{code="404",route="GET /v1/subscriptions/{name}"} 1`,
		`tidings_http_request_duration_seconds_count{route="POST /v1/publications"} 1`)
	if strings.Contains(strings.ToLower(metrics.body), "chosen") {
		t.Error("a client chose a label")
	}
}

// Every route is called here, so this also shows that none is missing from the description.
func TestTheDescriptionFitsEveryRoute(t *testing.T) {
	t.Parallel()
	s := start(t)
	type content map[string]struct{ Schema json.RawMessage }
	var description struct {
		Paths map[string]map[string]struct {
			RequestBody struct{ Content content }
			Responses   map[string]struct{ Content content }
		}
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}
	text := strings.ReplaceAll(s.do("GET /openapi.json", "").want(200).body, "#/components/schemas/", "#/$defs/")
	must(0, json.Unmarshal([]byte(text), &description))
	validate := func(what string, schemaText json.RawMessage, body string) {
		var (
			schema jsonschema.Schema
			value  any
		)
		must(0, json.Unmarshal(schemaText, &schema))
		must(0, json.Unmarshal([]byte(body), &value))
		schema.Defs = description.Components.Schemas
		if err := must(schema.Resolve(nil)).Validate(value); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}

	var pulled struct{ Receipt string }
	const one, inbox, receipt = " /v1/subscriptions/{name}", "POST /v1/inboxes/{name}/", `{"receipt":"RECEIPT"}`
	for _, c := range [][3]string{
		{create, `{"name":"s","filter":"[a,=,1]","until":null,"policy":{"continuity":{"filter":"at-most-once"}}}`, "201"},
		{create, `{"name":"s","filter":"[a,=,1]"}`, "default"},
		{publish, `[{"a":1}]`, "200"},
		{"GET /v1/subscriptions", "", "200"},
		{"GET" + one, "", "200"},
		{"PUT" + one, `{"filter":"[a,=,1]","description":"d","labels":{"a":"b"}}`, "200"},
		{"PATCH" + one, `{"labels":{"a":null},"policy":{"expires":null,"max_attempts":2},"wait":"1s"}`, "200"},
		{"POST" + one + "/pause", "", "200"},
		{"POST" + one + "/resume", "", "200"},
		{inbox + "pull", `{"wait":"5s"}`, "200"},
		{inbox + "extend", receipt, "204"},
		{inbox + "ack", receipt, "204"},
		{inbox + "release", receipt, "204"},
		{"GET" + one + "/held", "", "200"},
		{"GET" + one + "/dead-letters", "", "200"},
		{"POST" + one + "/redrive", `{}`, "200"},
		{"DELETE" + one, "", "204"},
		{"GET /v1/watch?filter=[a,=,1]&from=earliest&until=now", "", "200"},
		{"POST /v1/explain", `{"filter":"[a,=,1]","publication":{"a":1}}`, "200"},
		{"GET /v1/capabilities", "", "200"},
		{"GET /healthz", "", "200"},
		{"GET /readyz", "", "200"},
		{"GET /openapi.json", "", "200"},
	} {
		route, _, _ := strings.Cut(c[0], "?")
		method, path, _ := strings.Cut(route, " ")
		operation := description.Paths[path][strings.ToLower(method)]
		response, ok := operation.Responses[c[2]]
		if !ok {
			t.Fatalf("%s is not described with %s", route, c[2])
		}
		if c[1] != "" {
			validate(route, operation.RequestBody.Content["application/json"].Schema, c[1])
		}
		r := s.do(strings.Replace(c[0], "{name}", "s", 1), strings.Replace(c[1], "RECEIPT", pulled.Receipt, 1))
		equal(t, route+" refused", r.status >= 400, c[2] == "default")
		for line := range strings.Lines(r.body) {
			validate(route, response.Content[r.header.Get("Content-Type")].Schema, line)
			must(0, json.Unmarshal([]byte(line), &pulled))
		}
	}
}
