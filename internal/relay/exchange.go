package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
)

// pieceBytes is small, as each of thousands of slow clients keeps a piece.
const pieceBytes = 8 << 10

var pieces = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// notPassed are the headers that are about one connection, or that the relay writes itself.
var notPassed = map[string]bool{
	"Connection": true, "Keep-Alive": true, "Proxy-Connection": true, "Te": true, "Trailer": true, "Transfer-Encoding": true,
	"Upgrade": true, "Expect": true, "Content-Length": true, entranceHeader: true,
}

// An exchange is one request and its reply.
type exchange struct {
	relay *Relay
	w     http.ResponseWriter
	r     *http.Request
	space string
	// The body is either streamed from r, or here.
	streamsBody bool
	body        []byte
}

// run takes charge of the connection.
func (x *exchange) run(ctx context.Context, c *conn) error {
	// Closing is how the holder learns that the client has gone.
	stillOpen := context.AfterFunc(ctx, c.close)
	awaitBody := x.send(c)
	reusable := false
	defer func() {
		if stillOpen() && reusable {
			x.relay.idle.put(x.space, c)
			return
		}
		c.close()
		_ = awaitBody() // the body may not be read once the handler has returned
	}()

	reply, err := http.ReadResponse(c.reader, x.r) // never closed, as that would read a watch to its end
	if err != nil {
		c.close()
		if err := awaitBody(); err != nil && !errors.Is(err, errUnsent) {
			return badBody(err)
		}
		return problem.New(problem.Unavailable, "the link to the member that holds the space %q ended before it answered; the request may have taken effect", x.space)
	}
	switch reply.StatusCode {
	case http.StatusSwitchingProtocols:
		return x.splice(c, reply)
	case http.StatusMisdirectedRequest:
		x.relay.idle.drop(x.space)
		return errNotHeld
	case http.StatusServiceUnavailable: // another holder may be better off
		x.relay.idle.drop(x.space)
		reply.Close = true
	}
	if err := x.copyReply(c, reply); err != nil {
		panic(http.ErrAbortHandler) // only a broken connection tells the client that this is not the whole
	}
	if x.streamsBody {
		// The client may be waiting for this before it sends the rest of a refused body.
		_ = http.NewResponseController(x.w).Flush() // it has gone
		// A holder that refused may not have read it all.
		reply.Close = reply.Close || reply.StatusCode >= http.StatusMultipleChoices
	}
	reusable = !reply.Close && awaitBody() == nil && c.reader.Buffered() == 0
	return nil
}

// errUnsent says that the stream failed, and not the client.
var errUnsent = errors.New("the request was not sent whole")

// send streams a large body in the background, so that a refusal need not wait for its end.
func (x *exchange) send(c *conn) (awaitBody func() error) {
	r := x.r
	head := bytes.NewBuffer(make([]byte, 0, 512+len(x.body)))
	fmt.Fprintf(head, "%s %s HTTP/1.1\r\nHost: %s\r\n%s: %s\r\n", r.Method, r.URL.RequestURI(), r.Host, entranceHeader, x.relay.options.Entrance.describe(r.TLS != nil))
	_ = r.Header.WriteSubset(head, notPassed) // a buffer cannot fail
	switch {
	case r.ContentLength < 0:
		head.WriteString("Transfer-Encoding: chunked\r\n")
	case r.ContentLength > 0:
		fmt.Fprintf(head, "Content-Length: %d\r\n", r.ContentLength)
	case r.Header.Get("Upgrade") != "" && strings.Contains(strings.ToLower(strings.Join(r.Header["Connection"], ",")), "upgrade"):
		fmt.Fprintf(head, "Connection: Upgrade\r\nUpgrade: %s\r\n", r.Header.Get("Upgrade"))
	}
	head.WriteString("\r\n")
	head.Write(x.body)
	sendHead := func() error {
		if _, err := c.Write(head.Bytes()); err != nil {
			return errUnsent
		}
		return nil
	}
	if len(x.body) > unreadBodyBytes {
		return inBackground(sendHead)
	}
	if err := sendHead(); err != nil || !x.streamsBody {
		return func() error { return err }
	}
	limit.PassingOn(r.Context())
	return inBackground(func() error {
		err := sendBody(c, r.Body, r.ContentLength < 0)
		if err != nil && !errors.Is(err, errUnsent) {
			c.close() // so the holder sees a body that is cut short
		}
		return err
	})
}

func inBackground(work func() error) (await func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return sync.OnceValue(func() error { return <-done })
}

func sendBody(c *conn, body io.Reader, chunked bool) error {
	piece := pieces.Get().(*[pieceBytes]byte)
	defer pieces.Put(piece)
	var chunk []byte
	for {
		n, err := body.Read(piece[:])
		ended, out := errors.Is(err, io.EOF), piece[:n]
		if err != nil && !ended {
			return err
		}
		if chunked {
			if chunk = chunk[:0]; n > 0 {
				chunk = fmt.Appendf(chunk, "%x\r\n%s\r\n", n, out)
			}
			if ended {
				chunk = append(chunk, "0\r\n\r\n"...)
			}
			out = chunk
		}
		if len(out) > 0 {
			if _, err := c.Write(out); err != nil {
				return errUnsent
			}
		}
		if ended {
			return nil
		}
	}
}

func (x *exchange) copyReply(c *conn, reply *http.Response) error {
	for name, values := range reply.Header {
		if !notPassed[name] || name == "Content-Length" {
			x.w.Header()[name] = values
		}
	}
	x.w.WriteHeader(reply.StatusCode)
	if reply.Body == http.NoBody {
		return nil
	}
	limit.Replying(x.r.Context(), x.relay.options.StreamBytes+pieceBytes)
	flows := reply.ContentLength < 0
	if flows && c.reader.Buffered() == 0 {
		if err := http.NewResponseController(x.w).Flush(); err != nil {
			return err
		}
	}
	for {
		if flows {
			_, _ = c.reader.Peek(1) // a quiet watch waits here, with no buffer; the read reports any error
		}
		if ended, err := x.copyPiece(reply.Body, flows); ended || err != nil {
			return err
		}
	}
}

func (x *exchange) copyPiece(body io.Reader, flush bool) (ended bool, err error) {
	piece := pieces.Get().(*[pieceBytes]byte)
	defer pieces.Put(piece)
	n, readErr := body.Read(piece[:])
	err = limit.Gather(x.r.Context(), func() error {
		if _, err := x.w.Write(piece[:n]); err != nil || !flush {
			return err
		}
		return http.NewResponseController(x.w).Flush()
	})
	if errors.Is(readErr, io.EOF) {
		return true, err
	}
	return false, errors.Join(readErr, err)
}

// splice joins the client to the holder, until either closes.
func (x *exchange) splice(c *conn, reply *http.Response) error {
	client, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return fmt.Errorf("take over the connection: %w", err)
	}
	_ = client.SetDeadline(time.Time{}) // a closed connection fails the copies
	head := bytes.NewBufferString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = reply.Header.Write(head) // a buffer cannot fail
	head.WriteString("\r\n")

	var upstream sync.WaitGroup
	defer upstream.Wait()
	upstream.Go(func() {
		_, _ = buffered.WriteTo(c) // however it ends, the other end is told by the closing
		c.close()
	})
	if _, err := head.WriteTo(client); err == nil {
		_, _ = c.reader.WriteTo(client) // likewise
	}
	c.close()
	_ = client.Close() // the holder has ended it, or the client has gone
	return nil
}
