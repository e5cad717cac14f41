package server_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit/process"
)

// An outcome is a reply's status, or 0 for none, and how long it took to come.
type outcome struct {
	status int
	took   time.Duration
}

// send writes a request on a connection of its own, and reads the reply meanwhile.
func send(t *testing.T, b *process.Broker, request, headers string, body ...string) outcome {
	conn := must(net.Dial("tcp", strings.TrimPrefix(b.URL, "http://")))
	defer conn.Close()
	if !strings.Contains(headers, "chunked") {
		length := 0
		for _, part := range body {
			length += len(part)
		}
		headers += fmt.Sprintf("Content-Length: %d\r\n", length)
	}
	began := time.Now()
	go func() {
		out := bufio.NewWriterSize(struct{ io.Writer }{conn}, 64<<10)
		for _, part := range append([]string{request, " HTTP/1.1\r\nHost: localhost\r\n", headers, "\r\n"}, body...) {
			_, _ = out.WriteString(part) // the reply may come first
		}
		_ = out.Flush()
	}()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return outcome{0, time.Since(began)}
	}
	defer reply.Body.Close()
	if overload := reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode == http.StatusServiceUnavailable; overload && reply.Header.Get("Retry-After") == "" {
		t.Errorf("a %d has no Retry-After", reply.StatusCode)
	}
	return outcome{reply.StatusCode, time.Since(began)}
}

// flood is a rush of which some must be refused.
func flood(t *testing.T, name string, count, refusal, other int, request func() outcome) {
	if rush(t, name, count, refusal, other, request) == 0 {
		t.Errorf("%s: none was refused", name)
	}
}

// fillInFlight begins bodies that take up all the room, and never sends them.
func fillInFlight(t *testing.T, b *process.Broker, room, each int64) (release func()) {
	var conns []net.Conn
	for range room / each {
		conn := must(net.Dial("tcp", strings.TrimPrefix(b.URL, "http://")))
		conns = append(conns, conn)
		must(fmt.Fprintf(conn, "POST /v1/publications HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", each))
		// The broker asks for a body once it has made room for it.
		if line := must(bufio.NewReader(conn).ReadString('\n')); !strings.Contains(line, "100 Continue") {
			t.Fatalf("a body that fits got %s", line)
		}
	}
	return func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
}

// rush makes many requests at once. Each must be refused, or get the other status.
func rush(t *testing.T, name string, count, refusal, other int, request func() outcome) (refused int) {
	outcomes := make([]outcome, count)
	var requests sync.WaitGroup
	for i := range outcomes {
		requests.Go(func() { outcomes[i] = request() })
	}
	requests.Wait()
	var slowest time.Duration
	for _, o := range outcomes {
		if o.status == refusal {
			refused, slowest = refused+1, max(slowest, o.took)
		} else if o.status != other {
			t.Errorf("%s: status %d", name, o.status)
		}
	}
	t.Logf("%-32s %d for %d of %d, the slowest in %s", name, refusal, refused, count, slowest.Round(time.Millisecond))
	return refused
}

func compressed(text string, times int) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return strings.Repeat(packed.String(), times)
}

