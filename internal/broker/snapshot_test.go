package broker

import (
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
)

func TestManyTinyRecordsMakeASnapshotDue(t *testing.T) {
	h, err := OpenHost(Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	b, err := h.openJournal(t.Context(), DefaultSpace)
	if err != nil {
		t.Fatal(err)
	}
	defer b.closeJournal() //nolint:errcheck // nothing was written
	for number := uint64(1); !b.snapshots.due(); number++ {
		if number > 20_000 {
			t.Fatal("a restart would replay all of them")
		}
		header := entry.Header{Writer: 1, Counter: number}
		if err := b.applyGroup(header, []*proposal{{entry: &entry.Tick{}}}, &history.Record{Number: number, Bytes: 20}); err != nil {
			t.Fatal(err)
		}
	}
}
