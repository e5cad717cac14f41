package bodies

import (
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// The positions contend for a few of the places of recent pages.
func TestAPoolSharesExactlyWhatIsHeld(t *testing.T) {
	r, p, holders, copies := testkit.Rand(t), NewPool(), map[uint64]int{}, map[uint64]*byte{}
	for range 20_000 {
		e := publication.Event{Position: uint64(1 + r.IntN(10) + r.IntN(4)*recentPages*pagePositions), Data: []byte("{}")}
		body := p.Share(&e)
		if shared := &body.Bytes[0] == copies[e.Position]; shared != (holders[e.Position] > 0) {
			t.Fatalf("position %d has %d holders, and shared is %v", e.Position, holders[e.Position], shared)
		}
		if holders[e.Position] > 0 && r.IntN(4) > 0 {
			p.Release(e.Position, 1)
			holders[e.Position]--
		} else {
			p.Hold(e.Position, body, 1)
			holders[e.Position]++
			copies[e.Position] = &body.Bytes[0]
		}
	}
	for position, count := range holders {
		for range count {
			p.Release(position, 1)
		}
	}
	if p.HeldBytes() != 0 || len(p.older) != 0 || p.recent != [recentPages]*page{} {
		t.Errorf("an empty pool has %d bytes, and %d older pages", p.HeldBytes(), len(p.older))
	}
}
