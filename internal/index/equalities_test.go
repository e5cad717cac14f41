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
		record := candidate{header: m.header(ref(m.held[0].handle))}
		if !m.own.satisfied(record) {
			t.Fatalf("%d bytes differ from themselves", length)
		}
		for at := range length {
			if m.own.event.values[0].text = text[:at] + "b" + text[at+1:]; m.own.satisfied(record) {
				t.Errorf("byte %d of %d was not compared", at, length)
			}
		}
	}
}
