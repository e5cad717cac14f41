//go:build !linux

package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// Ports that are fixed before their processes start are taken from below the
// range that the system hands out meanwhile.
var lastPort = func() *atomic.Int32 {
	port := new(atomic.Int32)
	port.Store(12000 + rand.Int32N(18000))
	return port
}()

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", lastPort.Add(1))
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
}
