package link

import "sync/atomic"

// MemoryBytes is what the batches on their way through all of a process's links may take.
// Beyond it, each link has one batch at a time each way, so none is stopped by the others.
const MemoryBytes = 64 << 20

// Memory counts the batches that have arrived and are not yet stored, and those that wait
// to be written. The zero Memory is ready.
type Memory struct{ bytes atomic.Int64 }

func (m *Memory) isShort() bool { return m.bytes.Load() > MemoryBytes }

// A holding is one connection's part of a Memory.
type holding struct {
	memory *Memory
	bytes  int
}

func (h *holding) set(bytes int) {
	h.memory.bytes.Add(int64(bytes - h.bytes))
	h.bytes = bytes
}
