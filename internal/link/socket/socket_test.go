package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidings/tidings/internal/testkit"
)

var dialer = Dialer{Connect: new(net.Dialer).DialContext}

// An end is a connection that is being served.
type end struct {
	*Conn
	messages chan []byte
	reason   func() error
}

func serve(t *testing.T, c *Conn, answer func(context.Context, *Stream)) end {
	e, result := end{Conn: c, messages: make(chan []byte, 100)}, make(chan error, 1)
	e.reason = sync.OnceValue(func() error { return <-result })
	c.Limit(1 << 20)
	go func() {
		result <- c.Serve(t.Context(), Handler{Stream: answer, Message: func(_ context.Context, message []byte) error {
			e.messages <- message
			return nil
		}})
	}()
	t.Cleanup(func() { _ = e.reason() })
	return e
}

// pair returns the end that dialled, and the other.
func pair(t *testing.T, answer func(context.Context, *Stream)) (end, end) {
	a, b := connect(t)
	return serve(t, a, answer), serve(t, b, answer)
}

func connect(t *testing.T) (dialled, other *Conn) {
	accepted := make(chan *Conn, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := Accept(w, r)
		if err = errors.Join(Check(r), err); err != nil {
			t.Error(err)
		}
		accepted <- c
	}))
	t.Cleanup(server.Close)
	c, err := dialer.Dial(t.Context(), server.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	return c, <-accepted
}

func open(t *testing.T, e end) *Stream {
	s, err := e.Open()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestMessagesArriveInOrderBeforeTheReason(t *testing.T) {
	a, b := pair(t, nil)
	sizes := []int{0, 1, 127, 128, pieceBytes, pieceBytes + 1, 1 << 20}
	for i, size := range sizes {
		a.Send(bytes.Repeat([]byte{byte(i)}, size))
		if got := <-b.messages; !bytes.Equal(got, bytes.Repeat([]byte{byte(i)}, size)) {
			t.Fatalf("%d bytes arrived of %d", len(got), size)
		}
	}
	a.Send([]byte("last"))
	a.End(errors.New("enough\x1b[2J"))
	if got := <-b.messages; string(got) != "last" {
		t.Errorf("got %q", got)
	}
	if ended, ok := errors.AsType[*EndedError](b.reason()); !ok || !strings.HasPrefix(ended.Reason, "enough") || strings.Contains(ended.Reason, "\x1b") {
		t.Errorf("ended with %q", b.reason())
	}
}

func TestAMessageOverTheLimitEndsTheConnection(t *testing.T) {
	a, b := pair(t, nil)
	a.Send(make([]byte, 1<<20+1))
	if err := b.reason(); !strings.Contains(err.Error(), "larger than the limit") || len(b.messages) > 0 {
		t.Errorf("ended with %v, and %d messages", err, len(b.messages))
	}
}

func TestALargeMessageWaitsForItsTurn(t *testing.T) {
	turns := NewTurns(1)
	sharing := func() (end, end) {
		a, b := connect(t)
		b.Share(turns)
		return serve(t, a, nil), serve(t, b, nil)
	}
	// The first begins a large message, and does not finish it.
	first, reader := connect(t)
	reader.Share(turns)
	serve(t, reader, nil)
	w, err := first.ws.Writer(t.Context(), websocket.MessageBinary)
	if err == nil {
		_, err = w.Write(bytes.Repeat([]byte{messageFrame}, largeBytes+2*pieceBytes))
	}
	if err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the turn to be taken", func() bool { return len(turns) == 1 })

	large, gotLarge := sharing()
	small, gotSmall := sharing()
	large.Send(make([]byte, 1<<20))
	for range 20 {
		small.Send(make([]byte, largeBytes/2))
		<-gotSmall.messages
	}
	if len(gotLarge.messages) > 0 {
		t.Fatal("a large message was read out of turn")
	}
	_ = first.ws.CloseNow()
	large.Send(make([]byte, 1<<20))
	<-gotLarge.messages
	<-gotLarge.messages
	testkit.Eventually(t, "the turn to be given back", func() bool { return len(turns) == 0 })
}

func TestAnUnreadStreamHoldsUpNothingElse(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), windowBytes/2)
	a, b := pair(t, func(_ context.Context, s *Stream) { _, _ = s.Write(content) })
	for _, e := range [][2]end{{a, b}, {b, a}} {
		unread, read := open(t, e[0]), open(t, e[0])
		for _, s := range []*Stream{read, unread} {
			e[1].Send([]byte("beside"))
			<-e[0].messages
			if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, content) {
				t.Fatalf("read %d bytes of %d: %v", len(got), len(content), err)
			}
		}
	}
}

