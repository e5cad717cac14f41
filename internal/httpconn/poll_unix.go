//go:build unix

package httpconn

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// pollerOf reads the descriptor itself, which Go keeps non-blocking.
func pollerOf(conn net.Conn) func([]byte) (int, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return pollByDeadline(conn)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return pollByDeadline(conn)
	}
	return func(p []byte) (n int, err error) {
		if closed := raw.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), p) }); closed != nil {
			return 0, closed
		}
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return 0, os.ErrDeadlineExceeded
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		return n, nil
	}
}
