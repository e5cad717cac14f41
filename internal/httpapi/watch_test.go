package httpapi_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/httpapi"
)

const (
	watch  = "GET /v1/watch?filter=[a,>,0]"
	events = "Accept: text/event-stream"
)

func TestAWatchOutlivesItsConnections(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`{"a":1}`)
	w := must(s.Watch(t.Context(), client.WatchRequest{Filter: "[a,>,0]", From: "earliest", Until: "@6"}))
	var got []string
	for n, err := range w.All() {
		if must(n, err).Kind == client.Match {
			got = append(got, string(n.Publications[0].Data))
			equal(t, "seq", n.Seq, uint64(len(got)))
			s.CloseClientConnections()
			must(s.Publish(t.Context(), json.RawMessage(`{"a":`+string(rune('1'+len(got)))+`}`)))
		}
	}
	equal(t, "matches", strings.Join(got, ""), `{"a":1}{"a":2}{"a":3}{"a":4}{"a":5}{"a":6}`)
}

// readEvents returns the ids and the data of server-sent events.
func readEvents(t *testing.T, stream string) (ids []string, data []client.Notification) {
	for line := range strings.Lines(stream) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ": "); name {
		case "id":
			ids = append(ids, value)
		case "data":
			var n client.Notification
			must(0, json.Unmarshal([]byte(value), &n))
			data = append(data, n)
		case "event":
			t.Errorf("onmessage would miss %s", line)
		}
	}
	return ids, data
}

func TestEventStreamsResumeAndEnd(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`[{"a":1},{"a":2}]`)
	const past = watch + "&from=earliest&until=now"
	whole := s.do(past, "", events).want(200)
	equal(t, "type", whole.header.Get("Content-Type"), "text/event-stream")
	ids, data := readEvents(t, whole.body)
	equal(t, "id", ids[0], data[0].Cursor)
	equal(t, "last kind", data[len(data)-1].Kind, client.End)

	s.publish(`{"a":3}`)
	_, rest := readEvents(t, s.do(past, "", events, "Last-Event-ID: "+ids[0]).want(200).body)
	equal(t, "events after the first", len(rest), len(data)-1)
	equal(t, "seq", rest[0].Seq, 2)

	end := ids[len(ids)-1]
	s.do(past, "", events, "Last-Event-ID: "+end).want(204)
	equal(t, "lines after the end", s.do(past+"&after="+url.QueryEscape(end), "").want(200).body, "")
	if _, err := must(s.Watch(t.Context(), client.WatchRequest{Filter: "[a,>,0]", After: end})).Next(); !errors.Is(err, io.EOF) {
		t.Errorf("after the end, the client got %v", err)
	}
	s.do(watch+"&after=nonsense", "").refused(400, "invalid_request")
}

func TestASilentEventStreamGetsComments(t *testing.T) {
	t.Parallel()
	s := startWith(t, httpapi.Options{KeepAlive: 5 * time.Millisecond})
	response := s.open(watch, "", events)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for comments := 0; comments < 3; {
		if must(lines.ReadString('\n')) == ":\n" {
			comments++
		}
	}
	s.publish(`{"a":1}`)
	for line := ""; !strings.Contains(line, `"data":{"a":1}`); {
		line = must(lines.ReadString('\n'))
	}
}

func TestProgressComesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`[{"b":1},{"b":2}]`)
	const past = watch + ";&from=earliest&until=now"
	s.do(past+"&progress=true", "").want(200, `{"kind":"progress","done":`, `"total":2}`)
	if body := s.do(past, "").want(200).body; strings.Contains(body, "progress") {
		t.Errorf("got %s", body)
	}
}

func TestDrainingSaysWhyAStreamStops(t *testing.T) {
	t.Parallel()
	s := start(t)
	response := s.open(watch, "")
	defer response.Body.Close()
	s.broker.Drain()
	reply{t: t, body: string(must(io.ReadAll(response.Body)))}.want(0, `"kind":"error"`, `"code":"unavailable"`)

	refusal := s.do(watch, "")
	refusal.refused(503, "unavailable")
	equal(t, "Retry-After", refusal.header.Get("Retry-After"), "1")
}
