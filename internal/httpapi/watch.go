package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	typeEventStream  = "text/event-stream"
	progressInterval = 250 * time.Millisecond
	// pieceBytes is about how much of a stream is encoded before it is written.
	pieceBytes = 64 << 10
)

func (a *api) watch(w http.ResponseWriter, r *http.Request) error {
	request, progress, err := readWatch(r)
	if err == nil {
		err = limit.Stay(r.Context())
	}
	if err != nil {
		return err
	}
	if queryOf(r).Has("sites") {
		return a.querySites(w, r, request, progress)
	}
	watch, err := a.broker.Watch(r.Context(), request)
	if err != nil {
		return err
	}
	defer watch.Close()
	s := &stream{api: a, w: w, watch: watch, events: wantsEvents(r), progress: progress}
	if request.Trace {
		s.annotate()
	}
	return s.serve(r, request.Filter, watch.Ended(), s.run)
}

// serve starts the reply, and lets run write the notifications.
func (s *stream) serve(r *http.Request, filter string, ended bool, run func(context.Context) error) error {
	setWarningsHeader(s.w.Header(), warningsOf(filter))
	if ended {
		// An EventSource reconnects after any end of a stream, until it gets a 204.
		s.w.Header().Set("Tidings-Ended", "true")
		if s.events {
			return noContent(s.w, nil)
		}
	}
	if s.open(r) != nil || r.Method == http.MethodHead {
		return nil
	}
	if err := run(r.Context()); err != nil {
		s.fail(s.explainError(r, err))
	}
	return nil
}

func readWatch(r *http.Request) (request broker.WatchRequest, progress bool, err error) {
	query := queryOf(r)
	if !query.Has("filter") {
		return request, false, invalid(`a watch needs the parameter "filter", such as [severity,>,2]`)
	}
	request.Filter, request.Latest = query.Get("filter"), query.Get("latest")
	if query.Has("latest") && request.Latest == "" {
		return request, false, invalid(`"latest" needs a name, such as device`)
	}
	// An EventSource repeats its first URL, so the header is the newer of the two.
	request.After = cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after"))
	zone, err := input.ParseZone(cmp.Or(query.Get("zone"), "UTC"))
	if err != nil {
		return request, false, invalid(`"zone": %w`, err)
	}
	if request.From, err = parseBoundIn(zone, "from", query.Get("from")); err != nil {
		return request, false, err
	}
	if request.Until, err = parseBoundIn(zone, "until", query.Get("until")); err != nil {
		return request, false, err
	}
	if request.Trace, err = readSwitch(query, "annotate"); err != nil {
		return request, false, err
	}
	if request.Trace && query.Has("sites") {
		return request, false, invalid(`"annotate" does not go with "sites"`)
	}
	progress, err = readSwitch(query, "progress")
	return request, progress, err
}

// parseBoundIn reads an instant that has no offset in a zone.
func parseBoundIn(zone *time.Location, name, text string) (subscription.Bound, error) {
	bound, err := parseBound(name, text)
	if bound.Kind == subscription.AtTime {
		local, _ := publication.Unquoted(strings.TrimSpace(text)).InstantIn(zone) // it has just been read as an instant
		bound.Value = subscription.Nanos(local)
	}
	return bound, err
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
	lastSent     time.Time
	// annotations and status are nil unless the client asked for them.
	annotations *annotate.Matches
	status      *statusReports
}

func (s *stream) open(r *http.Request) error {
	if s.events {
		setStreamHeaders(s.w, typeEventStream)
		return s.send([]byte(": watching\n" + idField(r) + "\n"))
	}
	setStreamHeaders(s.w, typeJSONLines)
	return s.send(nil)
}

// run returns the broker's error, and nil if the range ended or the client left.
func (s *stream) run(ctx context.Context) error {
	for s.reportProgress() == nil && s.reportStatus() == nil && s.sendHeartbeat() == nil {
		due := s.lastSent.Add(s.KeepAlive)
		if s.progress && s.nextProgress.Before(due) {
			due = s.nextProgress
		}
		if s.status != nil && s.status.due.Before(due) {
			due = s.status.due
		}
		if over, err := s.relayUntil(ctx, due); over {
			return err
		}
	}
	return nil
}

// relayUntil sends notifications until it is time to see to something else. One
// timer serves them all, however many there are.
func (s *stream) relayUntil(ctx context.Context, due time.Time) (over bool, err error) {
	limited, cancel := context.WithDeadline(ctx, due)
	defer cancel()
	for {
		batch, err := s.watch.Next(limited)
		switch {
		case errors.Is(err, io.EOF):
			return true, nil
		case err != nil && (!errors.Is(err, context.DeadlineExceeded) || limited.Err() == nil || ctx.Err() != nil):
			return true, err
		case err == nil && s.sendAll(ctx, batch) != nil:
			return true, nil
		case limited.Err() != nil && ctx.Err() == nil:
			return false, nil
		}
	}
}

// sendHeartbeat keeps proxies from closing a silent stream. In JSON Lines it is
// a space before the next line, which a reader that parses each line takes in
// its stride, as it might not an empty line.
func (s *stream) sendHeartbeat() error {
	switch {
	case time.Since(s.lastSent) < s.KeepAlive:
		return nil
	case s.events:
		return s.send([]byte(":\n\n"))
	default:
		return s.send([]byte(" "))
	}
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
	for n, cursor := range s.watch.Notifications(batch) {
		if n.Kind == notification.CaughtUp {
			s.progress = false
		}
		if s.status != nil && n.Kind != notification.Match && n.Kind != notification.Gap {
			buffer.Write(s.statusNotice(n))
		}
		if buffer.Len() >= pieceBytes {
			if err := sendPiece(); err != nil {
				return err
			}
		}
		buffer.Grow(n.Size() + 2*len(cursor))
		text := s.encoder.AppendWatched(s.begin(buffer.AvailableBuffer(), cursor), n, cursor)
		buffer.Write(s.end(s.annotations.AddTo(text, n)))
	}
	if buffer.Len() == 0 { // none was among the latest
		return nil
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
	var text []byte
	if s.events {
		text = append(text, retryField(document)...)
	}
	_ = s.send(s.end(append(s.begin(text, nil), errorNotice(document)...))) // the client has gone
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
	defer func() { s.lastSent = time.Now() }()
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
