//go:build !linux

package port

import "net"

// stopListening leaves it to Close: only Linux is known to shut down a socket that listens.
func stopListening(*net.TCPListener) {}
