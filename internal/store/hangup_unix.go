//go:build unix

package store

import (
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// hangUp shuts down this process's TCP connection to an address, if it has one.
// NATS has no call that ends a route, and does not give out its socket.
func hangUp(peer netip.AddrPort) (found bool) {
	open, _ := os.ReadDir("/dev/fd") // without it, the pings end the route later
	for _, entry := range open {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || peerOf(fd) != peer {
			continue
		}
		// The number may pass to another socket at any moment, and a copy's cannot.
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if peerOf(own) == peer && unix.Shutdown(own, unix.SHUT_RDWR) == nil {
			found = true
		}
		_ = unix.Close(own) // nothing was written to it
	}
	return found
}

func peerOf(fd int) netip.AddrPort {
	address, _ := unix.Getpeername(fd) // what is no connection has none
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
