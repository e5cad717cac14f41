package store

import "net/netip"

// hangUp cannot find a socket here, so only the pings end a route.
func hangUp(netip.AddrPort) (found bool) { return false }
