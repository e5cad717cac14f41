package broker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func TestHeldKeepsToTheOwnerAndItsFilter(t *testing.T) {
	b := openRaised(t, broker.Options{})
	red := tenant(t, "red", must(access.ParseFilter("[team,eq,red]")))
	must(b.Create(red, define("s", "[k,eq,$K] * 3", "")))
	must(b.Publish(operator(t), batchOf(`{"team":"red","k":1}`, `{"team":"blue","k":2}`), broker.RequestID{}))
	for _, caller := range []context.Context{red, operator(t)} {
		if held := must(b.Held(caller, "s", 10)); held.Total != 1 || string(held.Keys[0].Variables) != `{"K":1}` {
			t.Errorf("got %+v", held)
		}
	}
	_, err := b.Held(tenant(t, "blue", nil), "s", 10)
	wantCode(t, "another's subscription", err, problem.NotFound)
}

// The race detector would see a look at a feed that a lane is running.
func TestHeldIsWholeWhileAFeedReadsHistory(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	const count = 15_000
	var all []string
	for k := range count {
		all = append(all, fmt.Sprintf(`{"k":%d}`, k))
	}
	must(b.Publish(ctx, batchOf(all...), broker.RequestID{}))
	d := define("s", "[k,eq,$K] * 2", "")
	d.From = subscription.Bound{Kind: subscription.Earliest}
	must(b.Create(ctx, d))
	testkit.Eventually(t, "the end of history", func() bool {
		held := must(b.Held(ctx, "s", 1))
		if held.Total != int(held.Position) || held.Position+held.Lag != count {
			t.Fatalf("got %+v", held)
		}
		return held.Lag == 0
	})
}
