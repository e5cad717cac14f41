//go:build linux || darwin

package publication

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// Documents lie against a page that cannot be read, so one byte too many is a crash.
func TestNothingIsReadOutsideADocument(t *testing.T) {
	const room = 1 << 20
	page := syscall.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, page+room+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := errors.Join(syscall.Mprotect(memory[:page], syscall.PROT_NONE), syscall.Mprotect(memory[page+room:], syscall.PROT_NONE)); err != nil {
		t.Fatal(err)
	}
	d := jsonDrawer{Rand: testkit.Rand(t)}
	for _, place := range []func([]byte) []byte{
		func(src []byte) []byte { return append(memory[page:page], src...) },
		func(src []byte) []byte { return append(memory[page+room-len(src):][:0], src...) },
	} {
		p := pathChecker{place: place}
		for length := range 3 * blockBytes {
			src := fmt.Appendf(nil, `{"a":[{"b":"%s\\"}]}`, strings.Repeat("x", length))
			for cut := range 8 {
				p.check(t, src[:len(src)-cut])
			}
		}
		for range 300 {
			p.check(t, d.document())
		}
	}
}
