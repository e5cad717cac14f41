package tunnel

import "sync/atomic"

const (
	// WindowBytes is how far a stream's writer may be ahead of its reader. A
	// reader that stops therefore costs this much, and holds up no other stream.
	WindowBytes = 128 << 10
	// narrowBytes takes its place in a narrow stream, until that is widened.
	narrowBytes   = 8 << 10
	wideningBytes = WindowBytes - narrowBytes
)

// spare is the memory that a member has left for widening streams.
type spare struct{ atomic.Int64 }

func (s *spare) take() bool {
	if s.Add(-wideningBytes) >= 0 {
		return true
	}
	s.giveBack()
	return false
}

func (s *spare) giveBack() { s.Add(wideningBytes) }

// grant lets the writer send again what has been read. A busy stream's narrow
// window is widened, if the member can spare that, and stays so until it is closed.
func (c *Conn) grant() (bytes int) {
	bytes, c.consumed = c.consumed, 0
	if c.window == narrowBytes && c.busy && c.session.network.spare.take() {
		c.window, c.widened, bytes = WindowBytes, true, bytes+wideningBytes
	}
	c.busy = false
	return bytes
}
