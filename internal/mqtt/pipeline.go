package mqtt

import (
	"sync"

	"github.com/tidings/tidings/internal/broker"
)

const (
	// pipelineBytes is how far a connection may be read ahead of its answers.
	pipelineBytes = 1 << 20
	// replyBytes is what a reply counts for beside its publications and packets.
	replyBytes = 512
)

// A reply is the answers to some packets, which are due once their entry is durable.
type reply struct {
	// entry is set if hasEntry is.
	entry    broker.SessionPending
	hasEntry bool
	packets  []byte
	// publications and bytes are those of the entry.
	publications, bytes int
}

func (r *reply) size() int { return replyBytes + r.bytes + len(r.packets) }

// A pipeline sends a connection's replies in order, while its reader goes on.
// It has a goroutine only while it has replies.
type pipeline struct {
	c *connection

	mu      sync.Mutex
	sent    sync.Cond
	replies []reply
	// bytes is the size of the replies that are not sent yet. It is 0 if no goroutine runs.
	bytes int
}

func (p *pipeline) start(c *connection) { p.c, p.sent.L = c, &p.mu }

// add returns once the reader may go on.
func (p *pipeline) add(r reply) {
	memory := p.c.hub.memory
	memory.storing.Add(int64(r.bytes))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes == 0 {
		go p.run()
	}
	p.replies, p.bytes = append(p.replies, r), p.bytes+r.size()
	for p.bytes > pipelineBytes || p.bytes > 0 && memory.isShort() {
		p.sent.Wait()
	}
}

// drain returns once every reply has been sent, or given up.
func (p *pipeline) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.bytes > 0 {
		p.sent.Wait()
	}
}

func (p *pipeline) run() {
	var failure error
	p.c.hub.memory.storers.Add(1)
	defer p.c.hub.memory.storers.Add(-1)
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.replies) > 0 {
		replies := p.takeNext()
		p.mu.Unlock()
		packets, size := replies[0].packets, 0
		for i := range replies {
			if failure == nil {
				failure = p.await(&replies[i])
			}
			// Given back before the write, so that a client which does not read holds none of it.
			p.c.hub.memory.storing.Add(-int64(replies[i].bytes))
			if size += replies[i].size(); i > 0 {
				packets = append(packets, replies[i].packets...)
			}
		}
		clear(replies)
		if failure != nil {
			p.c.end(failure) // what has no answer, the client sends again
		} else if _, err := p.c.writer.Write(packets); err != nil {
			p.c.fail(err)
		}
		p.mu.Lock()
		p.bytes -= size
		p.sent.Broadcast()
	}
	p.replies = nil
}

// takeNext takes the first reply, and those after it that are due at the same time.
func (p *pipeline) takeNext() []reply {
	count := 1
	for first := &p.replies[0]; count < len(p.replies); count++ {
		if next := &p.replies[count]; next.hasEntry && !first.entry.SharesRecord(next.entry) {
			break
		}
	}
	taken := p.replies[:count:count]
	p.replies = p.replies[count:]
	return taken
}

func (p *pipeline) await(r *reply) error {
	if !r.hasEntry {
		return nil
	}
	_, err := r.entry.Wait(p.c.ctx)
	if err == nil {
		p.c.hub.counts.published.Add(uint64(r.publications))
	}
	return err
}
