package httpconn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

func TestAConnectionIsKeptOnlyAfterAWholeResponse(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	long := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		response, want, fails string
		hangsUp, kept         bool
	}{
		"a length":             {response: plainOK, want: "200 ok", kept: true},
		"no body":              {response: "HTTP/1.1 204 No Content\r\n\r\n", want: "204 ", kept: true},
		"chunks and a trailer": {response: chunked + "1\r\no\r\n1\r\nk\r\n0\r\nA: b\r\n\r\n", want: "200 ok", kept: true},
		"interim responses":    {response: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" + plainOK, want: "200 ok", kept: true},
		"a long body":          {response: ok + "Content-Length: 100000\r\n\r\n" + long[:100000], want: "200 " + long[:100000], kept: true},
		"told to close":        {response: ok + "Connection: close\r\nContent-Length: 0\r\n\r\n", want: "200 "},
		"HTTP/1.0":             {response: "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", want: "200 "},
		"another protocol":     {response: "HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n", want: "101 "},
		"a body to the end":    {response: ok + "\r\nok", hangsUp: true, want: "200 ok"},
		"a body left unread":   {response: ok + "Content-Length: 2000000\r\n\r\n" + long, want: "200 " + long},
		"a second response":    {response: plainOK + "HTTP/1.1 500 Stray\r\nContent-Length: 0\r\n\r\n", want: "200 ok"},
		"a short body":         {response: ok + "Content-Length: 3\r\n\r\nok", hangsUp: true, want: "200 ok", fails: "unexpected EOF"},
		"a bad chunk":          {response: chunked + "x\r\n", want: "200 ", fails: "chunk"},
		"silence":              {hangsUp: true, fails: "EOF"},
		"not HTTP":             {response: "SSH-2.0\r\n", fails: "malformed"},
		"two lengths":          {response: ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nok", fails: "Content-Length"},
		"a long header":        {response: ok + "A: " + long[:10000], fails: "over 8192 bytes"},
		"interims without end": {response: strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 400), fails: "over 8192 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLink(t, func(t *testing.T, l link) {
				s := l.serve(t, func(p *peer) {
					if !c.hangsUp {
						always(c.response)(p)
					} else if _, ok := p.hear(); ok {
						p.say(c.response)
					}
				})
				for range 3 {
					if got, err := s.post(t.Context(), "{}"); got != c.want || (err == nil) != (c.fails == "") || !strings.Contains(fmt.Sprint(err), c.fails) {
						t.Fatalf("got %.40q, %v", got, err)
					}
				}
				if opened := s.opened.Load(); c.kept && opened != 1 || !c.kept && opened != 3 {
					t.Errorf("three requests opened %d connections", opened)
				}
			})
		})
	}
}

func TestAConnectionThatIsSpoiltWhileIdleGetsNoRequest(t *testing.T) {
	for name, spoil := range map[string]func(*peer){
		"closed":     func(p *peer) { _ = p.Close() },
		"written to": func(p *peer) { p.say("HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLink(t, func(t *testing.T, l link) {
				peers := make(chan *peer, 2)
				s := l.serve(t, func(p *peer) { peers <- p; always(plainOK)(p) })
				s.expect(t, "", "200 ok")
				spoil(<-peers)
				testkit.Eventually(t, "that to reach this end", func() bool { return !s.pool.oldest().silent() })
				s.expect(t, "", "200 ok")
			})
		})
	}
}

func TestALargeBodyMayBeRefusedUnread(t *testing.T) {
	onEveryLink(t, func(t *testing.T, l link) {
		s := l.serve(t, func(p *peer) {
			if p.number > 1 {
				always(plainOK)(p)
			} else if _, err := http.ReadRequest(p.reader); err == nil {
				p.say("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
				<-t.Context().Done()
			}
		})
		s.expect(t, strings.Repeat("x", 32<<20), "413 ")
		s.expect(t, "", "200 ok")
	})
}

func TestTheDeadlineAndTheContextEndARequest(t *testing.T) {
	onEveryLink(t, func(t *testing.T, l link) {
		heard := make(chan struct{}, 1)
		s := l.serve(t, func(p *peer) {
			for body, ok := p.hear(); ok; body, ok = p.hear() {
				if body == "hang" {
					heard <- struct{}{}
				} else {
					p.say(plainOK)
				}
			}
		})
		hang := func(ctx context.Context, end func(*Conn)) error {
			s.expect(t, "", "200 ok")
			conn, request, err := lend(ctx, s.pool, s.url, "hang", time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Release()
			go func() { <-heard; end(conn) }()
			response, err := conn.RoundTrip(request)
			if err == nil {
				_ = response.Body.Close()
			}
			return err
		}
		if err := hang(t.Context(), func(c *Conn) { c.SetDeadline(time.Now()) }); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("at the deadline: %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if err := hang(ctx, func(*Conn) { cancel() }); err == nil {
			t.Error("a cancelled request succeeded")
		}
		testkit.Eventually(t, "both connections to close", func() bool { return s.closed.Load() == 2 })

		// A context that ends after the release has no hold on the connection.
		ctx, cancel = context.WithCancel(t.Context())
		_, err := s.post(ctx, "")
		cancel()
		if _, after := s.post(ctx, ""); err != nil || !errors.Is(after, context.Canceled) {
			t.Errorf("before the end of the context: %v; after: %v", err, after)
		}
		if s.expect(t, "", "200 ok"); s.opened.Load() != 3 {
			t.Errorf("%d connections", s.opened.Load())
		}
	})
}

func TestEveryRequestGetsItsOwnResponse(t *testing.T) {
	seed := testkit.Seed(t)
	onEveryLink(t, func(t *testing.T, l link) {
		s := l.serve(t, func(p *peer) {
			for body, ok := p.hear(); ok; body, ok = p.hear() {
				p.say(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
			}
		})
		s.pool.MaxIdle, s.pool.IdleTimeout = 5, 2*time.Millisecond
		var clients sync.WaitGroup
		for client := range 16 {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, uint64(client)))
				for i := range 30 {
					ctx, cancel := context.WithCancel(t.Context())
					if random.IntN(5) == 0 {
						go cancel()
					}
					body := strings.Repeat(fmt.Sprintf("%d.%d ", client, i), 1+random.IntN(1<<random.IntN(15)))
					if got, err := s.post(ctx, body); err == nil && got != "200 "+body || err != nil && ctx.Err() == nil {
						t.Errorf("%.20q got %.20q, %v", body, got, err)
					}
					cancel()
				}
			})
		}
		clients.Wait()
		testkit.Eventually(t, "every connection to close", func() bool { return s.closed.Load() == s.opened.Load() })
	})
}
