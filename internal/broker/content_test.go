package broker_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAPullOfRareMatchesDoesNotKeepTheirBlocksInMemory(t *testing.T) {
	const blocks = 400
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("rare", "[n,>=,0]", "")))
	filler := `{"filler":"` + strings.Repeat("x", 256<<10) + `"}`
	for n := range blocks {
		must(b.Publish(ctx, batchOf(fmt.Sprintf(`{"n":%d}`, n), filler), broker.RequestID{}))
	}
	pulled := must(b.PullBriefs(ctx, broker.PullRequest{Inbox: "rare", Max: blocks}))
	with := liveBytes()
	if len(pulled.List.Briefs) != blocks {
		t.Fatalf("%d notifications", len(pulled.List.Briefs))
	}
	for n, brief := range pulled.List.Briefs {
		if want := fmt.Sprintf(`{"n":%d}`, n); string(brief.Event.Data) != want {
			t.Fatalf("got %s, want %s", brief.Event.Data, want)
		}
	}
	pulled.Recycle()
	if kept := with - liveBytes(); kept > 24<<20 {
		t.Errorf("the pull kept %d MiB in memory", kept>>20)
	}
}