func TestStreamsAreBoundedAndEndWithTheirConnection(t *testing.T) {
	stopped := make(chan struct{}, MaxStreams+1)
	a, b := pair(t, func(ctx context.Context, _ *Stream) {
		<-ctx.Done()
		stopped <- struct{}{}
	})
	var last *Stream
	for range MaxStreams {
		last = open(t, a)
	}
	if _, err := a.Open(); !errors.Is(err, ErrBusy) {
		t.Fatalf("one more stream: %v", err)
	}
	_ = last.Close()
	<-stopped
	last = open(t, a)
	if _, err := last.Write(make([]byte, windowBytes)); err != nil {
		t.Fatal(err)
	}
	go a.End(errors.New("enough"))
	if n, err := last.Write([]byte("more")); n > 0 || err == nil {
		t.Errorf("wrote %d bytes past the window: %v", n, err)
	}
	_ = b.reason()
}

func TestABrokenStreamIsNotTakenForAWholeOne(t *testing.T) {
	a, b := pair(t, func(ctx context.Context, s *Stream) {
		_, _ = s.Write([]byte("half"))
		<-ctx.Done()
	})
	s := open(t, a)
	if _, err := io.ReadFull(s, make([]byte, 4)); err != nil {
		t.Fatal(err)
	}
	b.End(errors.New("stopping"))
	if _, err := io.ReadAll(s); err == nil {
		t.Error("it ended as if it were whole")
	}
}

func TestAMalformedFrameEndsTheConnectionWithTheReason(t *testing.T) {
	for name, frames := range map[string][][]byte{
		"empty":                  {{}},
		"unknown":                {{99, 1}},
		"no stream":              {{dataFrame}},
		"the other end's number": {{openFrame, 2}},
		"opened twice":           {{openFrame, 1}, {openFrame, 1}},
		"credit never owed":      {{openFrame, 1}, {creditFrame, 1, 1}},
	} {
		a, b := pair(t, func(ctx context.Context, _ *Stream) { <-ctx.Done() })
		for _, f := range frames {
			if err := a.ws.Write(t.Context(), websocket.MessageBinary, f); err != nil {
				t.Fatal(err)
			}
		}
		if !errors.Is(b.reason(), errMalformed) || !strings.Contains(a.reason().Error(), errMalformed.Error()) {
			t.Errorf("%s: ended with %v, and %v", name, b.reason(), a.reason())
		}
	}
}

func TestDialFollowsNoRedirectAndRepeatsNoPage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Path {
			t.Errorf("asked for %s", r.URL.Path)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, `{"detail": "private"}`)
	}))
	defer server.Close()
	_, err := dialer.Dial(t.Context(), server.URL+"/", "secret")
	if status, ok := errors.AsType[*StatusError](err); !ok || status.Status != http.StatusFound || strings.Contains(err.Error(), "private") {
		t.Errorf("got %v", err)
	}
}

// FuzzStreamFrames gives a connection frames that are separated by 0xff.
func FuzzStreamFrames(f *testing.F) {
	f.Add([]byte{openFrame, 1, 0xff, dataFrame, 1, 'a', 0xff, creditFrame, 1, 0, 0xff, closeFrame, 1, 0xff, closeFrame, 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		c := &Conn{streams: map[uint64]*Stream{}, nextStream: 2}
		c.ended, c.end = context.WithCancelCause(t.Context())
		open(t, end{Conn: c})
		for f := range bytes.SplitSeq(data, []byte{0xff}) {
			if len(f) == 0 {
				continue
			}
			if _, err := c.receiveForStream(f[0], f[1:]); err != nil {
				break
			}
		}
		for _, s := range c.streams {
			if s.room > windowBytes || s.unread.Len() > windowBytes || len(c.streams) > 3*MaxStreams || c.asking < 0 {
				t.Fatalf("%d streams, of which one has room for %d bytes and %d unread", len(c.streams), s.room, s.unread.Len())
			}
		}
	})
}
