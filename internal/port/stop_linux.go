package port

import (
	"net"
	"syscall"
)

// stopListening frees the port even if another process has the socket open, as
// every child process has from its fork to its exec. Closing alone would not.
func stopListening(l *net.TCPListener) {
	if raw, err := l.SyscallConn(); err == nil {
		// If this fails, the port is free once the child lets go.
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
}
