package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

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

func TestOnlySomePullsAtOnceMayBeLargerThanTheirRoom(t *testing.T) {
	const inboxes = 120
	b, ctx := open(t, broker.Options{MemoryBytes: 512 << 20}), operator(t)
	for i := range inboxes {
		must(b.Create(ctx, define(fmt.Sprint("s", i), "[n,eq,1]", fmt.Sprint("box", i))))
	}
	must(b.Create(ctx, define("small", "[n,eq,2]", "small")))
	must(b.Publish(ctx, batchOf(fmt.Sprintf(`{"n":1,"padding":"%01000000d"}`, 0), `{"n":2}`), broker.RequestID{}))
	answers := make(chan broker.Pulled)
	for i := range inboxes {
		go func() { answers <- must(b.Pull(ctx, broker.PullRequest{Inbox: fmt.Sprint("box", i)})) }()
	}
	var sending []broker.Pulled
	for broker.OversizedPullsLeft(b) > 0 {
		sending = append(sending, <-answers)
	}
	if small := must(b.Pull(ctx, broker.PullRequest{Inbox: "small"})); len(small.Briefs) != 1 {
		t.Errorf("a small pull gets %d notifications", len(small.Briefs))
	}
	claimed := 0
	for i := range inboxes {
		claimed += int(must(b.Get(ctx, fmt.Sprint("s", i))).InDoubt)
	}
	if claimed > inboxes*2/3 {
		t.Errorf("%d are being sent at once", claimed)
	}
	for left := inboxes; left > 0; left-- {
		if len(sending) == 0 {
			sending = append(sending, <-answers)
		}
		if len(sending[0].Briefs) != 1 {
			t.Fatalf("a pull gets %d notifications", len(sending[0].Briefs))
		}
		sending[0].Recycle()
		sending = sending[1:]
	}
}
