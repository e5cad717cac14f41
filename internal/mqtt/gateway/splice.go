package gateway

import (
	"context"
	"net"
	"time"

	"github.com/tidings/tidings/internal/mqtt"
)

const (
	// A pump waits with a small buffer, since most connections are idle, and takes a large one while it is kept full.
	idleBufferBytes, busyBufferBytes = 1 << 10, 8 << 10
	// stallTime is how long one buffer may wait for a client that has been spliced.
	stallTime = 30 * time.Second
	// lastWordsTime is for the last packets of a client that no longer reads, such as its DISCONNECT.
	lastWordsTime = time.Second
)

// pump copies until a read fails, or returns the error of a write.
func pump(to, from net.Conn) error {
	idle := make([]byte, idleBufferBytes)
	for buffer := idle; ; {
		n, readErr := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
		}
		switch {
		case readErr != nil:
			return nil
		case n < idleBufferBytes:
			buffer = idle
		case len(buffer) == idleBufferBytes:
			buffer = make([]byte, busyBufferBytes)
		}
	}
}

// Splice joins a client to the member that serves it, until either has gone or ctx ends. It closes both.
func Splice(ctx context.Context, client, member net.Conn) {
	closeBoth := func() {
		_ = member.Close()
		_ = client.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	_ = client.SetDeadline(time.Time{}) // a closed connection fails the read
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		// If it is the member that has gone, its last packets are still on their way to the client.
		if pump(member, client) == nil {
			_ = member.Close()
		}
	}()
	if pump(impatient{client}, member) == nil {
		mqtt.Linger(client)
		return
	}
	select {
	case <-sent:
	case <-time.After(lastWordsTime):
	}
}

// An impatient connection gives up on a write after stallTime. The member that
// serves a client cannot end a write here by closing its own stream.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallTime)); err != nil {
		return 0, err
	}
	defer func() { _ = c.SetWriteDeadline(time.Time{}) }() // a closed connection fails the next write
	return c.Conn.Write(p)
}
