//go:build linux

package isolation

import (
	"bytes"
	"fmt"
	"testing"
)

// Such a request is a few kilobytes in the journal, and every restart meets it again.
func TestRequestsOfMillionsOfPublicationsStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const half = 2_750_000
	b := serveUnderLimit(t)
	b.subscribe("rare", 1, "[n,>,0]")
	empty, want := bytes.Repeat([]byte("{}\n"), half), ""
	for i := range sized(2, 6) {
		published := b.publish(bytes.Join([][]byte{empty, []byte(`{"n":1}`), empty}, []byte("\n")))
		want += fmt.Sprintf("match %d: %d\n", i+1, published.First+half)
	}
	b.Crash()
	if got := outline(b.drain("rare")); got != want {
		t.Errorf("it gets\n%sand not\n%s", got, want)
	}
}
