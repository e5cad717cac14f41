package prefetch

import "testing"

func TestAnyPointerIsSafeAndStaysOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(1, func() {
		var local [300]byte
		Value(&local)
		Value((*[300]byte)(nil))
		Line(&local)
		Successor(&local, len(local))
		Bytes(&local, 0)
		Bytes(&local, 1<<16)
		Slice(local[:], 100)
		Slice([]int(nil), 100)
		Text("")
		Each([]*byte{nil, &local[299]})
		Each([]*byte(nil))
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
