// Package httpconn keeps HTTP/1.1 connections for requests that must not be sent twice.
//
// net/http writes each request and parses each response. Its Transport is not
// used, since that passes every request through two more goroutines, which is
// costly with a thousand in flight. Here the caller's goroutine does the work,
// and an idle connection has none.
package httpconn

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// A Pool lends connections, one request at a time. It uses no proxy, follows no
// redirect and repeats nothing. Set its fields before its first use.
type Pool struct {
	Dial func(ctx context.Context, network, hostPort string) (net.Conn, error)
	// TLS may be nil, for the defaults.
	TLS              *tls.Config
	HandshakeTimeout time.Duration
	// MaxHeaderBytes limits a response's header, with any 1xx responses before it.
	MaxHeaderBytes int
	// MaxIdle is for all hosts together. The longest idle make room.
	MaxIdle     int
	IdleTimeout time.Duration

	mu sync.Mutex
	// Every idle connection is in both, the longest idle first.
	idle     list.List
	byOrigin map[origin][]*Conn
	// expiry is running whenever a connection is idle.
	expiry *time.Timer
}

type origin struct{ scheme, host string }

// Get returns a connection to a URL's host, which must be released. If it fails,
// no request was sent. Both ctx and the deadline hold until the release.
func (p *Pool) Get(ctx context.Context, u *url.URL, deadline time.Time) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	to := origin{u.Scheme, u.Host}
	c := p.takeIdle(to)
	for c != nil && !c.silent() {
		c.abort()
		c = p.takeIdle(to)
	}
	if c == nil {
		var err error
		if c, err = p.connect(ctx, u, deadline); err != nil {
			return nil, err
		}
	}
	c.SetDeadline(deadline)
	c.unwatch = context.AfterFunc(ctx, c.abort)
	return c, nil
}

func (p *Pool) connect(ctx context.Context, u *url.URL, deadline time.Time) (*Conn, error) {
	host, port, err := hostAndPort(u)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	dialled, err := p.Dial(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	s := newSocket(dialled)
	if u.Scheme == "http" {
		return newConn(p, u, s, s), nil
	}
	config := p.TLS.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	config.ServerName = host
	secured := tls.Client(s, config)
	ctx, cancel = context.WithTimeout(ctx, p.HandshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return newConn(p, u, s, secured), nil
}

func hostAndPort(u *url.URL) (host, port string, err error) {
	switch u.Scheme {
	case "http":
		port = "80"
	case "https":
		port = "443"
	default:
		return "", "", fmt.Errorf("the scheme %.20q is neither http nor https", u.Scheme)
	}
	if given := u.Port(); given != "" {
		port = given
	}
	if host = u.Hostname(); host == "" {
		return "", "", errors.New("the url has no host")
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		host, err = idna.Lookup.ToASCII(host)
	}
	return host, port, err
}

// takeIdle prefers the latest, which its server is the least likely to be closing.
func (p *Pool) takeIdle(to origin) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.byOrigin[to]
	if len(conns) == 0 {
		return nil
	}
	last := len(conns) - 1
	c := conns[last]
	conns[last] = nil
	p.forget(c, conns[:last])
	return c
}

// forget takes a connection out of the pool, and leaves its origin the others.
func (p *Pool) forget(c *Conn, others []*Conn) {
	p.idle.Remove(c.place)
	if len(others) == 0 {
		delete(p.byOrigin, c.origin)
	} else {
		p.byOrigin[c.origin] = others
	}
}

func (p *Pool) keep(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byOrigin == nil {
		p.byOrigin = map[origin][]*Conn{}
	}
	c.idleUntil, c.place = time.Now().Add(p.IdleTimeout), p.idle.PushBack(c)
	p.byOrigin[c.origin] = append(p.byOrigin[c.origin], c)
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.IdleTimeout, p.closeExpired)
	}
	if p.idle.Len() > p.MaxIdle {
		p.closeOldest()
	}
}

func (p *Pool) oldest() *Conn { return p.idle.Front().Value.(*Conn) }

func (p *Pool) closeOldest() {
	c := p.oldest()
	conns := p.byOrigin[c.origin]
	conns[0] = nil
	p.forget(c, conns[1:])
	c.close()
}

func (p *Pool) closeExpired() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		if left := time.Until(p.oldest().idleUntil); left > 0 {
			p.expiry.Reset(left)
			return
		}
		p.closeOldest()
	}
	p.expiry = nil
}

// CloseIdle closes the connections that are not lent. The pool can still be used.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.idle.Len() > 0 {
		p.closeOldest()
	}
}
