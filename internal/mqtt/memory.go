package mqtt

import (
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/access"
)

const (
	// All publications on their way to the journal may take this part of the memory limit. Beyond
	// it each connection has one batch at a time, so none is stopped by the others.
	storingDivisor, minStoringBytes, maxStoringBytes = 64, 8 << 20, 64 << 20
	// All large packets may take this many times as much as they arrive. A token may have half of what the others leave.
	arrivingPerStoring = 2
	// The more connections are storing, the sooner a batch ends. Aliases can make a few bytes stand for many.
	minBatchBytes, maxBatchBytes = 2 << 10, 256 << 10
)

// Memory bounds what the clients of all a process's spaces have sent and is not yet stored.
// The zero Memory is ready.
type Memory struct {
	// LimitBytes is the process's memory limit, or 0 for none. It must not change once Memory is in use.
	LimitBytes int64

	// storers counts the connections that wait for a reply.
	storing, storers atomic.Int64

	mu       sync.Mutex
	arriving int
	byToken  map[*access.Principal]int
}

func (m *Memory) storingBytes() int64 {
	if m.LimitBytes <= 0 {
		return maxStoringBytes
	}
	return min(max(m.LimitBytes/storingDivisor, minStoringBytes), maxStoringBytes)
}

func (m *Memory) arrivingBytes() int { return arrivingPerStoring * int(m.storingBytes()) }

func (m *Memory) isShort() bool { return m.storing.Load() > m.storingBytes() }

// batchBytes returns the size at which a batch ends.
func (m *Memory) batchBytes() int {
	if !m.isShort() {
		return maxBatchBytes
	}
	return int(min(max(m.storingBytes()/(2*m.storers.Load()+1), minBatchBytes), maxBatchBytes))
}

// reserve finds room for a large packet.
func (m *Memory) reserve(sender *access.Principal, bytes int) (found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := m.byToken[sender]
	if own+bytes > (m.arrivingBytes()-(m.arriving-own))/2 || m.storing.Load() > 2*m.storingBytes() {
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
