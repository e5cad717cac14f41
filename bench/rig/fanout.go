package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

// A FanOut is one stream of numbered publications to many connections.
type FanOut struct {
	Readers int
	// The publisher sends PerCall at a time, waits for the answer, and stays at most
	// Ahead publications in front of the average reader.
	PerCall, Ahead int
	Time           time.Duration
}

// Watches returns the deliveries a second to watches of a broker.
func (f FanOut) Watches(b *Broker) (float64, error) {
	address := strings.TrimPrefix(b.URL, "http://")
	// The broker ends a chunk only where a line ends, so a reader need not undo them.
	request := fmt.Sprintf("GET /v1/watch?filter=%s HTTP/1.1\r\nHost: %s\r\n\r\n", url.QueryEscape(everyTick), address)
	var c caller
	return f.rate(address, request, `"caught-up"`, func(lines []byte) error { return c.publish(b.URL, lines) })
}

// NATS returns the deliveries a second to subscribers of core NATS.
func (f FanOut) NATS(b *Broker) (float64, error) {
	publisher, err := nats.Connect(b.URL)
	if err != nil {
		return 0, err
	}
	defer publisher.Close()
	const request = "CONNECT {\"verbose\":false}\r\nSUB tick 1\r\nPING\r\n"
	return f.rate(strings.TrimPrefix(b.URL, "nats://"), request, "PONG", func(lines []byte) error {
		for line := range bytes.Lines(lines) {
			if err := publisher.Publish("tick", line[:len(line)-1]); err != nil {
				return err
			}
		}
		return publisher.FlushTimeout(time.Minute)
	})
}

// rate connects the readers, each of which sends request and waits for ready.
func (f FanOut) rate(address, request, ready string, publish func(lines []byte) error) (float64, error) {
	limited, stop := context.WithTimeout(context.Background(), f.Time+5*time.Minute)
	defer stop()
	readers, ctx := errgroup.WithContext(limited)
	t := &tally{moved: make(chan struct{}, 1)}
	reached := make([]sequence, f.Readers)
	for i := range reached {
		conn, err := subscribe(address, request, ready)
		if err != nil {
			return 0, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		readers.Go(func() (err error) {
			reached[i], err = t.read(conn)
			return err
		})
	}

	sent := 0
	stream := func(span time.Duration) (err error) {
		for first, end := sent, time.Now().Add(span); err == nil && (sent < first+f.Ahead || time.Now().Before(end)); sent += f.PerCall {
			err = errors.Join(t.await(ctx, (sent+f.PerCall-f.Ahead)*f.Readers), publish(numberedLines(sent, f.PerCall)))
		}
		return errors.Join(err, t.await(ctx, sent*f.Readers))
	}
	err := stream(0) // the buffers of new connections start small
	warmUp, began := sent, time.Now()
	err = errors.Join(err, stream(f.Time))
	took := time.Since(began)
	stop()
	err = errors.Join(err, readers.Wait())
	for _, got := range reached {
		if err == nil && int(got) != sent {
			err = fmt.Errorf("a reader got %d publications, not %d", got, sent)
		}
	}
	return float64((sent-warmUp)*f.Readers) / took.Seconds(), err
}

func subscribe(address, request, ready string) (net.Conn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	if err = conn.SetDeadline(time.Now().Add(time.Hour)); err == nil {
		_, err = conn.Write([]byte(request))
	}
	text := make([]byte, 4096)
	for size := 0; err == nil && !bytes.Contains(text[:size], []byte(ready)); {
		var n int
		if n, err = conn.Read(text[size:]); n == 0 {
			err = errors.Join(err, fmt.Errorf("a subscription was answered with %q", text[:size]))
		}
		size += n
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// A tally counts the deliveries to all readers.
type tally struct {
	delivered, awaited atomic.Int64
	moved              chan struct{}
}

func (t *tally) await(ctx context.Context, deliveries int) error {
	for t.awaited.Store(int64(deliveries)); t.delivered.Load() < int64(deliveries); {
		select {
		case <-t.moved:
		case <-ctx.Done():
			return fmt.Errorf("%d of %d deliveries came: %w", t.delivered.Load(), deliveries, context.Cause(ctx))
		}
	}
	return nil
}

const readBytes = 64 << 10

var readBuffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// read checks a connection's publications until it is closed at this end.
func (t *tally) read(conn net.Conn) (next sequence, err error) {
	buffer := readBuffers.Get().(*[readBytes]byte)
	defer readBuffers.Put(buffer)
	for kept := 0; ; {
		n, err := conn.Read(buffer[kept:])
		if errors.Is(err, net.ErrClosed) {
			return next, nil
		}
		before := next
		rest, disorder := next.check(buffer[:kept+n])
		if err = errors.Join(err, disorder); err != nil {
			return next, err
		}
		if kept = copy(buffer[:], rest); t.delivered.Add(int64(next-before)) >= t.awaited.Load() {
			select {
			case t.moved <- struct{}{}:
			default:
			}
		}
	}
}
