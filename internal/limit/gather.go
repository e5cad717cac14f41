package limit

import (
	"cmp"
	"context"
	"sync"
)

// maxGatheredBytes bounds what Gather copies. More than that is worth its own system call.
const maxGatheredBytes = 80 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Gather sends all that write writes and flushes with one system call. net/http
// would make three for a chunk of over 4 KiB, each of which wakes the reader.
func Gather(ctx context.Context, write func() error) error {
	c := connOf(ctx)
	if c == nil || c.server.options.TLS != nil { // TLS also writes from other goroutines
		return write()
	}
	c.gathered = gatherBuffers.Get().(*[]byte)
	defer func() {
		gatherBuffers.Put(c.gathered)
		c.gathered = nil
	}()
	*c.gathered = (*c.gathered)[:0]
	err := write()
	c.replyBytes.Store(int64(c.reply.behind + cap(*c.gathered)))
	defer c.replyBytes.Store(0)
	return cmp.Or(err, c.writeGathered())
}

func (c *conn) gather(p []byte) (int, error) {
	if len(*c.gathered)+len(p) <= maxGatheredBytes {
		*c.gathered = append(*c.gathered, p...)
		return len(p), nil
	}
	if err := c.writeGathered(); err != nil {
		return 0, err
	}
	return c.writeNow(p)
}

func (c *conn) writeGathered() error {
	_, err := c.writeNow(*c.gathered)
	if *c.gathered = (*c.gathered)[:0]; err != nil {
		_ = c.Close() // net/http believes that it was written, and would go on after the hole
	}
	return err
}
