package httpapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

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
