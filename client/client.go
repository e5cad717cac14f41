// Package client talks to a Tidings broker over HTTP, and defines the JSON
// that the broker reads and writes. It needs only the standard library.
//
// A refusal by the broker is a [*Problem]. A Client is safe for concurrent use.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// ErrUnreachable is in the chain of an error when no server could be connected
// to, so the request certainly had no effect.
var ErrUnreachable = errors.New("no broker is reachable")

const (
	firstBackoff = 50 * time.Millisecond
	lastBackoff  = 2 * time.Second
)

// A Client calls one broker, which may run on several servers.
type Client struct {
	servers  []*endpoint
	token    string
	http     *http.Client
	retryFor time.Duration
	// patience is how long a request runs before its server is asked whether
	// it lives, and how long the server then has to answer.
	patience time.Duration
	// onWarning may be nil.
	onWarning func(Warning)

	current atomic.Uint32 // the server to try first
	// reached tells a broker that is restarting from a wrong address.
	reached atomic.Bool

	producers       producerPool
	producerSupport producerSupport
}

// An Option changes a default of New.
type Option func(*Client)

// WithToken sends a bearer token with every request.
func WithToken(token string) Option { return func(c *Client) { c.token = token } }

// WithHTTPClient replaces the HTTP client. Its Timeout, if it has one, also
// cuts watches and long polls short.
func WithHTTPClient(client *http.Client) Option { return func(c *Client) { c.http = client } }

// WithTLS is for a broker whose certificate the system does not trust. It
// replaces the client of an earlier WithHTTPClient.
func WithTLS(config *tls.Config) Option { return WithHTTPClient(newHTTPClient(config)) }

// WithRetryFor sets how long a failed call is retried; the default is 30
// seconds. With 0, each server is tried once. A client that has never reached
// a server does not wait for one to appear.
func WithRetryFor(span time.Duration) Option { return func(c *Client) { c.retryFor = span } }

// New returns a client of the servers, a comma-separated list of URLs or
// host:port pairs. It connects at the first call.
func New(servers string, options ...Option) (*Client, error) {
	c := &Client{http: newHTTPClient(nil), retryFor: 30 * time.Second, patience: 3 * time.Second}
	c.producerSupport.turn = make(chan struct{}, 1)
	for server := range strings.SplitSeq(servers, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		e, err := newEndpoint(server)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, e)
	}
	if len(c.servers) == 0 {
		return nil, errors.New("no server is named; write one like http://127.0.0.1:7470")
	}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 10 * time.Second}).DialContext,
			TLSClientConfig:     config.Clone(),
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConnsPerHost: 128,
			IdleConnTimeout:     time.Minute,
		},
		// Following one would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A retry says after which failures a request may be sent again.
type retry uint8

const (
	ifUnsent      retry = iota // it certainly had no effect
	ifUnavailable              // also after a 429 or a 503
	always                     // repeating it is harmless
)

type request struct {
	method, path string
	header       http.Header
	body         []byte
	retry        retry
	// oneRound tries each server once, and waits for none.
	oneRound bool
}

// call sends in as JSON, unless it is nil, and decodes the reply into out.
func (c *Client) call(ctx context.Context, r request, in, out any) error {
	if in != nil {
		var err error
		if r.body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	return c.do(ctx, r, func(reply *http.Response) error {
		body, err := readBody(reply)
		if err != nil || out == nil {
			return err
		}
		if pulled, ok := out.(*Pulled); ok {
			err = pulled.decode(body)
		} else {
			err = json.Unmarshal(body, out)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errNotTidings, err)
		}
		return nil
	})
}

var errNotTidings = errors.New("the reply is not that of a Tidings broker")

func readBody(reply *http.Response) ([]byte, error) {
	defer reply.Body.Close()
	const mostTrusted = 32 << 20
	body := bytes.NewBuffer(make([]byte, 0, min(max(reply.ContentLength, 0), mostTrusted)+bytes.MinRead))
	_, err := body.ReadFrom(reply.Body)
	return body.Bytes(), err
}

// do sends a request until a server accepts it, and hands read the reply to
// read and close.
func (c *Client) do(ctx context.Context, r request, read func(*http.Response) error) error {
	var (
		deadline time.Time
		sent     bool
	)
	for pause := firstBackoff; ; pause = min(2*pause, lastBackoff) {
		var err error
		first := c.current.Load()
		for i := range uint32(len(c.servers)) {
			server := (first + i) % uint32(len(c.servers))
			if err = c.try(ctx, server, r, read); err == nil {
				c.current.Store(server)
				return nil
			}
			if p, refused := errors.AsType[*Problem](err); !refused || p.Status >= http.StatusInternalServerError {
				c.leave(server)
			}
			if ctx.Err() != nil || !r.retry.allows(err) {
				return err
			}
			sent = sent || !unconnected(err)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.retryFor)
		}
		left := time.Until(deadline)
		if left <= 0 || r.oneRound || !c.reached.Load() {
			if !sent {
				return fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
			return err
		}
		wait := pause/2 + rand.N(pause/2)
		if p, ok := errors.AsType[*Problem](err); ok {
			wait = max(wait, p.RetryAfter)
		}
		if err := sleep(ctx, min(wait, left)); err != nil {
			return err
		}
	}
}

func (c *Client) try(ctx context.Context, server uint32, r request, read func(*http.Response) error) error {
	req, err := http.NewRequestWithContext(ctx, r.method, c.servers[server].base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	maps.Copy(req.Header, r.header)
	if r.body != nil {
		req.Header.Set("Content-Type", cmp.Or(r.header.Get("Content-Type"), "application/json"))
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	reply, err := c.send(server, req) // read or readProblem closes the body
	if err == nil || broken(err) {
		c.reached.Store(true)
	}
	switch {
	case err != nil:
		return err
	case reply.StatusCode/100 != 2:
		return readProblem(reply)
	default:
		return read(reply)
	}
}

func (r retry) allows(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		return unconnected(err) || r == always && !errors.Is(err, errNotTidings)
	}
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return r >= ifUnavailable
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return r == always
	default:
		return false
	}
}

// unconnected reports whether err is a failure to connect.
func unconnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// broken reports whether a connection was made and then lost. A wrong scheme
// or a bad certificate is neither, and no retry would mend it.
func broken(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read" || op.Op == "write" || op.Op == "readfrom"
	}
	return errors.Is(err, errFrozen) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) get(ctx context.Context, path string, out any) error {
	return c.call(ctx, request{method: http.MethodGet, path: path, retry: always}, nil, out)
}

func (c *Client) post(ctx context.Context, path string, retry retry, in, out any) error {
	return c.call(ctx, request{method: http.MethodPost, path: path, retry: retry}, in, out)
}
