package limit

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// writeCounter is a listener that counts the writes to its connections.
type writeCounter struct {
	net.Listener
	writes atomic.Int64
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (l *writeCounter) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return countedConn{c, &l.writes}, err
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestAGatheredChunkIsOneWrite(t *testing.T) {
	t.Parallel()
	raw, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &writeCounter{Listener: raw}
	var chunks [][]byte
	for i, size := range []int{10, 5000, 70_000, maxGatheredBytes, 1 << 20, 3} {
		chunks = append(chunks, bytes.Repeat([]byte{byte('a' + i)}, size))
	}
	s := NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, chunk := range chunks {
			before := l.writes.Load()
			err := Gather(r.Context(), func() error {
				_, _ = w.Write(chunk) // Flush repeats its error
				return http.NewResponseController(w).Flush()
			})
			if writes := l.writes.Load() - before; err != nil || writes != 1 && len(chunk) < maxGatheredBytes {
				t.Errorf("%d bytes took %d writes: %v", len(chunk), writes, err)
			}
		}
	}), Options{})
	go func() { _ = s.Serve(l) }()
	defer s.Shutdown(time.Minute)
	reply, err := http.Get("http://" + l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, err := io.ReadAll(reply.Body); err != nil || !bytes.Equal(body, bytes.Join(chunks, nil)) {
		t.Errorf("%d bytes came, not as they were written: %v", len(body), err)
	}
}
