package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestRareMatchesDoNotKeepTheirBlocksInMemory(t *testing.T) {
	const blocks = 300
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("rare", "[n,>=,0]", "")))
	watch := must(b.Watch(ctx, broker.WatchRequest{Filter: "[n,>=,0]"}))
	defer watch.Close()
	filler := `{"filler":"` + strings.Repeat("x", 256<<10) + `"}`
	for n := range blocks {
		must(b.Publish(ctx, batchOf(fmt.Sprintf(`{"n":%d}`, n), filler), broker.RequestID{}))
	}
	for name, take := range map[string]func() (events []publication.Event){
		"a pull": func() (events []publication.Event) {
			for _, n := range must(b.Pull(ctx, broker.PullRequest{Inbox: "rare", Max: blocks})).Notifications() {
				events = append(events, n.Events...)
			}
			return events
		},
		"a watch": func() (events []publication.Event) {
			for len(events) < blocks {
				for n := range watch.Notifications(must(watch.Next(ctx))) {
					events = append(events, n.Events...)
				}
			}
			return events
		},
	} {
		before := testkit.LiveBytes()
		events := take()
		if kept := testkit.LiveBytes() - before; kept > 16<<20 || len(events) != blocks {
			t.Errorf("%s of %d keeps %d MiB in memory", name, len(events), kept>>20)
		}
		for n, event := range events {
			if want := fmt.Sprintf(`{"n":%d}`, n); string(event.Data) != want {
				t.Fatalf("%s got %s, want %s", name, event.Data, want)
			}
		}
	}
}
