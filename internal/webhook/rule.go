package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// A Rule says which addresses may be called. Anyone who can subscribe can make
// the broker send requests, so it must not reach what they could not. The zero
// Rule allows only the public internet.
type Rule struct {
	// Local is for a broker that listens on loopback alone. Its users are on
	// this machine already, so loopback and private ranges are open to them.
	Local bool
	// Allow opens loopback and private ranges to any other broker.
	Allow []netip.Prefix
}

var (
	// internal lists what is not the public internet, beyond what netip knows.
	internal = prefixes(
		"0.0.0.0/8",      // this machine
		"100.64.0.0/10",  // carrier-grade NAT
		"192.0.0.0/24",   // protocol assignments
		"198.18.0.0/15",  // benchmarking
		"240.0.0.0/4",    // reserved
		"::/128",         // this machine
		"64:ff9b:1::/48", // a network's own NAT64
		"2001::/32",      // Teredo
		"fec0::/10",      // site-local
	)
	// These end with an IPv4 address: compatible, translated, and NAT64.
	endInIPv4 = prefixes("::/96", "::ffff:0:0:0/96", "64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	broadcast = netip.MustParseAddr("255.255.255.255")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func within(list []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(address) })
}

// destination returns the IPv4 address that an IPv6 one is a way to reach, if any.
func destination(address netip.Addr) netip.Addr {
	b := address.As16()
	switch {
	case address.IsLoopback() || address.IsUnspecified():
		return address
	case within(endInIPv4, address):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(b[2:6]))
	default:
		return address
	}
}

// A reach says who can call an address.
type reach int

const (
	public reach = iota
	private
	linkLocal
	manyMachines
)

func reachOf(address netip.Addr) reach {
	switch {
	case address.IsLinkLocalUnicast():
		return linkLocal
	case address.IsMulticast() || address == broadcast:
		return manyMachines
	case address.IsLoopback() || address.IsPrivate() || within(internal, address):
		return private
	}
	return public
}

func (r Rule) check(dialled netip.Addr) error {
	dialled = dialled.WithZone("").Unmap()
	switch address := destination(dialled); reachOf(address) {
	case linkLocal:
		return fmt.Errorf("%s is a link-local address, which webhooks may never call", dialled)
	case manyMachines:
		return fmt.Errorf("%s is not the address of one machine", dialled)
	case private:
		if r.Local || within(r.Allow, address) || within(r.Allow, dialled) {
			return nil
		}
		return fmt.Errorf("%s is a loopback or private address; to call it, start the broker with --allow-webhook %s",
			dialled, netip.PrefixFrom(dialled, dialled.BitLen()))
	default:
		return nil
	}
}

const dialTimeout = 10 * time.Second

// A dialer resolves a name itself and connects to the very addresses that it
// checked, so a name that changes its answer gains nothing.
type dialer struct {
	rule    Rule
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	connect func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d *dialer) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := d.lookup(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	// One silent address must leave time for the others.
	share := dialTimeout / time.Duration(min(max(len(addresses), 1), 4))
	failure := errors.New("the name has no address")
	for i, address := range addresses {
		if err := d.rule.check(address); err != nil {
			if i == 0 {
				failure = err
			}
			continue
		}
		limited, cancel := context.WithTimeout(ctx, share)
		conn, err := d.connect(limited, network, net.JoinHostPort(address.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		failure = err
	}
	return nil, failure
}

// Dial connects to a host and port, if the rule allows an address that the host has.
func (r Rule) Dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	return r.dialer().dial(ctx, network, hostPort)
}

// CheckHost refuses a host that is an address which may not be called. A name is judged at each Dial.
func (r Rule) CheckHost(host string) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return r.check(address)
	}
	return nil
}

func (r Rule) dialer() *dialer {
	return &dialer{rule: r, lookup: net.DefaultResolver.LookupNetIP, connect: new(net.Dialer).DialContext}
}
