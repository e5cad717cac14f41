package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/notification"
)

const (
	typeEventStream  = "text/event-stream"
	progressInterval = 250 * time.Millisecond
	// pieceBytes is about how much of a stream is encoded before it is written.
	pieceBytes = 64 << 10
)

func (a *api) watch(w http.ResponseWriter, r *http.Request) error {
	request, progress, err := readWatch(r)
	if err != nil {
		return err
	}
	watch, err := a.broker.Watch(r.Context(), request)
	if err != nil {
		return err
	}
	defer watch.Close()
	setWarningsHeader(w.Header(), warningsOf(request.Filter))
	s := &stream{api: a, w: w, watch: watch, events: wantsEvents(r), progress: progress}
	if watch.Ended() {
		// An EventSource reconnects after any end of a stream, until it gets a 204.
		w.Header().Set("Tidings-Ended", "true")
		if s.events {
			return noContent(w, nil)
		}
	}
	if s.open() != nil || r.Method == http.MethodHead {
		return nil
	}
	if err := s.run(r.Context()); err != nil {
		s.fail(a.explainError(r, err))
	}
	return nil
}

func readWatch(r *http.Request) (request broker.WatchRequest, progress bool, err error) {
	query := queryOf(r)
	if !query.Has("filter") {
		return request, false, invalid(`a watch needs the parameter "filter", such as [severity,>,2]`)
	}
	request.Filter = query.Get("filter")
	// An EventSource repeats its first URL, so the header is the newer of the two.
	request.After = cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after"))
	if request.From, err = parseBound("from", query.Get("from")); err != nil {
		return request, false, err
	}
	if request.Until, err = parseBound("until", query.Get("until")); err != nil {
		return request, false, err
	}
	if progress, err = strconv.ParseBool(cmp.Or(query.Get("progress"), "false")); err != nil {
		return request, false, invalid(`"progress" must be true or false`)
	}
	return request, progress, nil
}

func wantsEvents(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), typeEventStream)
}

// A stream writes a watch as JSON Lines or as server-sent events.
type stream struct {
	*api
	w       http.ResponseWriter
	watch   *broker.Watch
	events  bool
	encoder notification.Encoder
	// progress holds while history is read for a client that asked to hear of it.
	progress     bool
	nextProgress time.Time
}

func (s *stream) open() error {
	header := s.w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Vary", "Accept")
	header.Set("X-Accel-Buffering", "no") // or nginx holds the stream back
	if s.events {
		setType(s.w, typeEventStream)
		return s.send([]byte(": watching\n\n"))
	}
	setType(s.w, typeJSONLines)
	return s.send(nil)
}

// run returns the broker's error, and nil if the range ended or the client left.
func (s *stream) run(ctx context.Context) error {
	for {
		if s.reportProgress() != nil {
			return nil
		}
		batch, idle, err := s.next(ctx)
		switch {
		case idle:
			if s.events && !s.progress && s.send([]byte(":\n\n")) != nil {
				return nil
			}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case s.sendAll(ctx, batch) != nil:
			return nil
		}
	}
}

// next waits for notifications, until it is time to write something else.
func (s *stream) next(ctx context.Context) (batch *broker.WatchBatch, idle bool, err error) {
	limited := ctx
	if s.progress || s.events {
		patience := s.KeepAlive
		if s.progress {
			patience = progressInterval
		}
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	batch, err = s.watch.Next(limited)
	return batch, err != nil && limited.Err() != nil && ctx.Err() == nil, err
}

func (s *stream) sendAll(ctx context.Context, batch *broker.WatchBatch) error {
	limit.Replying(ctx, batch.Bytes)
	buffer := newBuffer()
	defer recycle(buffer)
	sendPiece := func() error {
		defer buffer.Reset()
		return limit.Gather(ctx, func() error { return s.send(buffer.Bytes()) })
	}
	buffer.Grow(min(batch.Bytes, pieceBytes))
	for n, cursor := range batch.All() {
		if n.Kind == notification.CaughtUp {
			s.progress = false
		}
		if buffer.Len() >= pieceBytes {
			if err := sendPiece(); err != nil {
				return err
			}
		}
		buffer.Grow(n.Size() + 2*len(cursor))
		buffer.Write(s.end(s.encoder.AppendWatched(s.begin(buffer.AvailableBuffer(), cursor), n, cursor)))
	}
	return sendPiece()
}

func (s *stream) reportProgress() error {
	if !s.progress || time.Now().Before(s.nextProgress) {
		return nil
	}
	s.nextProgress = time.Now().Add(progressInterval)
	done, total := s.watch.Progress()
	if total == 0 {
		return nil
	}
	return s.send(s.end(fmt.Appendf(s.begin(nil, nil), `{"kind":"progress","done":%d,"total":%d}`, done, total)))
}

// fail says why a stream stops short, since its status has long been sent.
func (s *stream) fail(document client.Problem) {
	notice, _ := marshal(struct { // text and whole numbers cannot fail
		Kind string `json:"kind"`
		client.Problem
	}{"error", document})
	_ = s.send(s.end(append(s.begin(nil, nil), bytes.TrimSpace(notice)...))) // the client has gone
}

// begin and end frame one line of JSON. Events have no type, so that they all
// reach EventSource.onmessage.
func (s *stream) begin(text, cursor []byte) []byte {
	if !s.events {
		return text
	}
	if len(cursor) > 0 {
		text = append(append(append(text, "id: "...), cursor...), '\n')
	}
	return append(text, "data: "...)
}

func (s *stream) end(text []byte) []byte {
	if s.events {
		text = append(text, '\n')
	}
	return append(text, '\n')
}

func (s *stream) send(text []byte) error {
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
