package process

import (
	"fmt"
	"syscall"
)

// FreeAddress returns a loopback address on which nothing listens, and keeps it for
// the caller, also while a server there restarts. A socket that is bound but does not
// listen stays open for that: Linux then picks the port for no one, in any process,
// and still gives it to a server that asks for it by number.
func FreeAddress() string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err == nil {
		err = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	if err == nil {
		err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	}
	var bound syscall.Sockaddr
	if err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		panic(fmt.Errorf("reserve a port: %w", err))
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}
