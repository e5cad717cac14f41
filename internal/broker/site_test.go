package broker_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/federation"
)

func TestASpaceWithNoLinksWritesNothingForThem(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	f, before := b.Federation(), b.Stats().Records
	f.OnLinks(func() { t.Error("the links were woken") })

	created := must(b.Create(ctx, define("s", "[n,>,0]", "")))
	changed := must(b.Update(ctx, "s", setFilter("[n,>,1]")))
	must(b.Publish(ctx, batchOf(`{"n":2}`), broker.RequestID{}))
	if !created.Propagated || !changed.Propagated || !f.AwaitAllPropagated(ctx, time.Minute) || f.Site() == "" {
		t.Errorf("the site %q has %+v, and then %+v", f.Site(), created, changed)
	}
	if written := b.Stats().Records - before; written != 3 {
		t.Errorf("three requests wrote %d records", written)
	}
	must(0, f.Look(ctx, func(v broker.SiteView) {
		if v.Ledger.Site() != (federation.Site{}) || v.Ledger.Widenings() != 0 {
			t.Errorf("the ledger of links is %+v", v.Ledger)
		}
	}))
}
