// Package relay passes HTTP requests on to a member that holds their space, and
// streams the replies back. It judges nothing: the holder authenticates.
//
// It speaks HTTP/1.1 itself, because net/http's Transport repeats some requests
// when a reused connection breaks, and costs two goroutines for each one.
package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// holderPatience rides out a space that is just being opened or moved.
	holderPatience, holderPause = 3 * time.Second, 100 * time.Millisecond
	// drainTime lets a write finish when the member stops, and no watch or pull hold it up for long.
	drainTime = time.Second
	// A body of up to smallBodyBytes is read first, and is written with its header.
	smallBodyBytes = 16 << 10
	// Any stream has room for a body of unreadBodyBytes, even if the holder replies before it reads that.
	unreadBodyBytes = 4 << 10
)

// A Stream leads to a member that holds a space.
type Stream interface {
	net.Conn
	// Ready reports whether an idle stream is fit for another request.
	Ready() bool
}

// Options are all needed.
type Options struct {
	// Dial connects to any holder of a space.
	Dial func(ctx context.Context, space string) (Stream, error)
	// WorthWaiting is asked, once for a request, when no holder answers.
	WorthWaiting func(ctx context.Context, space string) bool
	// StreamBytes is the most that a stream holds of an unread reply.
	StreamBytes int
	// Entrance describes this member to the holders.
	Entrance Entrance
}

// A Relay is safe for concurrent use.
type Relay struct {
	options  Options
	idle     pool
	stopping context.Context
	stop     context.CancelFunc
}

// New returns a relay with no connections yet.
func New(o Options) *Relay {
	p := &Relay{options: o}
	p.stopping, p.stop = context.WithCancel(context.Background())
	return p
}

// Drain ends, after a moment, all that is being passed on, and all that comes later.
func (p *Relay) Drain() {
	p.idle.close()
	time.AfterFunc(drainTime, p.stop)
}

// ErrNoHolder says that no member took a request, which therefore had no effect.
var ErrNoHolder = problem.New(problem.Unavailable, "no member that holds the space is in reach")

// errNotHeld is a holder's word that it did nothing, as the space has left it.
var errNotHeld = errors.New("the member no longer holds the space")

// Pass has a holder of the space answer the request. If it returns an error,
// nothing has been written, and the caller must refuse the request.
// A reply that breaks off breaks the client's connection too.
func (p *Relay) Pass(w http.ResponseWriter, r *http.Request, space string) error {
	if Passed(r) {
		refuseNotHeld(w)
		return nil
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()

	x := exchange{relay: p, w: w, r: r, space: space, streamsBody: r.ContentLength < 0 || r.ContentLength > smallBodyBytes}
	if !x.streamsBody && r.ContentLength > 0 {
		x.body = make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, x.body); err != nil {
			return badBody(err)
		}
		r.Body = io.NopCloser(bytes.NewReader(x.body)) // for whoever serves it after ErrNoHolder
	}
	for giveUp, waiting := time.Now().Add(holderPatience), false; ; {
		if c, err := p.connect(ctx, space); err == nil {
			if err := x.run(ctx, c); !errors.Is(err, errNotHeld) {
				return err
			}
			if x.streamsBody {
				return problem.New(problem.Unavailable, "the space %q has just moved; nothing was done, so send this again", space)
			}
		}
		if waiting = waiting || p.options.WorthWaiting(ctx, space); !waiting {
			return ErrNoHolder
		}
		if !timing.Pause(ctx, holderPause) || time.Now().After(giveUp) {
			return ErrNoHolder
		}
	}
}

func (p *Relay) connect(ctx context.Context, space string) (*conn, error) {
	if c := p.idle.take(space); c != nil {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, holderPatience)
	defer cancel()
	stream, err := p.options.Dial(ctx, space)
	if err != nil {
		return nil, err
	}
	return newConn(stream), nil
}

func badBody(err error) error {
	if known, ok := errors.AsType[*problem.Error](err); ok {
		return known
	}
	return problem.New(problem.InvalidRequest, "read the body: %w", err)
}
