package index

import (
	"fmt"
	"strings"
	"testing"
)

// Hashes tell nearly all texts apart first, so the values are changed after the scan has hashed them.
func TestEqualityLooksAtEveryByte(t *testing.T) {
	for length := range 2 * maxQuickText {
		m, text := newModel(t), strings.Repeat("a", length)
		m.add(fmt.Sprintf("[s,eq,'%s']", text))
		m.check(`{"s":"` + text + `"}`)
		holds := func() bool { return len(m.own.verify(nil)) == 1 }
		if !holds() {
			t.Fatalf("%d bytes differ from themselves", length)
		}
		for at := range length {
			if m.own.event.values[0].text = text[:at] + "b" + text[at+1:]; holds() {
				t.Errorf("byte %d of %d was not compared", at, length)
			}
		}
	}
}
