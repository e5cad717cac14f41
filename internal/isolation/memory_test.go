//go:build linux

package isolation

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

// noise returns text that hardly compresses.
func noise(seed, size int) string {
	raw := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(raw) // it never fails
	return base64.StdEncoding.EncodeToString(raw)
}

// orders returns count orders of about a size, with ids from first on. They
// repeat a few texts, which spares the disk and not the memory.
func orders(first, count, sizeBytes int) []byte {
	texts := []string{noise(0, sizeBytes), noise(1, sizeBytes), noise(2, sizeBytes)}
	return lines(count, func(i int) string {
		return fmt.Sprintf(`{"class":"order","id":%d,"text":"%s"}`, first+i, texts[i%len(texts)])
	})
}

const (
	paidOrders = "{[class,eq,order][id,eq,$I]} -> {[class,eq,payment][id,eq,$I]}"
	// Nothing completes this, and it has no window, so it holds every order.
	misspelt = "{[class,eq,order][id,eq,$I]} -> {[class,eq,paymnet][id,eq,$I]}"
)

func TestAPublicationThatManyPatternsHoldIsStoredOnce(t *testing.T) {
	skipIfShort(t)
	const held = 1000
	b := serveUnderLimit(t)
	names := b.subscribe("paid", 250, paidOrders)
	b.publish(lines(held, func(i int) string { return fmt.Sprintf(`{"class":"order","id":%d,"text":%q}`, i, noise(i, 2000)) }))
	for _, name := range names {
		b.caughtUp(name)
	}
	b.restartFromSnapshot()
	b.restartFromSnapshot() // what a snapshot gave must be shared too
	b.Crash()

	payment := b.publish([]byte(`{"class":"payment","id":0}`))
	for _, name := range names {
		if s := b.caughtUp(name); s.Holding != held {
			t.Fatalf("%s holds %d orders, not %d", name, s.Holding, held)
		}
		if got, want := outline(b.pull(name, "").Notifications), fmt.Sprintf("match 1: 1 %d\n", payment.First); got != want {
			t.Fatalf("%s got %q, not %q", name, got, want)
		}
	}
	b.wantFolderUnder(50 << 20)
}

func TestAPatternThatHoldsEverythingStaysUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const batch, orderBytes = 1000, 4000
	count := sized(80_000, 200_000)
	b := serveUnderLimit(t)
	b.subscribe("misspelt", 1, misspelt)
	b.subscribe("modest", 1, "{[class,eq,order][id,eq,$I][id,<,10]} -> {[class,eq,payment][id,eq,$I]}")
	for first := 0; first < count; first += batch {
		b.publish(orders(first, batch, orderBytes))
	}
	before := b.caughtUp("misspelt")
	t.Logf("it holds %d of %d orders, in %d MiB", before.Holding, count, before.HoldingBytes>>20)
	if before.Holding == 0 || before.Holding >= count || before.HoldingBytes < int64(before.Holding*orderBytes) {
		t.Fatalf("of %d orders, it shows %+v", count, before)
	}
	b.Crash()
	b.caughtUp("misspelt")
	b.restartFromSnapshot()

	// The largest user gave way, oldest first, and was told.
	b.publish(fmt.Appendf(nil, `{"class":"payment","id":0}`+"\n"+`{"class":"paymnet","id":0}`+"\n"+`{"class":"paymnet","id":%d}`, count-1))
	if got := outline(b.drain("modest")); !strings.HasPrefix(got, "match 1: 1 ") {
		t.Errorf("the modest pattern got %q", got)
	}
	wantGapsThenMatchOf(t, b.drain("misspelt"), uint64(count))

	query, err := b.once.Watch(b.patiently(), client.WatchRequest{Filter: misspelt, From: "earliest", Until: "now"})
	check(t, "starting a query", err)
	for n, failure := range query.All() {
		if err = failure; n.Kind == client.End || n.Kind == client.Gap {
			t.Errorf("a query that holds too much gave %s", n.Raw)
		}
	}
	if codeOf(err) != "too_large" {
		t.Errorf("a query that holds too much ended with %v", err)
	}
	b.publish([]byte(`{"class":"another"}`))
}

// Small publications make the keys, and not the bodies, most of what is held.
func TestWindowsAndClocksOfEndlessKeysStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const batch = 20_000
	count := sized(100_000, 1_000_000)
	filters := map[string]string{
		"windows": "[k,eq,$K][v,eq,$V] having distinct($V) > 1 and sum($V) > min($V) per $K within 1d",
		"clocks":  "[k,eq,$K] * 2 within 1d by ts per $K late 0s",
	}
	b := serveUnderLimit(t)
	for name, filter := range filters {
		b.subscribe(name, 1, filter)
	}
	for first := 0; first < count; first += batch {
		var body []byte
		for k := first; k < first+batch; k++ {
			body = fmt.Appendf(body, `{"k":%d,"v":1,"ts":1000}`+"\n", k)
		}
		b.publish(body)
	}
	for name := range filters {
		s := b.caughtUp(name)
		t.Logf("%s holds %d of %d, in %d MiB", name, s.Holding, count, s.HoldingBytes>>20)
	}
	b.restartFromSnapshot()
	b.publish(fmt.Appendf(nil, `{"k":%d,"v":2,"ts":1001}`, count-1))
	for name := range filters {
		if got := outline(b.drain(name)); !strings.HasPrefix(got, "gap 1") || strings.Count(got, "match") != 1 {
			t.Errorf("%s should lose its oldest keys, and match the newest; it got\n%s", name, got)
		}
	}
}

func wantGapsThenMatchOf(t *testing.T, all []client.Notification, position uint64) {
	t.Helper()
	first := slices.IndexFunc(all, func(n client.Notification) bool { return n.Kind != client.Gap })
	if first < 1 || first != len(all)-1 || all[first].Publications[0].Position != position {
		t.Errorf("want gaps, and then the match of the order at %d; got\n%.2000s", position, outline(all))
	}
}

func TestASubscriptionMaySetItsOwnAllowance(t *testing.T) {
	const allowanceBytes, count = 100_000, 200
	b := serve(t)
	b.request(http.MethodPost, "/v1/subscriptions", fmt.Sprintf(`{"name":"small","filter":%q,"policy":{"max_holding":%d}}`, paidOrders, allowanceBytes))
	b.publish(orders(0, count, 4000))
	before := b.caughtUp("small")
	if before.HoldingBytes > allowanceBytes || before.HoldingBytes < allowanceBytes/2 {
		t.Errorf("with an allowance of %d bytes it shows %+v", allowanceBytes, before)
	}
	b.Crash()
	if after := b.caughtUp("small"); after.Holding != before.Holding || after.HoldingBytes != before.HoldingBytes {
		t.Errorf("it showed %+v, and after a restart %+v", before, after)
	}
	b.publish(fmt.Appendf(nil, `{"class":"payment","id":0}`+"\n"+`{"class":"payment","id":%d}`, count-1))
	wantGapsThenMatchOf(t, b.drain("small"), count)
}
