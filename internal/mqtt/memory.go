package mqtt

import (
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/access"
)

const (
	// storingBytes is what all publications on their way to the journal may take.
	// Beyond it each connection has one batch at a time, so none is stopped by the others.
	storingBytes = 64 << 20
	// arrivingBytes is what all large packets may take as they arrive. A token may have half of what the others leave.
	arrivingBytes = 128 << 20
)

// Memory bounds what the clients of all a process's spaces have sent and is not yet stored.
// The zero Memory is ready.
type Memory struct {
	storing atomic.Int64

	mu       sync.Mutex
	arriving int
	byToken  map[*access.Principal]int
}

func (m *Memory) isShort() bool { return m.storing.Load() > storingBytes }

// reserve finds room for more of a large packet.
func (m *Memory) reserve(sender *access.Principal, bytes int) (found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := m.byToken[sender]
	if own+bytes > (arrivingBytes-(m.arriving-own))/2 || m.storing.Load() > 2*storingBytes {
		return false
	}
	if m.byToken == nil {
		m.byToken = map[*access.Principal]int{}
	}
	m.arriving, m.byToken[sender] = m.arriving+bytes, own+bytes
	return true
}

func (m *Memory) release(sender *access.Principal, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arriving -= bytes
	if m.byToken[sender] -= bytes; m.byToken[sender] == 0 {
		delete(m.byToken, sender)
	}
}
