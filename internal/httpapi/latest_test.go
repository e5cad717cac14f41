package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/testkit"
)

// history returns the matches of a watch up to the notice that ends its history, and that notice.
func (s *server) history(r client.WatchRequest) (matches []client.Notification, end client.Notification) {
	for n, err := range must(s.Watch(s.t.Context(), r)).All() {
		if end = must(n, err); n.Kind != client.Match {
			break
		}
		matches = append(matches, n)
	}
	return matches, end
}

func positionsOf(matches []client.Notification) string {
	var all [][]uint64
	for _, match := range matches {
		var positions []uint64
		for _, p := range match.Publications {
			positions = append(positions, p.Position)
		}
		all = append(all, positions)
	}
	return fmt.Sprint(all)
}

func TestLatestGoesByValue(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.publish(`{"d":1,"u":{"id":"A"}} {"d":"1","u":{"id":"a"}} {"d":1.0,"u":{"id":"b"}} {"u":{"id":"b"}} {"d":[1,2]} {"d":null} {"x":1}`)
	const all = "{[d,isPresent]} || {[d,isAbsent]}"
	for _, c := range []struct {
		request client.WatchRequest
		want    string
	}{
		{client.WatchRequest{Filter: all, Latest: "d"}, "[[2] [3] [5] [6] [7]]"},
		{client.WatchRequest{Filter: "[u.id,isPresent]", Latest: "u.id"}, "[[1] [2] [4]]"},
		{client.WatchRequest{Filter: "[u.id,isPresent]", Latest: "lower(u.id)"}, "[[2] [4]]"},
		{client.WatchRequest{Filter: all, Latest: "u.id", From: "@2", Until: "@3"}, "[[2] [3]]"},
		{client.WatchRequest{Filter: all, Latest: "d", From: "now"}, "[]"},
		{client.WatchRequest{Filter: "{[u.id,eq,$U]} -> {[x,=,1]} within 1h", Latest: "$U"}, "[[1 7] [2 7] [4 7]]"},
		{client.WatchRequest{Filter: "{[u.id,eq,$U]} -> {[x,=,1]} within 1h", Latest: "x"}, "[[4 7]]"},
	} {
		matches, _ := s.history(c.request)
		equal(t, fmt.Sprint(c.request), positionsOf(matches), c.want)
	}
	for _, name := range []string{"", "$U", "a,b", "a,=,1][b", strings.Repeat("a", 2000)} {
		s.do(watch+"&latest="+name, "").refused(400, "invalid_request", "latest")
	}
}

func TestLatestResumesFromAnyCursor(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"[d,>,0]", "{[d,=,$D]} -> {[go,=,1]} within 1h"} {
		s := start(t)
		s.publish(`{"d":1} {"d":2} {"d":1} {"d":3} {"d":2} {"go":1}`)
		request := client.WatchRequest{Filter: filter, Latest: "d"}
		if filter[0] == '{' {
			request.Latest = "D"
		}
		matches, caughtUp := s.history(request)
		equal(t, "matches", len(matches), 3)
		for i, match := range matches {
			request.After = match.Cursor
			rest, _ := s.history(request)
			equal(t, "the rest", positionsOf(rest), positionsOf(matches[i+1:]))
		}
		s.do(watch+"&after="+matches[0].Cursor, "").refused(400, "invalid_request", `"latest"`)

		// Once it has caught up, it passes over nothing.
		s.publish(`{"d":1} {"d":1} {"go":1}`)
		request.After = caughtUp.Cursor
		resumed, _ := s.history(request)
		every, _ := s.history(client.WatchRequest{Filter: filter, From: "earliest"})
		equal(t, "after caught-up", positionsOf(resumed), positionsOf(every[5:]))
	}
}

func TestLatestGoesLiveWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	const total, first = 6000, 5000
	s, random := start(t), testkit.Rand(t)
	devices, lines := make([]int, total), make([]json.RawMessage, total)
	for i := range devices {
		devices[i] = random.IntN(1500)
		lines[i] = fmt.Appendf(nil, `{"d":%d}`, devices[i])
	}
	must(s.Publish(t.Context(), lines[:first]...))
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() {
		for some := range slices.Chunk(lines[first:], 20) {
			must(s.Publish(t.Context(), some...))
		}
	})
	var got, want []uint64
	caughtUpAt := uint64(total)
	for n, err := range must(s.Watch(t.Context(), client.WatchRequest{Filter: "[d,>=,0]", Latest: "d", Until: fmt.Sprint("@", total)})).All() {
		if must(n, err).Kind == client.Match {
			got = append(got, n.Position)
		} else if n.Kind == client.CaughtUp {
			caughtUpAt = n.Position
		}
	}
	for i := range uint64(total) {
		if i >= caughtUpAt || !slices.Contains(devices[i+1:caughtUpAt], devices[i]) {
			want = append(want, i+1)
		}
	}
	equal(t, "positions", fmt.Sprint(got), fmt.Sprint(want))
	testkit.Eventually(t, "both passes to be closed", func() bool { return s.broker.Stats().Watches == 0 })
}

func TestAHeartbeatAddsNoLineToJSONLines(t *testing.T) {
	t.Parallel()
	s := startWith(t, httpapi.Options{KeepAlive: 5 * time.Millisecond})
	response := s.open(watch, "")
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	must(lines.ReadString('\n'))
	equal(t, "heartbeats", string(must(lines.Peek(3))), "   ")
	s.publish(`{"a":1}`)
	var n client.Notification
	must(0, json.Unmarshal(must(lines.ReadBytes('\n')), &n))
	equal(t, "position", n.Position, 1)
}

func TestAnEventSourceGetsPassingFailuresAsEvents(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do("GET /v1/watch?filter=[", "", events).refused(400, "invalid_filter")
	_, caughtUp := s.history(client.WatchRequest{Filter: "[a,>,0]"})
	s.broker.Drain()
	refusal := s.do(watch, "", events, "Last-Event-ID: "+caughtUp.Cursor)
	refusal.want(200, "retry: ", "\nid: "+caughtUp.Cursor+"\n", `data: {"kind":"error"`, `"code":"unavailable"`)
	equal(t, "type", refusal.header.Get("Content-Type"), "text/event-stream")
	s.do("GET /readyz", "", events).refused(503, "unavailable")
}
