package httpconn

import (
	"bufio"
	"container/list"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"
)

const (
	// smallBodyBytes fit a socket's buffer, so writing them does not wait for the server. It is also one TLS record.
	smallBodyBytes = 16 << 10
	// writerPatience is how long a writer may take to report its end, once the whole response is in.
	writerPatience = 50 * time.Millisecond
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, smallBodyBytes) }}

// A Conn is a connection that is lent for one request.
type Conn struct {
	pool   *Pool
	origin origin
	socket *socket
	// stream is the socket, or TLS over it. It is read through limited, and that through reader.
	stream  net.Conn
	limited io.LimitedReader
	reader  *bufio.Reader

	// While it is lent:
	unwatch func() bool
	// written reports on a large request, which has a goroutine to write it.
	written chan error
	// reusable means that the response has been read to its end, and allows another.
	reusable bool

	// While it is idle:
	place     *list.Element
	idleUntil time.Time
}

func newConn(p *Pool, u *url.URL, s *socket, stream net.Conn) *Conn {
	c := &Conn{pool: p, origin: origin{u.Scheme, u.Host}, socket: s, stream: stream, limited: io.LimitedReader{R: stream}}
	c.reader = bufio.NewReader(&c.limited)
	return c
}

// RemoteAddr returns the address of the other end.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// SetDeadline replaces the deadline that Get was given.
func (c *Conn) SetDeadline(t time.Time) {
	_ = c.socket.SetDeadline(t) // it fails only on a closed socket, as the next read will
}

// RoundTrip sends a request whose body is in memory, and returns the final response.
// That response's body can be read until the release. Closing it does nothing.
func (c *Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.ContentLength <= smallBodyBytes {
		if err := c.write(request); err != nil {
			return nil, err
		}
	} else {
		// A server may refuse a large body without reading it.
		written := make(chan error, 1)
		c.written = written
		go func() { written <- c.write(request) }()
	}
	response, err := c.readHeader(request)
	if err != nil {
		return nil, err
	}
	keepAlive := !response.Close && !request.Close && response.StatusCode != http.StatusSwitchingProtocols
	if response.Body == http.NoBody {
		c.reusable = keepAlive
	} else {
		response.Body = io.NopCloser(&body{from: response.Body, conn: c, keepAlive: keepAlive})
	}
	return response, nil
}

func (c *Conn) write(request *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	w.Reset(c.stream)
	defer w.Reset(nil)
	err := request.Write(w)
	// Flush repeats a failure of the connection, whose kind Write hides.
	if err := w.Flush(); err != nil {
		return err
	}
	if err != nil {
		c.abort() // no answer will come to half a request
	}
	return err
}

func (c *Conn) readHeader(request *http.Request) (*http.Response, error) {
	c.limited.N = int64(c.pool.MaxHeaderBytes)
	for {
		response, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil && c.limited.N == 0:
			return nil, fmt.Errorf("the response's header has over %d bytes", c.pool.MaxHeaderBytes)
		case err != nil:
			return nil, err
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			c.limited.N = math.MaxInt64
			return response, nil
		}
	}
}

// A body tells its connection when it has been read to its end.
type body struct {
	from      io.Reader
	conn      *Conn
	keepAlive bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err != nil {
		b.keepAlive = b.keepAlive && err == io.EOF
		b.conn.reusable = b.keepAlive
	}
	return n, err
}

// Release ends the loan. The connection is kept only after a whole request and a whole response.
func (c *Conn) Release() {
	if !c.unwatch() || !c.reusable || !c.wroteAll() {
		c.abort()
		return
	}
	c.unwatch, c.written, c.reusable = nil, nil, false
	c.pool.keep(c)
}

func (c *Conn) wroteAll() bool {
	if c.written == nil {
		return true
	}
	select {
	case err := <-c.written:
		return err == nil
	case <-time.After(writerPatience):
		return false
	}
}

// silent reports whether the server has neither closed an idle connection nor
// written to it. A request on such a connection would be left in doubt, or be
// taken as answered by bytes that came before it.
func (c *Conn) silent() bool {
	c.socket.polling = true
	_, err := c.reader.Peek(1)
	c.socket.polling = false
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// close is for an idle connection. It says goodbye in TLS, and nobody waits for a server that does not read.
func (c *Conn) close() {
	go func() { _ = c.stream.Close() }()
}

// abort never waits, and ends any read or write.
func (c *Conn) abort() { _ = c.socket.Close() }
