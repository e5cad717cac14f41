package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

func TestTheLongestIdleMakeRoomForAnyHost(t *testing.T) {
	var servers []*server
	for range 3 {
		s := link{}.serve(t, always(plainOK))
		servers = append(servers, s)
		s.pool = servers[0].pool
	}
	pool := servers[0].pool
	pool.MaxIdle = 2
	for _, i := range []int{0, 1, 0, 2, 0, 2} {
		servers[i].expect(t, "", "200 ok")
	}
	testkit.Eventually(t, "the oldest to close", func() bool { return servers[1].closed.Load() == 1 })
	pool.CloseIdle()
	for i, s := range servers {
		testkit.Eventually(t, "the others to close", func() bool { return s.closed.Load() > 0 })
		if opened := s.opened.Load(); opened != 1 {
			t.Errorf("server %d had %d connections", i, opened)
		}
	}
	if len(pool.byOrigin) != 0 {
		t.Errorf("the pool remembers %v", pool.byOrigin)
	}
}

func TestIdleConnectionsExpire(t *testing.T) {
	onEveryLink(t, func(t *testing.T, l link) {
		s := l.serve(t, always(plainOK))
		s.pool.IdleTimeout = 10 * time.Millisecond
		for round := range int64(3) {
			s.expect(t, "", "200 ok")
			testkit.Eventually(t, "the connection to close", func() bool { return s.closed.Load() == round+1 })
		}
	})
}

func TestWhatIsDialled(t *testing.T) {
	pool := Pool{Dial: func(_ context.Context, _, hostPort string) (net.Conn, error) {
		return nil, errors.New("dial " + hostPort)
	}}
	for url, want := range map[string]string{
		"http://a.example/x":       "dial a.example:80",
		"HTTPS://u:p@a.example":    "dial a.example:443",
		"https://a_b.example:":     "dial a_b.example:443",
		"http://[2001:db8::1]:81/": "dial [2001:db8::1]:81",
		"http://Bücher.example":    "dial xn--bcher-kva.example:80",
		"http:///x":                "the url has no host",
		"ftp://a.example":          `the scheme "ftp" is neither http nor https`,
	} {
		if _, _, err := lend(t.Context(), &pool, url, "", patience); err == nil || err.Error() != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestACertificateMustBeTrustedAndForTheHost(t *testing.T) {
	s := link{secure: true}.serve(t, always(plainOK))
	address, dial := strings.TrimPrefix(s.url, "https://"), s.pool.Dial
	s.pool.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) { return dial(ctx, network, address) }
	refuses := func(url string) {
		t.Helper()
		_, _, err := lend(t.Context(), s.pool, url, "", patience)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
			t.Errorf("%s: %v", url, err)
		}
	}
	s.url = "https://example.com"
	s.expect(t, "", "200 ok")
	refuses("https://other.example") // though a connection to the same address is idle
	s.pool.CloseIdle()
	s.pool.TLS = nil
	refuses(s.url)
}

func TestHTTPSNeverGetsAPlainConnectionNorWaitsForEver(t *testing.T) {
	s := link{}.serve(t, func(p *peer) {
		if p.number == 1 {
			always(plainOK)(p)
		}
		_, _ = io.Copy(io.Discard, p)
	})
	s.expect(t, "", "200 ok")
	const brief = 50 * time.Millisecond
	for _, limits := range [][2]time.Duration{{brief, time.Hour}, {time.Hour, brief}} {
		s.pool.HandshakeTimeout = limits[0]
		_, _, err := lend(t.Context(), s.pool, strings.Replace(s.url, "http", "https", 1), "", limits[1])
		if network, ok := errors.AsType[net.Error](err); !ok || !network.Timeout() {
			t.Errorf("with limits of %v: %v", limits, err)
		}
	}
	testkit.Eventually(t, "the silent connections to close", func() bool { return s.closed.Load() == s.opened.Load()-1 })
}