// With -v this logs how long each refusal took, and the broker's peak memory.
func TestTenTimesEachLimitIsRefused(t *testing.T) {
	const connections = 200
	b := process.Serve(t, "", "--max-connections", strconv.Itoa(connections))
	limits := must(b.Capabilities(t.Context())).Limits
	tenfold := func(limit string) int { return 10 * int(limits[limit]) }
	times := func(limit, text string) string { return strings.Repeat(text, tenfold(limit)) }

	const publish, create, pull = "POST /v1/publications", "POST /v1/subscriptions", "POST /v1/inboxes/x/pull"
	mebibyte := strings.Repeat(`{"a":"`+strings.Repeat("x", 1015)+"\"}\n", 1024)
	repeated := func(limit, part string) []string { return slices.Repeat([]string{part}, tenfold(limit)/len(mebibyte)) }
	filter := func(text string) []string { return []string{fmt.Sprintf(`{"filter":%q}`, text)} }
	field := func(format, limit string) []string { return []string{fmt.Sprintf(format, tenfold(limit))} }
	bomb := compressed(mebibyte, tenfold("request_bytes")/len(mebibyte))
	table := strings.Repeat("h", 16<<10) + ",b\n" + strings.Repeat("1,2\n", tenfold("request_bytes")>>14)

	for _, c := range []struct {
		name             string
		status           int
		request, headers string
		body             []string
	}{
		{"request_bytes", 413, publish, "", repeated("request_bytes", mebibyte)},
		{"request_bytes, chunked", 413, publish, "Transfer-Encoding: chunked\r\n", repeated("request_bytes", "100000\r\n"+mebibyte+"\r\n")},
		{"request_bytes, gzip", 413, publish, "Content-Encoding: gzip\r\n", []string{bomb}},
		{"request_bytes, from CSV", 413, publish, "Content-Type: text/csv\r\n", []string{table}},
		{"publication_bytes", 413, publish, "", []string{`{"a":"`, times("publication_bytes", "x"), `"}`}},
		{"publication_depth", 400, publish, "", []string{times("publication_depth", `{"a":`), "1", times("publication_depth", "}")}},
		{"idempotency_key_bytes", 400, publish, "Idempotency-Key: " + times("idempotency_key_bytes", "k") + "\r\n", []string{`{"a":1}`}},
		{"header_bytes", 431, publish, "Padding: " + times("header_bytes", "x") + "\r\n", nil},
		{"filter_bytes", 400, create, "", filter("[a,eq," + times("filter_bytes", "x") + "]")},
		{"filter_brace_depth", 400, create, "", filter(times("filter_brace_depth", "{") + "[a,=,1]" + times("filter_brace_depth", "}"))},
		{"filter_predicates", 400, create, "", filter(times("filter_predicates", "[a,=,1]"))},
		{"filter_list_items", 400, create, "", filter("[a,in,(" + times("filter_list_items", "1,") + "1)]")},
		{"filter_alternatives", 400, create, "", filter(times("filter_alternatives", "{[a,=,$X]}||") + "{[a,=,$X]}")},
		{"filter_count", 400, create, "", field(`{"filter":"{[a,=,1]} * %d within 1h"}`, "filter_count")},
		{"name_bytes", 400, create, "", []string{`{"filter":"[a,=,1]","name":"`, times("name_bytes", "n"), `"}`}},
		{"webhook_batch", 400, create, "", field(`{"filter":"[a,=,1]","consumer":{"url":"`+b.URL+`","batch":%d}}`, "webhook_batch")},
		{"request_list_items", 413, "POST /v1/subscriptions/x/redrive", "", []string{`{"seqs":[`, times("request_list_items", "1,"), "1]}"}},
		{"pull_notifications", 400, pull, "", field(`{"max":%d}`, "pull_notifications")},
		{"wait_seconds", 400, pull, "", field(`{"wait":"%ds"}`, "wait_seconds")},
		{"lease_seconds", 400, pull, "", field(`{"lease":"%ds"}`, "lease_seconds")},
	} {
		flood(t, c.name, 1, c.status, c.status, func() outcome { return send(t, b, c.request, c.headers, c.body...) })
	}

	largest := slices.Repeat([]string{mebibyte}, int(limits["request_bytes"])/len(mebibyte))
	crowd := tenfold("in_flight_bytes") / int(limits["request_bytes"])
	crowds := []struct {
		name, headers string
		body          []string
		served        int
	}{
		{"in_flight_bytes", "", largest, 200},
		{"in_flight_bytes, gzip", "Content-Encoding: gzip\r\n", []string{bomb}, 413},
		{"in_flight_bytes, from CSV", "Content-Type: text/csv\r\n", []string{table}, 413},
	}
	for _, c := range crowds {
		// How many overlap, and so are refused, is up to the scheduler.
		rush(t, c.name, crowd, 429, c.served, func() outcome { return send(t, b, publish, c.headers, c.body...) })
	}
	release := fillInFlight(t, b, limits["in_flight_bytes"], limits["request_bytes"])
	for _, c := range crowds {
		flood(t, c.name+", full", 1, 429, 429, func() outcome { return send(t, b, publish, c.headers, c.body...) })
	}
	release()
	flood(t, "connections", tenfold("connections"), 503, 200, func() outcome {
		o := send(t, b, pull, "", `{"wait":"2s"}`)
		if o.status == 0 {
			o.status = http.StatusServiceUnavailable // far past the limit, a connection is just closed
		}
		return o
	})
	b.Run("", "pub", "[still, serving]")

	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pidOf(b))))
	peak := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) << 10
	build, _ := debug.ReadBuildInfo()
	raced := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if t.Logf("peak resident memory: %d MB", peak/1e6); peak > 1e9 && !raced {
		t.Error("that is over 1 GB")
	}
}
