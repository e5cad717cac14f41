//go:build linux

package isolation

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
)

// Small segments and a small buffer keep the kernel from reading on the client's behalf.
var narrowDialer = net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(socket uintptr) {
		_ = syscall.SetsockoptInt(int(socket), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1000) // without them it only stalls later
		_ = syscall.SetsockoptInt(int(socket), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096)
	})
}}

// askNarrowly sends a GET on a connection of its own, and reads nothing.
func (b *broker) askNarrowly(path string) net.Conn {
	b.t.Helper()
	return b.sendNarrowly(1, b.head(http.MethodGet, path, 0))[0]
}

// stallWatch opens a watch, and reads no more than its headers.
func (b *broker) stallWatch(filter string) net.Conn {
	b.t.Helper()
	conn := b.askNarrowly("/v1/watch?filter=" + url.QueryEscape(filter))
	if status := b.statusOn(conn); status != http.StatusOK {
		b.t.Fatalf("a watch got %d", status)
	}
	return conn
}

func TestStalledWatchesDoNotHoldUpPublishers(t *testing.T) {
	skipIfShort(t)
	// Serving every watch before the next publisher takes many times this.
	const count, mostCPU = 30_000, 2 * time.Second
	b := serve(t)
	for range sized(2500, 5000) {
		b.stallWatch(everyTick)
	}
	healthy, err := b.Watch(b.patiently(), client.WatchRequest{Filter: everyTick})
	check(t, "starting a watch", err)
	defer healthy.Close()

	other := b.startBystander()
	published := b.publish(lines(count, func(i int) string { return fmt.Sprintf(`{"class":"tick","n":%d}`, i%10) }))
	for next := published.First; next <= published.Last; {
		n, err := healthy.Next()
		check(t, "reading the healthy watch", err)
		if n.Kind == client.Match && n.Position == next {
			next++
		} else if n.Kind != client.CaughtUp {
			t.Fatalf("in place of the match at %d came %s", next, n.Raw)
		}
	}
	other.wantServed()
	if other.mostCPU > mostCPU {
		t.Errorf("the broker used %v of CPU while one publish waited", other.mostCPU)
	}
}
