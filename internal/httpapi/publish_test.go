package httpapi_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/tidings/tidings/client"
)

const (
	publish    = "POST /v1/publications"
	everything = "[nothing, isAbsent]"
	curl       = "Content-Type: application/x-www-form-urlencoded"
	jsonLines  = "Content-Type: application/x-ndjson"
)

func zipped(text string) string {
	var b bytes.Buffer
	w := must(gzip.NewWriterLevel(&b, gzip.BestSpeed))
	must(io.WriteString(w, text))
	must(0, w.Close())
	return b.String()
}

func TestEveryFormatIsStoredAsWritten(t *testing.T) {
	t.Parallel()
	s := start(t)
	var want []string
	for _, c := range []struct{ query, headers, body, stored string }{
		{"", "Content-Type: application/json", `{"z": 1.50, "a": "<b>"}`, `{"z":1.50,"a":"<b>"}`},
		{"", "Content-Type: Application/JSON; charset=UTF-8", `[{"a":1}, {"a":2}]`, `{"a":1}|{"a":2}`},
		{"", jsonLines, "{\"a\":3}\r\n\n{\"a\":4}", `{"a":3}|{"a":4}`},
		{"", "Content-Type: text/csv", "a,b\n5,x y\n", `{"a":5,"b":"x y"}`},
		{"", "Content-Type: text/csv; charset=iso-8859-7", "a,b\n6,\xe1\n", `{"a":6,"b":"α"}`},
		{"", "Content-Type: application/json; charset=utf-16", "\xfe\xff\x00{\x00\"\x00a\x00\"\x00:\x007\x00}", `{"a":7}`},
		{"", curl, "[class, accident]\n[severity, 3]", `{"class":"accident","severity":3}`},
		{"", curl, `{"a":"1+1=2&%41"}`, `{"a":"1+1=2&%41"}`},
		{"", "Content-Encoding: gzip", zipped(`{"a":8}`), `{"a":8}`},
		{"?records=x.y", curl, `{"x":{"y":[{"a":9}]}}`, `{"a":9}`},
		{"?decimal=comma&delimiter=;", "Content-Type: text/csv", "a;b\n1,500;x\n", `{"a":1.500,"b":"x"}`},
	} {
		first := len(want) + 1
		want = append(want, strings.Split(c.stored, "|")...)
		s.do(publish+c.query, c.body, c.headers).want(200, fmt.Sprintf(`{"count":%d,"first":%d,"last":%d}`, len(want)-first+1, first, len(want)))
	}
	equal(t, "stored", strings.Join(s.stored(everything), "\n"), strings.Join(want, "\n"))
}

func TestLogsAndWhatTheReaderSays(t *testing.T) {
	t.Parallel()
	s := start(t)
	const text = "Content-Type: text/plain"
	s.do(publish, "2026-03-02 09:00:01,502 ERROR a\n", text).want(200, `"count":1`, `read as lines of text`, `the query parameter \"extract\"`)
	s.do(publish+"?zone=+01:00&dates=day-first", `{"at":"02/03/2026 09:00"}`).want(200, `{"count":1,"first":2,"last":2}`)
	s.do(publish+"?lenient", `{"a":NaN}`, jsonLines).want(200, "NaN")
	s.do(publish+"?format=lines", "hello", curl).want(200, `{"count":1,"first":4,"last":4}`)
	imported := must(s.Import(t.Context(), client.Body{
		Data:       []byte("<13>1 - h a - - - for ann\nodd --zone\n"),
		Parameters: url.Values{"extract": {`for (?P<user>\w+)`}, "rejects": {"true"}},
	}))
	equal(t, "skipped", fmt.Sprint(imported.Count, imported.Skipped, imported.Rejects), "1 1 [{2 odd --zone}]")
	equal(t, "warning", imported.Warnings[1].Message, `line 2 is skipped: expected a line of syslog, found "odd --zone"`)
	equal(t, "stored", strings.Join(s.stored(everything), " "), `{"line":"2026-03-02 09:00:01,502 ERROR a"} {"at":"2026-03-02T09:00:00+01:00"} {"a":null} {"line":"hello"} `+
		`{"host":"h","app":"a","facility":1,"severity":5,"message":"for ann","user":"ann"}`)

	s.do(publish, "a=1&b=2", curl).refused(400, "invalid_publication", `the query parameter "format" set to lines`)
	s.do(publish, `{"a":NaN}`, text).refused(400, "invalid_publication", `parameter "lenient"`)
	s.do(publish, "a,b\n1,2,3\n", text).refused(400, "invalid_publication", `parameter "lenient"`)
	s.do(publish, "one\ntwo\n", "Content-Type: application/json").refused(400, "invalid_publication")
	s.do(publish+"?skip-bad", "one\ntwo\n", jsonLines).refused(400, "invalid_publication", "every line is bad")
	s.do(publish+"?zone=Mars", "{}").refused(400, "invalid_request", "zone")
}

