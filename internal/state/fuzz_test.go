package state_test

import (
	"runtime"
	"testing"

	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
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
			watch, err := n.OpenWatch(filter, parse(filter.Text), cursor)
			if err != nil {
				return
			}
			n.CloseWatch(watch)
			n.query(filter, cursor)
		}
		n.checkEmpty()
	})
}

func FuzzRestore(f *testing.F) {
	for seed := range uint64(8) {
		w := newWorld(seed, tinyQueues)
		w.play(150)
		f.Add(w.nodes[0].wholeSnapshot().data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s, err := state.Restore(state.Options{CompileGuard: compileGuard}, data)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4<<20+4096*uint64(len(data)) {
			t.Fatalf("%d bytes take %d to restore", len(data), after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil {
			return
		}
		s.List("", 100, "")
		s.OfferInbox("a", 100, 1<<20)
		s.BeginSnapshot()
		again, _ := s.ContinueSnapshot(1 << 30)
		if _, err := state.Restore(state.Options{CompileGuard: compileGuard}, again); err != nil {
			t.Fatalf("the restored state's own snapshot: %v", err)
		}
	})
}
