package broker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
)

func TestRepliesThatAreBeingSentMakeLaterOnesOfTheirSpaceShorter(t *testing.T) {
	const inboxes, publications = 14, 150
	openSpace, ctx := spaceOpener(t, broker.Options{MemoryBytes: 512 << 20}), operator(t)
	busy, other := openSpace("busy"), openSpace("other")
	for _, b := range []*broker.Broker{busy, other} {
		for i := range inboxes + 1 {
			d := define(fmt.Sprint("s", i), "[n,eq,1]", fmt.Sprint("box", i))
			d.EditNotes(func(n *subscription.Notes) { n.Description = strings.Repeat("x", subscription.MaxDescriptionBytes) })
			must(b.Create(ctx, d))
		}
		must(b.Publish(ctx, batchOf(slices.Repeat([]string{fmt.Sprintf(`{"n":1,"padding":"%0100000d"}`, 0)}, publications)...), broker.RequestID{}))
	}
	pull := func(b *broker.Broker, inbox int) broker.Pulled {
		return must(b.Pull(ctx, broker.PullRequest{Inbox: fmt.Sprint("box", inbox), Max: publications}))
	}
	var sending []broker.Pulled
	total := 0
	for i := range inboxes {
		sending = append(sending, pull(busy, i))
		total += len(sending[i].Briefs)
	}
	if first, last := sending[0], sending[inboxes-1]; len(first.Briefs) != publications || len(last.Briefs) != 1 || last.CaughtUp || total > 3*publications {
		t.Errorf("the first pull has %d, the last %d, and all %d", len(first.Briefs), len(last.Briefs), total)
	}
	short := must(busy.List(ctx, subscription.Query{}, "", 100))
	if short.Close(); len(short.Page) == 0 || len(short.Page) > inboxes || !short.More || short.Total != inboxes+1 {
		t.Errorf("a list has %d of %d; more: %t", len(short.Page), short.Total, short.More)
	}
	elsewhere := pull(other, 0)
	if len(elsewhere.Briefs) < publications/4 {
		t.Errorf("another space's pull has only %d", len(elsewhere.Briefs))
	}
	for _, pulled := range append(sending, elsewhere) {
		pulled.Recycle()
	}
	if got := len(pull(busy, inboxes).Briefs); got != publications {
		t.Errorf("once they are sent, a pull has %d", got)
	}
}

func TestATokensOversizedPullsWaitForEachOtherAlone(t *testing.T) {
	const inboxes = 80
	b, red, blue := open(t, broker.Options{MemoryBytes: 512 << 20}), tenant(t, "red", nil), tenant(t, "blue", nil)
	for i := range inboxes {
		must(b.Create(red, define(fmt.Sprint("s", i), "[n,eq,1]", fmt.Sprint("box", i))))
	}
	must(b.Create(red, define("small", "[n,eq,2]", "small")))
	must(b.Create(blue, define("blue", "[n,eq,1]", "blue")))
	must(b.Publish(red, batchOf(fmt.Sprintf(`{"n":1,"padding":"%01000000d"}`, 0), `{"n":2}`), broker.RequestID{}))

	var sending []broker.Pulled
	pull := func(ctx context.Context, inbox string) (broker.Pulled, error) {
		return b.Pull(ctx, broker.PullRequest{Inbox: inbox})
	}
	for i := 0; ; i++ {
		impatient, cancel := context.WithTimeout(red, time.Second)
		pulled, err := pull(impatient, fmt.Sprint("box", i))
		if cancel(); err != nil {
			break
		}
		if sending = append(sending, pulled); i == inboxes-1 {
			t.Fatal("none has to wait")
		}
	}
	if small, other := must(pull(red, "small")), must(pull(blue, "blue")); len(small.Briefs) != 1 || len(other.Briefs) != 1 {
		t.Errorf("a small pull gets %d notifications, and another token's %d", len(small.Briefs), len(other.Briefs))
	}
	waited := make(chan broker.Pulled)
	go func() { waited <- must(pull(red, fmt.Sprint("box", inboxes-1))) }()
	for _, pulled := range sending {
		pulled.Recycle()
	}
	if got := len((<-waited).Briefs); got != 1 {
		t.Errorf("the pull that waited gets %d notifications", got)
	}
}