func TestReadingIsBounded(t *testing.T) {
	t.Parallel()
	s := start(t)
	extract := func(expression string) string { return publish + "?extract=" + url.QueryEscape(expression) }
	s.do(extract("(?P<a>a)"+strings.Repeat("b", 1024)), "a").refused(400, "invalid_request", "1024 bytes")
	s.do(extract("(?P<a>.{1000}.{1000}.{1000})"), "a").refused(400, "invalid_request", "too costly")
	s.do(extract("(?P<a>.{1000})"), strings.Repeat("a\n", 1<<17)).refused(413, "too_large", "in parts")

	body := "a,b\n1,2\n" + strings.Repeat("a,b\n"+strings.Repeat("x", 2000)+"\n", 200)
	imported := must(s.Import(t.Context(), client.Body{ContentType: "text/csv", Data: []byte(body), Parameters: url.Values{"rejects": {"true"}}}))
	equal(t, "sizes", [...]int{imported.Skipped, len(imported.Warnings), len(imported.Rejects), len(imported.Rejects[0].Text)}, [...]int{200, 20, 100, 1024 + len("...")})
}

func TestBadPublicationsStoreNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	p := s.do(publish, "{\"a\":1}\n\n{\"a\":}\n", jsonLines).refused(400, "invalid_publication")
	equal(t, "place", [2]int{p.Line, p.Record}, [2]int{3, 2})
	s.do(publish, "").refused(400, "invalid_publication")
	s.do(publish, "[]", "Content-Type: application/json").refused(400, "invalid_publication")
	s.do(publish, `{"a":1,"a":2}`).refused(400, "invalid_publication", "twice")
	s.do(publish, "{\"a\":\"\xff\"}", "Content-Type: application/json").refused(400, "invalid_publication")
	s.do(publish, "a,b,c\n1,2,3\n1,2\n", "Content-Type: text/csv").refused(400, "invalid_publication", `query parameter "short-rows"`)
	s.do(publish, "<a/>", "Content-Type: application/xml").refused(415, "unsupported_media_type")
	s.do(publish, "{}", "Content-Type: text/plain; charset=klingon").refused(415, "unsupported_media_type")
	s.do(publish, "{}", "Content-Encoding: br").refused(415, "unsupported_media_type")
	s.do(publish, "{}", "Content-Encoding: gzip").refused(400, "invalid_request")
	s.do(publish, zipped(`{"a":1}`)[:20], "Content-Encoding: gzip").refused(400, "invalid_request")
	s.do(publish, zipped(`{"a":1}`)).refused(400, "invalid_publication")

	huge := `{"a":1}` + strings.Repeat(" ", 16<<20)
	s.do(publish, huge).refused(413, "too_large")
	s.do(publish, zipped(huge), "Content-Encoding: gzip").refused(413, "too_large")
	s.do(publish, `{"a":"`+strings.Repeat("x", 1<<20)+`"}`).refused(413, "too_large")
	widens := strings.Repeat("k", 1000) + ",b\n" + strings.Repeat("1,2\n", 20_000)
	s.do(publish, widens, "Content-Type: text/csv").refused(413, "too_large")
	equal(t, "stored", len(s.stored(everything)), 0)
}

func TestARepeatedKeyGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	s := start(t)
	first := s.do(publish, `[{"a":1},{"a":2}]`, "Idempotency-Key: k").want(200)
	s.publish(`{"a":3}`)
	s.do(publish, `[{"a":1},{"a":2}]`, "Idempotency-Key: k").want(200, first.body)
	s.do(publish, `{"a":4}`, "Idempotency-Key: k").refused(422, "idempotency_mismatch")
	equal(t, "stored", len(s.stored(everything)), 3)
}

func TestTheCloudEventsSDKCanPublish(t *testing.T) {
	t.Parallel()
	s := start(t)
	sdk := must(cloudevents.NewClientHTTP(cloudevents.WithTarget(s.URL + "/v1/publications")))
	event := cloudevents.NewEvent()
	event.SetID("1")
	event.SetSource("shop")
	event.SetTime(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
	event.SetType("order")
	event.SetExtension("region", "eu")
	must(0, event.SetData(cloudevents.ApplicationJSON, map[string]int{"amount": 7}))
	if result := sdk.Send(cloudevents.WithEncodingBinary(t.Context()), event); !cloudevents.IsACK(result) {
		t.Fatal(result)
	}
	if result := sdk.Send(cloudevents.WithEncodingStructured(t.Context()), event); !cloudevents.IsACK(result) {
		t.Fatal(result)
	}
	batch := must(http.DefaultClient.Do(must(cloudevents.NewHTTPRequestFromEvents(t.Context(), s.URL+"/v1/publications", []cloudevents.Event{event, event})))) //nolint:bodyclose // closed below
	defer batch.Body.Close()

	stored := s.stored("[type, eq, order][region, eq, eu][data.amount, >, 5]")
	equal(t, "stored", len(stored), 4)
	for _, text := range stored {
		var back cloudevents.Event
		must(0, back.UnmarshalJSON([]byte(text)))
		equal(t, "event", back.String(), event.String())
	}
}

func TestBinaryEventsGetTheirStructuredForm(t *testing.T) {
	t.Parallel()
	s := start(t)
	required := []string{"Ce-Specversion: 1.0", "Ce-Id: 1", "Ce-Source: s", "Ce-Type: t"}
	var want []string
	for _, c := range [][3]string{
		{"Ce-Subject: caf%C3%A9", "", `"subject":"café"`},
		{"Ce-Subject: 100%", "", `"subject":"100%"`},
		{"Content-Type: application/json", `[1, 2.0]`, `"datacontenttype":"application/json","data":[1,2.0]`},
		{"Content-Type: text/plain", `say "5"`, `"datacontenttype":"text/plain","data":"say \"5\""`},
		{"Content-Type: image/png", "\x89PNG", `"datacontenttype":"image/png","data_base64":"iVBORw=="`},
		{curl, `{"a":1}`, `"data":{"a":1}`},
		{"Content-Type: application/json", `1,"type":"x"`, `"datacontenttype":"application/json","data":"1,\"type\":\"x\""`},
	} {
		s.do(publish, c[1], append(required, c[0])...).want(200)
		want = append(want, `{"specversion":"1.0","id":"1","source":"s","type":"t",`+c[2]+"}")
	}
	s.do(publish, `{"a":1},"type":"x"`, append(required, "Content-Type: application/json")...).refused(400, "invalid_publication")
	s.do(publish, `{}`, required[:3]...).refused(400, "invalid_publication", `"type"`)
	p := s.do(publish, "["+want[0]+`,{"specversion":"1.0"}]`, "Content-Type: application/cloudevents-batch+json").refused(400, "invalid_publication", `"id"`)
	equal(t, "record", p.Record, 2)
	equal(t, "stored", strings.Join(s.stored(everything), "\n"), strings.Join(want, "\n"))
}
