// Package limit is an HTTP server that bounds what its clients can make it
// hold: connections, headers, bodies, and replies that nobody reads.
//
// It speaks HTTP/1.1 alone. A connection then carries one request at a time, so
// it can keep that request's account, and to count connections is to count requests.
package limit

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// The defaults of Options.
const (
	DefaultConnections   = 12_000
	DefaultInFlightBytes = 64 << 20
	DefaultStall         = 30 * time.Second
)

const (
	// maxHeaderBytes has room for the longest filter, escaped in a URL.
	maxHeaderBytes = 256 << 10
	// A request may hold freeBytes of header, and again of body, without asking,
	// so that large ones cannot crowd out a pull or an acknowledgement.
	freeBytes = 16 << 10
	// maxLargeHeaders is how many requests at once may have more header than that.
	maxLargeHeaders = 256
	// pieceBytes is how much a client must send or read within Options.Stall.
	pieceBytes = 256 << 10

	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Options are all optional.
type Options struct {
	// Connections is how many are served at once. It is lowered if the process
	// may not open enough files.
	Connections int
	// InFlightBytes bounds the bodies of the requests under way, and separately
	// the replies that wait for a slow client.
	InFlightBytes int64
	// MemoryBytes is the process's limit, of which connections get a share. With 0 they are only counted.
	MemoryBytes int64
	// Stall is how long a client may take over each 256 KiB of a body or a reply.
	Stall time.Duration
	// BaseContext is what every request's context derives from.
	BaseContext context.Context
	TLS         *tls.Config
	Logger      *slog.Logger
}

// A Server has one set of bounds for all its listeners.
type Server struct {
	options           Options
	http              *http.Server
	bodies, strangers pool
	arrivals          arrivals
	account           account
	census            census
	// stopping ends when Shutdown begins.
	stopping context.Context

	served, excess, largeHeaders, bodyBytes, waitingBytes atomic.Int64
	turnedAway, overShare, overloads, cutOff              atomic.Uint64
}

// NewServer returns a server of the handler, which must call CheckRequest for any
// request that is not trivial.
func NewServer(handler http.Handler, o Options) *Server {
	o.Connections = min(cmp.Or(o.Connections, DefaultConnections), spareFiles())
	o.InFlightBytes = cmp.Or(o.InFlightBytes, DefaultInFlightBytes)
	o.Stall = cmp.Or(o.Stall, DefaultStall)
	stopping, stop := context.WithCancel(context.Background())
	s := &Server{options: o, bodies: newPool(o.InFlightBytes), strangers: newPool(o.InFlightBytes / 4), stopping: stopping}
	s.account.byPayer, s.census.counts = map[payer]int64{}, map[uint64]int64{}
	s.http = &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { connOf(r.Context()).exchange(handler, w, r) }),
		BaseContext: func(net.Listener) context.Context { return cmp.Or(o.BaseContext, context.Background()) },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if secure, ok := c.(*tls.Conn); ok {
				c = secure.NetConn()
			}
			return context.WithValue(ctx, connKey{}, c)
		},
		Protocols:                    new(http.Protocols),
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     newErrorLog(cmp.Or(o.Logger, slog.Default())),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.RegisterOnShutdown(stop)
	return s
}

// Serve returns http.ErrServerClosed after Shutdown, or else why it cannot go on.
func (s *Server) Serve(l net.Listener) error {
	l = listener{l, s}
	if s.options.TLS != nil {
		l = tls.NewListener(l, s.options.TLS)
	}
	return s.http.Serve(l)
}

// ServePlain is Serve for connections that are secured already, and so get no TLS.
func (s *Server) ServePlain(l net.Listener) error { return s.http.Serve(listener{l, s}) }

// Shutdown lets the requests under way finish, and cuts off those that outlast the grace.
func (s *Server) Shutdown(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it reports only on listeners, which are closed already
	}
}

// Limits names the bounds in force.
func (s *Server) Limits() map[string]int64 {
	return map[string]int64{
		"connections":         int64(s.options.Connections),
		"in_flight_bytes":     s.options.InFlightBytes,
		"unread_reply_bytes":  s.options.InFlightBytes,
		"header_bytes":        maxHeaderBytes,
		"large_headers":       maxLargeHeaders,
		"header_seconds":      int64(headerTimeout.Seconds()),
		"idle_seconds":        int64(idleTimeout.Seconds()),
		"slow_client_seconds": int64(s.options.Stall.Seconds()),
		"slow_client_bytes":   pieceBytes,
	}
}
