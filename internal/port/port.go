// Package port listens on TCP ports that are free again as soon as they are closed.
package port

import (
	"net"
	"sync"
	"sync/atomic"
)

// Listen returns a listener whose Close may be called by several goroutines.
// Each call returns only once the port is free.
func Listen(address *net.TCPAddr) (net.Listener, error) {
	tcp, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	l := &listener{Listener: tcp}
	l.close = sync.OnceValue(func() error {
		l.closing.Store(true)
		stopListening(tcp)
		return tcp.Close()
	})
	return l, nil
}

type listener struct {
	net.Listener
	closing atomic.Bool
	close   func() error
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && l.closing.Load() {
		return nil, net.ErrClosed // a socket that has stopped listening says "invalid argument"
	}
	return conn, err
}

func (l *listener) Close() error { return l.close() }
