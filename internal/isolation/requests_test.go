//go:build linux

package isolation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// Such a request is a few kilobytes in the journal, and every restart meets it again.
func TestRequestsOfMillionsOfPublicationsStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const half = 2_750_000
	b := serveUnderLimit(t)
	b.subscribe("rare", 1, "[n,>,0]")
	empty, want := bytes.Repeat([]byte("{}\n"), half), ""
	for i := range sized(2, 6) {
		published := b.publish(bytes.Join([][]byte{empty, []byte(`{"n":1}`), empty}, []byte("\n")))
		want += fmt.Sprintf("match %d: %d\n", i+1, published.First+half)
	}
	b.Crash()
	if got := outline(b.drain("rare")); got != want {
		t.Errorf("it gets\n%sand not\n%s", got, want)
	}
}

// atOnce sends requests together, and returns how many of them got each status.
func (b *broker) atOnce(count int, method, body string, path func(i int) string) map[int]int {
	var (
		sending  sync.WaitGroup
		statuses = make([]int, count)
	)
	for i := range statuses {
		request, err := http.NewRequestWithContext(b.patiently(), method, b.URL+path(i), strings.NewReader(body))
		check(b.t, path(i), err)
		if strings.HasPrefix(body, "<") {
			request.Header.Set("Content-Type", "text/xml")
		}
		sending.Go(func() {
			if reply, err := http.DefaultClient.Do(request); err == nil {
				defer reply.Body.Close()
				if _, err = io.Copy(io.Discard, reply.Body); err == nil {
					statuses[i] = reply.StatusCode
				}
			}
		})
	}
	sending.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	return counts
}

func TestManyReadersOfOneBacklogStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const readers, requests, perRequest = 60, 4, 4000
	b := serveUnderLimit(t)
	dense, rare := b.subscribe("dense", readers, "[class,eq,order]"), b.subscribe("rare", readers, "[id,eq,5]")
	body := orders(0, perRequest, 4000)
	for range requests {
		b.publish(body)
	}
	for what, path := range map[string]func(int) string{
		"all":   func(i int) string { return "/v1/inboxes/" + dense[i] + "/pull" },
		"a few": func(i int) string { return "/v1/inboxes/" + rare[i] + "/pull" },
	} {
		if got := b.atOnce(readers, http.MethodPost, `{"max":10000,"lease":"1h"}`, path); got[http.StatusOK] != readers {
			t.Fatalf("pulls of %s get %v", what, got)
		}
	}
	query := func(i int) string { return fmt.Sprintf("/v1/watch?from=earliest&until=now&filter=[id,eq,%d]", i) }
	if got := b.atOnce(readers, http.MethodGet, "", query); got[http.StatusOK] != readers {
		t.Fatalf("queries get %v", got)
	}
	b.publish(numbered(1))
}

func TestRequestsThatGrowInMemoryStayUnderTheLimit(t *testing.T) {
	skipIfShort(t)
	const requests = 24
	b := serveUnderLimit(t)
	message := "<w:NotificationMessage><w:Message><r>" + strings.Repeat("<a/>", 4900) + "</r></w:Message></w:NotificationMessage>"
	for path, body := range map[string]string{
		"/wsn": `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:w="http://docs.oasis-open.org/wsn/b-2"><s:Body><w:Notify>` +
			strings.Repeat(message, 100) + "</w:Notify></s:Body></s:Envelope>",
		"/v1/explain": `{"filter":"[a,>,1][text(a),eq,y]","publication":{"a":[` + strings.Repeat("0,", 500_000) + "0]}}",
	} {
		got := b.atOnce(requests, http.MethodPost, body, func(int) string { return path })
		if served := got[http.StatusOK] + got[http.StatusAccepted]; served == 0 || served+got[http.StatusTooManyRequests] != requests {
			t.Fatalf("%s gets %v", path, got)
		}
	}
}

func TestLargePublicationsForManyWebhooksStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const endpoints, publications = 1500, 1000
	var delivered atomic.Int64
	answering, answer := context.WithCancel(t.Context())
	defer answer()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			<-answering.Done()
			delivered.Add(1)
		}
	}))
	t.Cleanup(receiver.Close)
	b, all := serveUnderLimit(t), make([]client.Definition, endpoints)
	for i := range all {
		// Hundreds share one publication, and the others have one each.
		filter := fmt.Sprintf("[id,eq,%d]", min(i, publications-1))
		all[i] = client.Definition{Filter: filter, Consumer: client.Consumer{URL: fmt.Sprint(receiver.URL, "/", i)}}
	}
	check(t, "subscribing", b.once.CreateAll(b.patiently(), all))
	text := strings.Repeat("x", 500_000)
	for id := range publications {
		b.publish(fmt.Appendf(nil, `{"id":%d,"text":"%s"}`, id, text))
	}
	answer()
	testkit.Eventually(t, "every delivery", func() bool { return delivered.Load() == endpoints || t.Failed() })
}
