package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/annotate"
)

func annotated(filter string) string {
	return "GET /v1/watch?annotate=true&from=earliest&until=now&filter=" + url.QueryEscape(filter)
}

func TestAnAnnotatedMatchSaysHowItWasRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`{"k": "a", "@t": "2020-01-01 10:00:00+00"} {"k": "b", "@t": 1577872860, "n": 5, "id": 1500000000, "o": {"a.b": "2020/01/02"}, "l": ["2020/01/03"]}
		{"k": "a", "@t": "2020-01-02"}`)
	s.do(annotated("[k, eq, a] -> [k, eq, b] -> ![k, eq, c] within 5m by @t"), "").want(200,
		`"annotation":{"instants":["2020-01-01T10:00:00Z","2020-01-01T10:01:00Z"],"terms":[0,1],"deadline":"2020-01-01T10:05:00Z",`+
			`"times":[{"name":"@t","time":"2020-01-01T10:01:00Z"},{"name":"id","time":"2017-07-14T02:40:00Z","doubtful":true},{"name":"o.'a.b'","time":"2020-01-02T00:00:00Z"}]}}`,
		`"clock":{"by":"@t","late":"5s","idle":"1m"},"absence":true}`)
	s.do(annotated("[k, eq, a] && [k, eq, b]"), "").want(200, `"annotation":{"times":`)
	s.do(annotated("[k, eq, a]")+"&sites=all", "").refused(400, "invalid_request", "annotate")
	s.do("GET /v1/watch?filter=[k,eq,a]&annotate=yes", "").refused(400, "invalid_request", "true or false")
}

func TestATraceIsBoundedAndKeepsTheExtremes(t *testing.T) {
	t.Parallel()
	s := start(t)
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, `{"t": %d, "k": %d, "v": %d}`, 1_600_000_000+i, i, 10+i%7+map[int]int{777: 900, 1234: -900}[i])
	}
	s.publish(text.String())
	response := s.open(annotated("[k, eq, $K][v, eq, $V] having max($V) > 500 or -500 > min($V) per $K within 1s by t"), "")
	defer func() { _ = response.Body.Close() }()
	var status annotate.Status
	for lines := json.NewDecoder(response.Body); lines.More(); {
		if err := lines.Decode(&struct{ Pattern *annotate.Status }{&status}); err != nil {
			t.Fatal(err)
		}
	}
	var held []string
	for _, series := range status.Series {
		if n := len(series.Points); n < 60 || n > 120 {
			t.Errorf("%s has %d points", series.Comparison, n)
		}
		for _, p := range series.Points {
			if p.Holds {
				held = append(held, fmt.Sprint(series.Value, " ", p.Key, " ", p.Value, p.Threshold))
			}
		}
	}
	equal(t, "the points that hold", strings.Join(held, "; "), "max($V) $K = 777 910 500; min($V) $K = 1234 -888 -500")
}

func TestAWatchReadsItsRangeInAZone(t *testing.T) {
	t.Parallel()
	s := start(t)
	before := time.Now().Add(-time.Minute).UTC()
	s.publish(`{"n": 1}`)
	const watch = "GET /v1/watch?filter=[n,eq,1]&until=now&from="
	s.do(watch+before.Add(9*time.Hour).Format("2006-01-02T15:04:05")+"&zone=Asia/Tokyo", "").want(200, `"match"`)
	s.do(watch+before.Format(time.RFC3339)+"&zone=America/Lima", "").want(200, `"match"`)
	s.do(watch+"earliest&zone=Mars", "").refused(400, "invalid_request", "not a zone")
}

func TestAnExplanationHasTermsAndSuggestions(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do("POST /v1/explain", `{"filter": "[a, eq, 1][b, eq, $B] -> !{[amout, eq, $B] || [paid, eq, 1]} within 1m by t",
		"publication": {"a": 1, "b": 2}, "others": [{"amount": 2}, {"paid": 0, "paids": 1}]}`).want(200,
		`a number","suggestion":"amount"}`, "`paid` is missing\"}", `"left_out":true`,
		`"terms":[{"role":"present","passes":true,"first":0,"count":2},{"role":"absent","passes":false,"first":2,"count":1},{"role":"absent",`)
	s.do("POST /v1/explain", `{"filter": "[a, eq, 1]", "publication": {}, "others": [{"a": "`+strings.Repeat("x", 256<<10)+`"}]}`).
		refused(413, "too_large", "others")
}

func TestADeadLetterIsAnnotatedOnRequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do("POST /v1/subscriptions", `{"name": "a", "filter": "[n, eq, 1] by t late 0s", "policy": {"max_attempts": 1}}`).want(201)
	s.publish(`{"n": 1, "t": "2020-01-01 10:00+00"}`)
	pulled := must(s.Pull(t.Context(), "a", client.PullRequest{Wait: client.Duration(time.Minute)}))
	s.do("POST /v1/inboxes/a/ack", `{"receipt": "`+pulled.Receipt+`", "failed": [{"subscription": "a", "seq": 1, "error": "no"}]}`).want(204)
	s.do("GET /v1/subscriptions/a/dead-letters?annotate=true", "").want(200, `"error":"no","annotation":{"instants":["2020-01-01T10:00:00Z"]`)
}

func TestAResumedTraceCoversTheWholeRange(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`{"v": 10}`)
	s.publish(`{"v": 20}`)
	request := annotated("[v, eq, $V] having max($V) > 5 within 1us")
	response := s.open(request, "")
	defer func() { _ = response.Body.Close() }()
	var n client.Notification
	for lines := json.NewDecoder(response.Body); n.Seq != 2; {
		if err := lines.Decode(&n); err != nil {
			t.Fatal(err)
		}
	}
	s.do(request+"&after="+n.Cursor, "").want(200, `"value":10,`, `"value":20,`)
}
