package mqtt

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// writePieceBytes is how much a client must take within stallTime.
const writePieceBytes = 64 << 10

// A writer lets several goroutines send whole packets on one connection. It has no buffer,
// so whoever has something for a slow client waits, and holds only that.
type writer struct {
	conn net.Conn
	// finished is set once no write but the last may begin.
	finished atomic.Bool

	mu sync.Mutex
	// err is the first failure, after which the stream may end within a packet.
	err error
	// deadline is moved only now and then, as that costs more than a small write.
	deadline time.Time
}

// Write sends whole packets. It fails with errStalled or errGone.
func (w *writer) Write(packets []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished.Load() {
		return 0, errGone
	}
	return w.send(packets)
}

func (w *writer) send(packets []byte) (sent int, _ error) {
	for sent < len(packets) && w.err == nil {
		if now := time.Now(); w.deadline.Sub(now) < stallTime {
			w.deadline = now.Add(stallTime + time.Second)
			_ = w.conn.SetWriteDeadline(w.deadline) // on a closed connection the write fails too
		}
		n, err := w.conn.Write(packets[sent:min(len(packets), sent+writePieceBytes)])
		if sent += n; errors.Is(err, os.ErrDeadlineExceeded) {
			w.err = errStalled
		} else if err != nil {
			w.err = errGone
		}
	}
	return sent, w.err
}

// finish sends the last packet, which may be empty. If the client does not take that and
// any write under way soon, the connection is closed.
func (w *writer) finish(last []byte) {
	w.finished.Store(true)
	impatience := time.AfterFunc(farewellTime, func() { _ = w.conn.Close() })
	defer impatience.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.send(last) // nothing more can be done for the client
}

// Linger ends the stream to the client, and discards what the client still sends for a moment.
// To close with bytes unread would reset the connection, and the client might never see the last packet.
func Linger(conn net.Conn) {
	half, ok := conn.(interface{ CloseWrite() error })
	if ok && conn.SetDeadline(time.Now().Add(farewellTime)) == nil && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, conn) // it ends with the client's close, or the deadline
	}
}
