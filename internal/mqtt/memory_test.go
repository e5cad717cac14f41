package mqtt

import (
	"testing"

	"github.com/tidings/tidings/internal/access"
)

func TestOneTokenCannotTakeAllTheRoomForLargePackets(t *testing.T) {
	var m Memory
	greedy, other := new(access.Principal), new(access.Principal)
	taken := 0
	for taken <= m.arrivingBytes() && m.reserve(greedy, MaxPacketBytes) {
		taken += MaxPacketBytes
	}
	if taken != m.arrivingBytes()/2 || !m.reserve(other, MaxPacketBytes) {
		t.Fatalf("one token took %d bytes, or left none for another", taken)
	}
	m.release(greedy, taken)
	m.release(other, MaxPacketBytes)
	if m.arriving != 0 || len(m.byToken) != 0 {
		t.Errorf("%d bytes of %d tokens are still counted", m.arriving, len(m.byToken))
	}
}
