package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// A WatchRequest says what to watch. From and Until are as in a Definition.
type WatchRequest struct {
	Filter, From, Until string
	// After is the Cursor of a notification to resume after. It carries the range.
	After string
	// Progress asks for Progress notices while history is read.
	Progress bool
	// Latest is a name or a variable. History then gives only the last match for
	// each of its values, and From is earliest by default. Repeat it with After.
	Latest string
	// Sites, set to AllSites, makes it a query that also asks every linked site for its own
	// publications. It needs a plain filter, and runs from earliest until now by default.
	// What is not in this space's journal has the position 0, and an Origin.
	Sites string
}

// AllSites is the value of WatchRequest.Sites.
const AllSites = "all"

// A Watch streams notifications and stores nothing on the broker. If its
// connection breaks it resumes, on any server, exactly where it was. Only
// Close may be called concurrently with its other methods.
type Watch struct {
	client  *Client
	ctx     context.Context
	cancel  context.CancelFunc
	request WatchRequest
	lines   *bufio.Reader
	body    io.Closer
	decoder decoder
	// cutSince is when streams began to break with nothing in them.
	cutSince time.Time
	err      error
}

// Watch starts a watch, which sees all that is published after Watch returns,
// until ctx ends or the watch is closed.
func (c *Client) Watch(ctx context.Context, r WatchRequest) (*Watch, error) {
	w := &Watch{client: c, request: r, lines: bufio.NewReaderSize(nil, 64<<10)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	if err := w.connect(); err != nil {
		w.cancel()
		return nil, err
	}
	return w, nil
}

func (w *Watch) connect() error {
	query := url.Values{"filter": {w.request.Filter}}
	for name, value := range map[string]string{
		"from": w.request.From, "until": w.request.Until, "after": w.request.After, "latest": w.request.Latest, "sites": w.request.Sites,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if w.request.Progress {
		query.Set("progress", "true")
	}
	r := request{method: http.MethodGet, path: "/v1/watch?" + query.Encode(), header: http.Header{"Accept": {"application/x-ndjson"}}, retry: always}
	return w.client.do(w.ctx, r, func(reply *http.Response) error {
		if w.body == nil { // a resumed watch has been warned already
			w.client.warn(warningsIn(reply.Header))
		}
		w.body = reply.Body
		w.lines.Reset(reply.Body)
		if reply.Header.Get("Tidings-Ended") != "" {
			w.stop(io.EOF)
		}
		return nil
	})
}

// Next waits for the next notification. It returns io.EOF after the End
// notice, and never for any other reason.
func (w *Watch) Next() (n Notification, err error) {
	for w.err == nil {
		line, err := w.lines.ReadBytes('\n')
		if err == nil {
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			if err = w.decodeLine(line, &n); err == nil {
				return n, nil
			}
		}
		w.resume(err)
	}
	return Notification{}, w.err
}

func (w *Watch) decodeLine(line []byte, n *Notification) error {
	if err := w.decoder.one(line, n); err != nil {
		return fmt.Errorf("%w: %w", errNotTidings, err)
	}
	switch n.Kind {
	case "error":
		p := new(Problem)
		if err := json.Unmarshal(line, p); err != nil {
			return fmt.Errorf("%w: %w", errNotTidings, err)
		}
		return p
	case End:
		w.stop(io.EOF)
	}
	if n.Cursor != "" {
		w.request.After, w.cutSince = n.Cursor, time.Time{}
	}
	return nil
}

// resume reconnects after a stream ended for this cause, or stops the watch.
func (w *Watch) resume(cause error) {
	_ = w.body.Close()
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	again := !w.cutSince.IsZero()
	if !again {
		w.cutSince = time.Now()
	}
	switch {
	case w.ctx.Err() != nil:
		w.stop(w.ctx.Err())
	case !always.allows(cause):
		w.stop(cause)
	case time.Since(w.cutSince) >= w.client.retryFor:
		w.stop(fmt.Errorf("the watch was cut off: %w", cause))
	case again && sleep(w.ctx, min(firstBackoff+time.Since(w.cutSince), lastBackoff)) != nil:
		w.stop(w.ctx.Err())
	default:
		if err := w.connect(); errors.Is(err, io.EOF) {
			w.stop(fmt.Errorf("the watch was cut off: %w", io.ErrUnexpectedEOF))
		} else if err != nil {
			w.stop(fmt.Errorf("the watch was cut off: %w", err))
		}
	}
}

func (w *Watch) stop(err error) {
	w.err = err
	_ = w.body.Close()
	w.cancel()
}

// All yields the notifications up to and including the End notice, or ends
// with an error. It closes the watch.
func (w *Watch) All() iter.Seq2[Notification, error] {
	return func(yield func(Notification, error) bool) {
		defer w.Close()
		for {
			n, err := w.Next()
			if errors.Is(err, io.EOF) || !yield(n, err) || err != nil {
				return
			}
		}
	}
}

// Buffered reports whether Next can return without waiting, so that a caller
// knows when to flush its own output.
func (w *Watch) Buffered() bool {
	held, _ := w.lines.Peek(w.lines.Buffered())
	return bytes.IndexByte(held, '\n') >= 0
}

// Close ends the watch.
func (w *Watch) Close() { w.cancel() }
