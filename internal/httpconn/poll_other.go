//go:build !unix

package httpconn

import "net"

func pollerOf(conn net.Conn) func([]byte) (int, error) { return pollByDeadline(conn) }
