package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// An endpoint is one of a broker's servers.
type endpoint struct {
	base string

	mu     sync.Mutex // held for a probe, which the requests that wait then share
	probed time.Time
	silent bool
}

func newEndpoint(server string) (*endpoint, error) {
	text := server
	if strings.HasPrefix(text, ":") {
		text = "127.0.0.1" + text
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("%q is not a server's address; write one like http://127.0.0.1:7470", server)
	}
	return &endpoint{base: strings.TrimRight(u.String(), "/")}, nil
}

var errFrozen = errors.New("the server has stopped answering")

// send makes one request. If there is another server to turn to, it gives up
// on one that has frozen. No time limit could tell that from a long poll, a
// quiet watch or a large import, so it asks the server whether it lives.
func (c *Client) send(server uint32, request *http.Request) (*http.Response, error) {
	if len(c.servers) == 1 {
		return c.http.Do(request)
	}
	ctx, end := context.WithCancelCause(request.Context())
	vigil := time.AfterFunc(c.patience, func() {
		for ctx.Err() == nil && !c.isFrozen(c.servers[server]) {
			_ = sleep(ctx, c.patience) // the loop looks at ctx
		}
		if ctx.Err() == nil {
			c.leave(server)
			end(errFrozen)
		}
	})
	done := func() {
		vigil.Stop()
		end(nil)
	}
	reply, err := c.http.Do(request.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	reply.Body = watchedBody{reply.Body, done}
	return reply, nil
}

// leave makes the next call start at another server.
func (c *Client) leave(server uint32) {
	c.current.CompareAndSwap(server, (server+1)%uint32(len(c.servers)))
}

// isFrozen takes only silence for a yes. A server that refuses the connection
// may be finishing its requests as it shuts down.
func (c *Client) isFrozen(e *endpoint) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.probed) < c.patience/2 {
		return e.silent
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.patience)
	defer cancel()
	probe, _ := http.NewRequestWithContext(ctx, http.MethodHead, e.base+"/healthz", nil) // base has been parsed
	reply, err := c.http.Do(probe)
	if err == nil {
		_ = reply.Body.Close()
	}
	failure, ok := errors.AsType[net.Error](err)
	e.probed, e.silent = time.Now(), ok && failure.Timeout()
	return e.silent
}

type watchedBody struct {
	io.ReadCloser
	done func()
}

func (b watchedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
