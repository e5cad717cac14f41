package broker_test

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
)

// openCrashed opens a copy of a running broker's folder. Closing that broker would take a snapshot, and leave nothing to replay.
func openCrashed(t *testing.T, dir string) *broker.Broker {
	crashed := t.TempDir()
	must(0, os.CopyFS(crashed, os.DirFS(dir)))
	b := must(broker.Open(t.Context(), broker.Options{Dir: crashed, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { must(0, b.Close()) })
	return b
}

// The tail has more records than the queue between reading and applying holds, and some larger than all of it.
func TestARestartAppliesRecordsOfEverySizeInOrder(t *testing.T) {
	ctx, logger := operator(t), slog.New(slog.DiscardHandler)
	dir := t.TempDir()
	b := must(broker.Open(t.Context(), broker.Options{Dir: dir, Logger: logger}))
	defer func() { must(0, b.Close()) }()
	must(b.Create(ctx, define("marked", "[mark,isPresent]", "")))
	padding := `{"padding":"` + strings.Repeat("x", 50<<10) + `"}`
	var want []uint64
	for i, paddings := range slices.Concat(make([]int, 50), []int{100, 100, 0, 40, 40}, make([]int, 50)) {
		publications := append(slices.Repeat([]string{padding}, paddings), fmt.Sprintf(`{"mark":%d}`, i))
		want = append(want, must(b.Publish(ctx, batchOf(publications...), broker.RequestID{})).Last)
	}
	replayed := openCrashed(t, dir)

	var got []uint64
	for _, n := range must(replayed.Pull(ctx, broker.PullRequest{Inbox: "marked", Max: 10_000})).Notifications() {
		got = append(got, n.Position)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
