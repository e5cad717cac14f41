package httpconn

import (
	"net"
	"time"
)

// A socket is a connection that can also be read without waiting. It lies
// under TLS, so that polling also finds what TLS has buffered.
type socket struct {
	net.Conn
	// While polling, Read returns os.ErrDeadlineExceeded if nothing has come.
	polling bool
	poll    func(p []byte) (int, error)
}

func newSocket(conn net.Conn) *socket {
	return &socket{Conn: conn, poll: pollerOf(conn)}
}

func (s *socket) Read(p []byte) (int, error) {
	if s.polling {
		return s.poll(p)
	}
	return s.Conn.Read(p)
}

// pollByDeadline works on any connection. It must wait a little, since Go does
// not try to read once a deadline has passed.
func pollByDeadline(conn net.Conn) func([]byte) (int, error) {
	return func(p []byte) (int, error) {
		if err := conn.SetReadDeadline(time.Now().Add(time.Millisecond)); err != nil {
			return 0, err
		}
		return conn.Read(p)
	}
}
