package limit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/testkit"
)

const mostBody = 4 << 20

// respond reads the body, waits if asked to, and replies with as many bytes as the path says.
// The host is the space, and a GET lasts. Only a request with a Token header has a share of connections.
func respond(w http.ResponseWriter, r *http.Request) {
	Assign(w, r, Tenant{Space: r.Host, Secret: r.Header.Get("Token"), Exempt: r.Header.Get("Token") == ""})
	err := CheckRequest(r, r.Host, mostBody)
	if err == nil && r.Method == http.MethodGet {
		err = Stay(r.Context())
	}
	if err == nil && r.ContentLength > mostBody {
		err = problem.New(problem.TooLarge, "too large")
	}
	if err == nil {
		_, err = io.Copy(io.Discard, r.Body)
	}
	if wait, _ := time.ParseDuration(r.URL.RawQuery); err == nil && wait > 0 {
		select {
		case <-time.After(wait):
		case <-r.Context().Done():
			err = r.Context().Err()
		}
	}
	size, _ := strconv.Atoi(r.URL.Path[1:])
	if w.Header().Set("Content-Length", strconv.Itoa(size)); err != nil {
		w.WriteHeader(problem.From(err).Code.Status())
	}
	_, _ = w.Write(make([]byte, size))
}

type fixture struct {
	*Server
	t       *testing.T
	address string
}

func start(t *testing.T, o Options) fixture {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := NewServer(http.HandlerFunc(respond), o)
	go func() { _ = s.Serve(l) }()
	t.Cleanup(func() {
		s.Shutdown(time.Minute)
		testkit.Eventually(t, "every account to be settled", func() bool {
			return s.served.Load()|s.excess.Load()|s.largeHeaders.Load()|s.bodyBytes.Load()|s.waitingBytes.Load()|s.account.extraBytes.Load() == 0
		})
		if len(s.census.counts) > 0 {
			t.Errorf("tenants still have %v connections", s.census.counts)
		}
	})
	return fixture{s, t, l.Addr().String()}
}

// A peer sends all that it has before it reads, as simple clients do.
type peer struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func (f fixture) dial() *peer {
	c, err := net.Dial("tcp", f.address)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = c.Close() })
	return &peer{c, f.t, bufio.NewReader(c)}
}

func (p *peer) send(text string) *peer {
	p.t.Helper()
	if _, err := io.WriteString(p, text); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// post announces a body of one length, and sends some of it.
func (p *peer) post(path string, length, sent int) *peer {
	p.t.Helper()
	return p.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", path, length, strings.Repeat("x", sent)))
}

// status is 0 if no whole reply comes.
func (p *peer) status() int {
	reply, err := http.ReadResponse(p.in, nil)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil {
		return 0
	}
	return reply.StatusCode
}

func (p *peer) want(status int) *peer {
	p.t.Helper()
	if got := p.status(); got != status {
		p.t.Fatalf("got status %d, want %d", got, status)
	}
	return p
}

func TestConnectionsPastTheLimitAreToldSo(t *testing.T) {
	f := start(t, Options{Connections: 2})
	first, second := f.dial().post("/", 0, 0).want(200), f.dial().post("/", 0, 0).want(200)
	f.dial().post("/", 0, 0).want(503).want(0)
	f.dial().want(0) // and one that says nothing is not kept
	first.post("/", 0, 0).want(200)
	_ = second.Close()
	testkit.Eventually(t, "room", func() bool { return f.served.Load() == 1 })
	f.dial().post("/", 0, 0).want(200)
}

func TestBodiesInFlightAreBounded(t *testing.T) {
	f := start(t, Options{InFlightBytes: mostBody})
	slow := f.dial().post("/", mostBody, mostBody-1)
	testkit.Eventually(t, "the reservation", func() bool { return f.bodyBytes.Load() == mostBody })
	other := f.dial().post("/", mostBody, mostBody).want(429)
	other.send("POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n100000\r\n" + strings.Repeat("x", 1<<20) + "\r\n0\r\n\r\n").want(429)
	other.post("/", freeBytes, freeBytes).want(200)
	slow.send("x").want(200)
	other.post("/", mostBody, mostBody).want(200)
}

func TestARefusalReachesAClientThatIsStillSending(t *testing.T) {
	f := start(t, Options{})
	f.dial().post("/", 10*mostBody, 10*mostBody).want(413).post("/", 1, 1).want(200)
	f.dial().post("/", 10*mostBody, 1).want(413).want(0)
}

func TestTheRestOfABrokenBodyIsNoRequest(t *testing.T) {
	f := start(t, Options{})
	f.dial().send("POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\nGET / HTTP/1.1\r\nHost: x\r\n\r\n").want(500).want(0)
}

func TestATrickleIsRefusedButALongPollIsNot(t *testing.T) {
	f := start(t, Options{Stall: 500 * time.Millisecond})
	slow := f.dial().post("/", 1<<20, 0)
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			if _, err := slow.Write([]byte("x")); err != nil {
				return
			}
		}
	}()
	f.dial().post("/?1s", 2, 2).want(200)
	slow.want(400).want(0)
}

func TestSlowReadersAreCutOffAndQuickOnesServed(t *testing.T) {
	const reply = 32 << 20 // more than a socket buffers
	f, path := start(t, Options{InFlightBytes: reply, Stall: time.Hour}), fmt.Sprint("/", reply)
	tolerated := f.dial().post(path, 0, 0)
	testkit.Eventually(t, "the reply to wait", func() bool { return f.waitingBytes.Load() == reply })
	oneTooMany := f.dial().post(path, 0, 0)
	testkit.Eventually(t, "the cut", func() bool { return f.cutOff.Load() == 1 })
	oneTooMany.want(0)
	f.dial().post("/100000", 0, 0).want(200)
	tolerated.want(200)
}

func TestHeadersAreBounded(t *testing.T) {
	f := start(t, Options{})
	large := "GET / HTTP/1.1\r\nHost: x\r\nPadding: " + strings.Repeat("x", 2*freeBytes)
	f.dial().send(large + strings.Repeat("x", maxHeaderBytes-freeBytes)).want(431)
	testkit.Eventually(t, "its slot to be free", func() bool { return f.largeHeaders.Load() == 0 })
	var last *peer
	for range maxLargeHeaders {
		last = f.dial().send(large)
	}
	testkit.Eventually(t, "the slots to fill", func() bool { return f.largeHeaders.Load() == maxLargeHeaders })
	oneTooMany := f.dial()
	_, _ = io.WriteString(oneTooMany, large+"\r\n\r\n") // it may be closed already
	oneTooMany.want(0)
	f.dial().post("/", mostBody, mostBody).want(200)
	last.send("\r\n\r\n").want(200).send(large + "\r\n\r\n").want(200)
}

func TestShutdownFinishesRequestsAndDropsSilentConnections(t *testing.T) {
	f := start(t, Options{})
	silent, busy := f.dial(), f.dial().post("/", mostBody, mostBody-1)
	testkit.Eventually(t, "the request", func() bool { return f.bodyBytes.Load() > 0 })
	go f.Shutdown(time.Minute)
	if _, err := silent.in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the silent connection got %v", err)
	}
	busy.send("x").want(200)
}
