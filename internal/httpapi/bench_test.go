package httpapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

const quote = `{"class":"stock","symbol":"ABC","price":12.5,"volume":1000,"exchange":"TSX"}` + "\n"

// The ratio of the two results is the cost of a durable publication over HTTP.
func BenchmarkSixtyFourClientsPublishOneEach(b *testing.B) {
	empty := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(io.Discard, r.Body)) }))
	defer empty.Close()
	for _, target := range [][2]string{{"empty", empty.URL}, {"broker", start(b).URL + "/v1/publications"}} {
		b.Run(target[0], func(b *testing.B) {
			c := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
			defer c.CloseIdleConnections()
			b.ReportAllocs()
			b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					response := must(c.Post(target[1], "application/json", strings.NewReader(quote))) //nolint:bodyclose // closed below
					must(io.Copy(io.Discard, response.Body))
					must(0, response.Body.Close())
					equal(b, "status", response.StatusCode, http.StatusOK)
				}
			})
		})
	}
}

func BenchmarkPublishAndPullAThousand(b *testing.B) {
	s, ctx := start(b), b.Context()
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[price,>,5]"}))
	body := client.Body{ContentType: "application/x-ndjson", Data: []byte(strings.Repeat(quote, 1000))}
	b.ReportAllocs()
	var pulled client.Pulled
	for b.Loop() {
		must(s.PublishBody(ctx, body))
		pulled = must(s.Pull(ctx, "s", client.PullRequest{Max: 1000, Ack: pulled.Receipt}))
		equal(b, "pulled", len(pulled.Notifications), 1000)
	}
}

func BenchmarkCreateAHundredThousand(b *testing.B) {
	definitions := manyDefinitions("s", 100_000)
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		s := start(b)
		b.StartTimer()
		must(0, s.CreateAll(b.Context(), definitions))
	}
}
