package httpapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/httpapi"
)

// A pipedReply is written only as fast as it is read.
type pipedReply struct {
	http.ResponseWriter
	body io.Writer
}

func (r pipedReply) Write(p []byte) (int, error) { return r.body.Write(p) }

func TestAThirdScrapeOfAllSpacesWaitsForOneOfTwoToEnd(t *testing.T) {
	// An exporter that lacks the space default reports on all that it has.
	handler := startWith(t, httpapi.Options{Exporter: httpapi.NewExporter()}).Config.Handler
	scrape := func(ctx context.Context, body io.Writer) (status int) {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(pipedReply{recorder, body}, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
		return recorder.Code
	}
	var (
		running sync.WaitGroup
		readers [2]*io.PipeReader
	)
	defer running.Wait()
	for i := range readers {
		r, w := io.Pipe()
		defer r.Close()
		running.Go(func() {
			defer w.Close()
			scrape(t.Context(), w)
		})
		readers[i] = r
		must(r.Read(make([]byte, 1))) // it has begun, and is stuck
	}
	impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if status := scrape(impatient, io.Discard); status != http.StatusServiceUnavailable {
		t.Fatalf("the third gets %d", status)
	}
	must(io.ReadAll(readers[0]))
	if status := scrape(t.Context(), io.Discard); status != http.StatusOK {
		t.Fatalf("once one has ended, the next gets %d", status)
	}
}
