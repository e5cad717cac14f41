package httpconn

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	patience = time.Minute
	plainOK  = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)

// A server hands each connection to a script, which can say what no HTTP server would.
type server struct {
	url            string
	pool           *Pool
	opened, closed atomic.Int64
}

// A link is one kind of connection.
type link struct {
	secure bool
	// hidden keeps the descriptor from the pool, as on Windows.
	hidden bool
}

func onEveryLink(t *testing.T, test func(*testing.T, link)) {
	for name, l := range map[string]link{"tcp": {}, "tls": {secure: true}, "hidden tcp": {hidden: true}, "hidden tls": {true, true}} {
		t.Run(name, func(t *testing.T) { test(t, l) })
	}
}

// certificates are httptest's, which are good for 127.0.0.1 and example.com.
var certificates = sync.OnceValues(func() (forServer, forClient *tls.Config) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return s.TLS, s.Client().Transport.(*http.Transport).TLSClientConfig
})

func (l link) serve(t *testing.T, script func(*peer)) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	forServer, forClient := certificates()
	s := &server{url: "http://" + listener.Addr().String()}
	if l.secure {
		s.url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, forServer)
	}
	s.pool = &Pool{
		TLS: forClient, HandshakeTimeout: patience, MaxHeaderBytes: 8 << 10, MaxIdle: 100, IdleTimeout: time.Hour,
		Dial: func(ctx context.Context, network, hostPort string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, hostPort)
			if err == nil && l.hidden {
				conn = struct{ net.Conn }{conn}
			}
			return conn, err
		},
	}
	t.Cleanup(func() { _ = listener.Close(); s.pool.CloseIdle() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p := &peer{Conn: conn, reader: bufio.NewReader(conn), number: s.opened.Add(1)}
			go func() {
				script(p)
				_ = conn.Close()
				s.closed.Add(1)
			}()
		}
	}()
	return s
}

// A peer is the server's end of a connection. They are numbered from 1.
type peer struct {
	net.Conn
	reader *bufio.Reader
	number int64
}

func (p *peer) hear() (body string, ok bool) {
	request, err := http.ReadRequest(p.reader)
	if err != nil {
		return "", false
	}
	read, err := io.ReadAll(request.Body)
	return string(read), err == nil
}

func (p *peer) say(text string) { _, _ = io.WriteString(p, text) }

// always answers every request alike.
func always(response string) func(*peer) {
	return func(p *peer) {
		for _, ok := p.hear(); ok; _, ok = p.hear() {
			p.say(response)
		}
	}
}

// lend returns a connection, and the request to send on it.
func lend(ctx context.Context, pool *Pool, url, body string, within time.Duration) (*Conn, *http.Request, error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	conn, err := pool.Get(ctx, request.URL, time.Now().Add(within))
	return conn, request, err
}

// post returns a response's status and up to 1 MB of its body, as "200 ok".
func (s *server) post(ctx context.Context, body string) (string, error) {
	conn, request, err := lend(ctx, s.pool, s.url, body, patience)
	if err != nil {
		return "", err
	}
	defer conn.Release()
	response, err := conn.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.Status[:4] + string(answer), err
}

func (s *server) expect(t *testing.T, body, want string) {
	t.Helper()
	if got, err := s.post(t.Context(), body); got != want || err != nil {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}
