package socket

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/tidings/tidings/internal/problem"
)

const (
	// Path is where a space accepts links, under its base URL.
	Path = "/v1/link"
	// protocol is the version of the frames.
	protocol = "tidings-link.1"

	handshakeTime  = 10 * time.Second
	maxHeaderBytes = 16 << 10
)

// A Dialer makes connections. Only Connect is needed.
type Dialer struct {
	Connect func(ctx context.Context, network, hostPort string) (net.Conn, error)
	TLS     *tls.Config
}

// A StatusError is an answer that is not the start of a connection.
type StatusError struct {
	Status int
	// Detail is that of a broker's problem document. Nothing else that a server says is kept.
	Detail string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the other end answered %d %s", e.Status, http.StatusText(e.Status))
	switch {
	case e.Detail != "":
		return text + ": " + e.Detail
	case e.Status < http.StatusInternalServerError:
		return text + "; is that a broker's base URL, and does any proxy pass WebSockets on?"
	}
	return text
}

// Dial connects to the space at a base URL. ctx bounds only the handshake.
func (d Dialer) Dial(ctx context.Context, baseURL, token string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	// A proxy would hide the address from Connect, and a redirect would take the token elsewhere.
	transport := &http.Transport{DialContext: d.Connect, TLSClientConfig: d.TLS, MaxResponseHeaderBytes: maxHeaderBytes}
	defer transport.CloseIdleConnections()
	options := &websocket.DialOptions{Subprotocols: []string{protocol}, HTTPHeader: http.Header{}, HTTPClient: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+token)
	}
	ws, reply, err := websocket.Dial(ctx, strings.TrimRight(baseURL, "/")+Path, options) //nolint:bodyclose // Dial closes it
	switch {
	case err == nil && ws.Subprotocol() == protocol:
		return newConn(ws, 1), nil
	case err == nil:
		_ = ws.CloseNow() // nothing was said
		return nil, errors.New("the other end is a WebSocket, but no broker's")
	case reply != nil:
		return nil, statusError(reply)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("no answer came within %s", handshakeTime)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return nil, errors.New(cut(err.Error()))
}

func statusError(reply *http.Response) error {
	var document struct{ Detail string }
	if reply.Body != nil && strings.HasPrefix(reply.Header.Get("Content-Type"), "application/problem+json") {
		_ = json.NewDecoder(reply.Body).Decode(&document) // the status is reason enough
	}
	return &StatusError{reply.StatusCode, cut(document.Detail)}
}

// Check refuses a request that is not a Dialer's.
func Check(r *http.Request) error {
	offered := strings.FieldsFunc(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), func(c rune) bool { return c == ',' || c == ' ' })
	switch {
	case r.Method != http.MethodGet || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return problem.New(problem.InvalidRequest,
			"another broker's link connects here, by WebSocket; a proxy must pass on the headers Upgrade and Connection. /v1/links lists the links")
	case !slices.Contains(offered, protocol):
		return problem.New(problem.InvalidRequest, "this broker speaks only the protocol %s", protocol)
	}
	return nil
}

// Accept takes over the connection of a request that has passed Check. If it fails, it has answered.
func Accept(w http.ResponseWriter, r *http.Request) (*Conn, error) {
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}})
	if err != nil {
		return nil, err
	}
	return newConn(ws, 2), nil
}
