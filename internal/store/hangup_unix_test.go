//go:build unix

package store

import (
	"errors"
	"io"
	"net"
	"testing"
)

func TestHangingUpEndsOneConnectionAndNoOther(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skipf("this machine cannot listen there: %v", err)
			}
			defer listener.Close()
			connect := func() (near, far net.Conn) {
				near, err := net.Dial("tcp", listener.Addr().String())
				if err == nil {
					far, err = listener.Accept()
				}
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _, _ = near.Close(), far.Close() })
				return near, far
			}
			stalled, stalledFar := connect()
			other, otherFar := connect()
			failed := make(chan error)
			go func() {
				_, err := stalledFar.Write(make([]byte, 64<<20))
				failed <- err
			}()
			if !hangUp(stalled.LocalAddr().(*net.TCPAddr).AddrPort()) {
				t.Fatal("it finds no connection")
			}
			if <-failed == nil {
				t.Error("the write went through")
			}
			_, writeErr := otherFar.Write([]byte("x"))
			_, readErr := io.ReadFull(other, make([]byte, 1))
			if err := errors.Join(writeErr, readErr); err != nil {
				t.Errorf("the other connection: %v", err)
			}
		})
	}
}
