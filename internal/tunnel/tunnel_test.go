package tunnel

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A pair is two members, of which far listens.
type pair struct {
	t         *testing.T
	near, far *Network
	listener  net.Listener
}

func newPair(t *testing.T) *pair {
	t.Parallel()
	s := must(store.Open(store.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	p := &pair{t: t, near: must(New(s.Conn(), wideningBytes)), far: must(New(s.Conn(), wideningBytes))}
	p.listener = must(p.far.Listen("eu", "echo"))
	t.Cleanup(func() {
		p.near.Close()
		p.far.Close()
		_ = s.Close()
	})
	return p
}

func (p *pair) connect() (near, far *Conn) {
	return must(p.near.Dial(p.t.Context(), "eu", "echo")), must(p.listener.Accept()).(*Conn)
}

func (p *pair) connectNarrowly() (near, far *Conn) {
	return must(p.near.DialNarrow(p.t.Context(), "eu", "echo")), must(p.listener.Accept()).(*Conn)
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestStreamsKeepTheirBytesApartAndInOrder(t *testing.T) {
	p, seed := newPair(t), testkit.Seed(t)
	var all sync.WaitGroup
	for i := range uint64(20) {
		near, far := []func() (_, _ *Conn){p.connect, p.connectNarrowly}[i%2]()
		random := rand.New(rand.NewPCG(seed, i))
		sent := make([]byte, random.IntN(4*WindowBytes))
		for j := range sent {
			sent[j] = byte(random.Uint32())
		}
		all.Go(func() {
			must(io.CopyN(far, far, int64(len(sent))))
			_ = far.Close()
		})
		all.Go(func() {
			for rest := sent; len(rest) > 0; {
				rest = rest[must(near.Write(rest[:min(len(rest), 1<<random.IntN(18))])):]
			}
		})
		all.Go(func() {
			if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d bytes came back for %d, with %v", len(got), len(sent), err)
			}
		})
	}
	all.Wait()
	for _, n := range []*Network{p.near, p.far} {
		testkit.Eventually(t, "the idle session to end", func() bool {
			n.mu.Lock()
			defer n.mu.Unlock()
			return len(n.sessions)+len(n.dialled) == 0
		})
	}
}

func TestAReaderThatStopsHoldsUpOnlyItsWriter(t *testing.T) {
	p := newPair(t)
	for range 2 * maxFlightBytes / WindowBytes {
		near, _ := p.connect()
		must(near.Write(make([]byte, WindowBytes)))
		_ = near.SetWriteDeadline(time.Now().Add(time.Millisecond))
		_, err := near.Write([]byte("x"))
		wantError(t, err, os.ErrDeadlineExceeded)
	}
	near, far := p.connect()
	must(near.Write([]byte("x")))
	must(far.Read(make([]byte, 1)))

	go func() { _ = far.SetReadDeadline(time.Now()) }()
	_, err := far.Read(make([]byte, 1))
	wantError(t, err, os.ErrDeadlineExceeded)
}

func TestNarrowStreamsAreWidenedOnlyIfBusyAndWithinWhatIsSpare(t *testing.T) {
	p := newPair(t) // which can spare one widening
	// windowAfter passes a narrow window's worth in pieces, and then has the reader stop.
	windowAfter := func(pieceBytes int) (bytes int, far *Conn) {
		near, far := p.connectNarrowly()
		for range narrowBytes / pieceBytes {
			must(near.Write(make([]byte, pieceBytes)))
			must(io.ReadFull(far, make([]byte, pieceBytes)))
		}
		must(far.Write([]byte("x"))) // it follows the last grant
		must(near.Read(make([]byte, 1)))
		near.session.mu.Lock()
		defer near.session.mu.Unlock()
		return near.credit, far
	}
	want := func(what string, pieceBytes, wantedBytes int) *Conn {
		t.Helper()
		got, far := windowAfter(pieceBytes)
		if got != wantedBytes {
			t.Fatalf("%s may be sent %d bytes, not %d", what, got, wantedBytes)
		}
		return far
	}
	want("a quiet stream", 128, narrowBytes)
	first := want("the first busy stream", narrowBytes, WindowBytes)
	want("the second", narrowBytes, narrowBytes)
	_, _ = first.Close(), first.Close()
	want("one that comes after the first has closed", narrowBytes, WindowBytes)
	want("the next", narrowBytes, narrowBytes)
}

func TestAFrozenMemberIsSentLittleAndGivenUp(t *testing.T) {
	p := newPair(t)
	var streams []*Conn
	for range 4 * maxFlightBytes / WindowBytes {
		near, _ := p.connect()
		streams = append(streams, near)
	}
	_, far := p.connect()
	far.session.mu.Lock()
	defer far.session.mu.Unlock()
	for _, near := range streams {
		must(near.Write(make([]byte, WindowBytes)))
	}
	_, err := streams[0].Read(make([]byte, 1))
	wantError(t, err, ErrBroken)
	s := streams[0].session
	s.mu.Lock()
	defer s.mu.Unlock()
	if flight := s.sentBytes - s.confirmedBytes; flight > maxFlightBytes+2*maxPayloadBytes {
		t.Errorf("%d bytes were put on the link", flight)
	}
}

func TestALostMessageBreaksTheStream(t *testing.T) {
	p := newPair(t)
	for _, after := range []string{"more", ""} {
		near, far := p.connect()
		must(near.Write([]byte("before")))
		near.session.mu.Lock()
		near.session.sentFrames++
		near.session.mu.Unlock()
		if after != "" {
			_, _ = near.Write([]byte(after)) // a beat may have revealed the loss already
		}
		got, err := io.ReadAll(far)
		if wantError(t, err, ErrBroken); string(got) != "before" {
			t.Errorf("read %q", got)
		}
		_, err = near.Read(make([]byte, 1))
		if wantError(t, err, ErrBroken); near.Ready() {
			t.Error("a broken stream is ready")
		}
	}
}

func TestAMemberThatHasGoneBreaksTheStream(t *testing.T) {
	p := newPair(t)
	near, _ := p.connect()
	_ = p.far.frames.Unsubscribe()
	_, err := near.Read(make([]byte, 1))
	wantError(t, err, ErrBroken)
}

func TestDialling(t *testing.T) {
	p := newPair(t)
	for _, to := range []Addr{{"us", "echo"}, {"eu", "other"}} {
		_, err := p.near.Dial(t.Context(), to.Space, to.Service)
		wantError(t, err, ErrNoListener)
	}
	for _, space := range []string{"", "*", ">", "eu.echo", "eu echo", "eu\r\n"} {
		_, dialErr := p.near.Dial(t.Context(), space, "echo")
		if _, err := p.far.Listen(space, "echo"); err == nil || dialErr == nil || errors.Is(dialErr, ErrNoListener) {
			t.Errorf("%q was taken for a name", space)
		}
	}

	near, far := must(p.far.Dial(t.Context(), "eu", "echo")), must(p.listener.Accept())
	_ = p.listener.Close()
	_, err := p.listener.Accept()
	wantError(t, err, net.ErrClosed)
	_, err = p.near.Dial(t.Context(), "eu", "echo")
	wantError(t, err, ErrNoListener)
	must(near.Write([]byte("itself")))
	_ = near.Close()
	if got := must(io.ReadAll(far)); string(got) != "itself" {
		t.Errorf("read %q", got)
	}
}
