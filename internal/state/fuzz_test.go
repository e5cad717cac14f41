package state_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func FuzzParseCursor(f *testing.F) {
	w := newWorld(1, roomyQueues)
	w.stream(20)
	n := w.nodes[0]
	filters := []subscription.Filter{{Text: "[k,eq,a]"}, {Text: "{[k,eq,a]} -> !{[k,eq,b]} within 1s"}}
	for _, filter := range filters {
		for _, found := range n.query(filter, n.NewCursor(1, earliest, subscription.Bound{Kind: subscription.Now}))[:3] {
			f.Add(found.Cursor)
		}
	}
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		cursor, err := state.ParseCursor(text)
		if err != nil {
			return
		}
		if again, err := state.ParseCursor(cursor.String()); err != nil || again != cursor {
			t.Fatalf("%+v reads back as %+v, %v", cursor, again, err)
		}
		// Clients can make cursors up, and none may harm the node.
		for _, filter := range filters {
			watch, err := n.OpenWatch(filter, parse(filter), cursor)
			if err != nil {
				return
			}
			n.CloseWatch(watch)
			n.query(filter, cursor)
		}
		n.checkEmpty()
	})
}

func sampleSnapshots() (samples []*snapshot) {
	for seed := range uint64(6) {
		w := [...]func(uint64, ...int) *world{newWorld, newOldWorld}[seed%2](seed, tinyQueues)
		w.play(120)
		samples = append(samples, w.nodes[0].wholeSnapshot())
	}
	return samples
}

// useRestored fails if damaged data gives a state that cannot be read or saved.
func useRestored(t *testing.T, at level.Level, data []byte) {
	options := state.Options{CompileGuard: compileGuard}
	s, err := (&snapshot{data: *bytes.NewBuffer(data), level: at}).restore(options)
	if err != nil {
		return
	}
	s.List("", 100, "")
	s.OfferInbox("a", 100, 1<<20, state.Share{})
	s.BeginSnapshot()
	again := &snapshot{level: s.Level()}
	piece, _ := s.ContinueSnapshot(1 << 30)
	if _, err = piece.WriteTo(&again.data); err == nil {
		_, err = again.restore(options)
	}
	if err != nil {
		t.Fatalf("the restored state's own snapshot: %v", err)
	}
}

func TestADamagedSnapshotIsRefusedOrUsable(t *testing.T) {
	r := testkit.Rand(t)
	for _, stored := range sampleSnapshots() {
		sample := stored.data.Bytes()
		for range 10 * seedCount() {
			damaged := slices.Clone(sample)
			damaged[r.IntN(len(damaged))] = byte(r.IntN(1 << r.IntN(9)))
			useRestored(t, stored.level, damaged)
			useRestored(t, stored.level, sample[:r.IntN(len(sample))])
		}
	}
}

func FuzzRestore(f *testing.F) {
	for _, sample := range sampleSnapshots() {
		f.Add(uint8(sample.level), sample.data.Bytes())
	}
	f.Fuzz(func(t *testing.T, at uint8, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		useRestored(t, level.Level(at), data)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4<<20+4096*uint64(len(data)) {
			t.Fatalf("%d bytes take %d to restore", len(data), after.TotalAlloc-before.TotalAlloc)
		}
	})
}
