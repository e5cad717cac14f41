package httpapi

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/problem"
)

const watchPath = "/v1/watch"

func isWatch(r *http.Request) bool {
	return r.URL.Path == watchPath && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// Refuse answers a request with err, as the routes do.
func Refuse(w http.ResponseWriter, r *http.Request, err error) { refuse(w, r, documentOf(err)) }

// refuse tells an EventSource of a passing failure by an event, since it gives
// up for good on any status but 200.
func refuse(w http.ResponseWriter, r *http.Request, document client.Problem) {
	if !problem.Code(document.Code).Transient() || !isWatch(r) || !wantsEvents(r) {
		writeDocument(w, document)
		return
	}
	setStreamHeaders(w, typeEventStream)
	w.Header().Set("Retry-After", "1")
	_, _ = fmt.Fprintf(w, "%s%sdata: %s\n\n", retryField(document), idField(r), errorNotice(document)) // the client has gone
}

func setStreamHeaders(w http.ResponseWriter, contentType string) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Add("Vary", "Accept")
	header.Set("X-Accel-Buffering", "no") // or nginx holds the stream back
	setType(w, contentType)
}

// retryField says how long an EventSource waits after a failure. It varies, so
// that the pages which an election cuts off do not all come back at once.
func retryField(document client.Problem) string {
	milliseconds := 1000 + rand.N(1000)
	if document.Code == string(problem.TooLarge) {
		milliseconds *= 60 // it will read the same history, and fail in the same way
	}
	return fmt.Sprintf("retry: %d\n", milliseconds)
}

// idField repeats the id that an EventSource came with. By the letter of its
// standard, a new stream that has named none makes it forget its place.
func idField(r *http.Request) string {
	const maxCursorBytes = 256
	id := r.Header.Get("Last-Event-ID")
	if id == "" || len(id) > maxCursorBytes || strings.ContainsFunc(id, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return ""
	}
	return "id: " + id + "\n"
}

const failureKind = "error"

type failureNotice struct {
	Kind string `json:"kind"`
	client.Problem
}

// errorNotice is a problem as one line of a watch, without the line's end.
func errorNotice(document client.Problem) []byte {
	notice, _ := marshal(failureNotice{failureKind, document}) // text and whole numbers cannot fail
	return bytes.TrimSpace(notice)
}
