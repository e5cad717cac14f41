package port

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"github.com/tidings/tidings/internal/testkit/process"
)

func TestThePortIsFreeThoughACopyOfTheSocketIsOpen(t *testing.T) {
	l, err := Listen(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(process.FreeAddress())))
	if err != nil {
		t.Fatal(err)
	}
	copied, err := l.(*listener).Listener.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer copied.Close()
	accepted := make(chan error)
	go func() {
		_, err := l.Accept()
		accepted <- err
	}()
	if err := errors.Join(l.Close(), l.Close()); err != nil {
		t.Fatal(err)
	}
	if err := <-accepted; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept ended with %v", err)
	}
	again, err := net.Listen("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	again.Close()
}
