//go:build linux

package isolation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

// subscribeToTheLimit adds batches to an inbox until one is refused, and returns how many subscriptions it made. More than most is a failure.
func (b *broker) subscribeToTheLimit(inbox string, batch, most int, filter func(int) string) int {
	for count := 0; ; count += batch {
		all := make([]client.Definition, batch)
		for i := range all {
			all[i] = client.Definition{Name: fmt.Sprint("s", count+i), Filter: filter(count + i), Consumer: client.Consumer{Inbox: inbox}}
		}
		if err := b.once.CreateAll(b.patiently(), all); codeOf(err) == "limit_reached" {
			return count
		} else if err != nil || count > most {
			b.t.Fatalf("with %d subscriptions, more get %v", count, err)
		}
	}
}

func numbered(count int) []byte {
	return lines(count, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
}

// Each of these filters has about 100 bytes, and compiles to hundreds of kilobytes.
func TestLargeRegularExpressionsStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	b := serveUnderLimit(t)
	create := func(first, count int, distinct bool) error {
		var all []client.Definition
		for i := first; i < first+count; i++ {
			filter := `[k,matches,'^\pL{90}$'][k,not matches,'` + strings.Repeat("x{1000}", 8) + `']`
			if distinct {
				filter = strings.ReplaceAll(filter, "']", fmt.Sprintf("(?:%d)?']", i))
			}
			all = append(all, client.Definition{Name: fmt.Sprint("s", i), Filter: filter})
		}
		return b.once.CreateAll(b.patiently(), all)
	}
	count := 1000
	if err := create(0, count, true); codeOf(err) != "limit_reached" {
		t.Fatalf("a request for more than there is gets %v", err)
	}
	b.Crash()
	check(t, "sharing one expression", create(0, count, false))
	for ; create(count, 10, true) == nil; count += 10 {
		if count > 3000 {
			t.Fatal("it never refuses")
		}
	}
	// Most of them fall behind, and are compiled again in a lane, and again after the crash.
	for round := range 2 {
		if round > 0 {
			b.Crash()
		}
		b.publish([]byte(`{"k":"` + strings.Repeat("é", 90) + `"}`))
		for _, name := range []string{"s0", "s999", "s1000", fmt.Sprint("s", count-1)} {
			if b.caughtUp(name); len(b.drain(name)) != 1 {
				t.Fatalf("%s does not get its one match", name)
			}
		}
	}
}

// Parsed, each of these filters takes several times what it does in an index.
func TestLongFiltersThatFallBehindStayUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	const batch, publications = 100, 12
	b := serveUnderLimit(t)
	other := b.startBystander()
	count := b.subscribeToTheLimit("long", batch, 100_000, func(i int) string {
		var filter strings.Builder
		for k := range 500 {
			fmt.Fprintf(&filter, "[n,<,%d]", 1_000_000+500*i+k)
		}
		return filter.String()
	})
	b.publish(numbered(publications))
	if got := len(b.drain("long")); got != count*publications {
		t.Errorf("%d subscriptions get %d matches", count, got)
	}
	other.wantServed()
}

func TestAllTheSubscriptionsThatFitCanFallBehindAtOnce(t *testing.T) {
	skipUnlessLong(t)
	const publications = 20
	b := serveUnderLimit(t)
	other := b.startBystander()
	check(t, "subscribing", b.once.CreateAll(b.patiently(), []client.Definition{{Name: "apart", Filter: "[n,>=,0]"}}))
	count := b.subscribeToTheLimit("all", 5000, 1_000_000, func(i int) string { return fmt.Sprintf("[n,<,%d][n,>=,0][k,isAbsent]", 1000+i) })
	t.Logf("%d subscriptions fit", count)
	b.publish(numbered(publications))
	if got := len(b.pull("all", "").Notifications); got == 0 {
		t.Error("a pull gets nothing")
	}
	other.wantServed()
	b.Crash()
	b.restartFromSnapshot()
	if got := len(b.drain("apart")); got != publications {
		t.Errorf("the one with an inbox of its own gets %d", got)
	}
}

// Each of these filters takes about a hundred times its length in an index.
func TestOneRequestForFiltersOfManyNamesStaysUnderTheMemoryLimit(t *testing.T) {
	skipIfShort(t)
	filter := func(i int) string {
		var text strings.Builder
		for k := range 20 {
			fmt.Fprintf(&text, "[a%dx%d%s,eq,1]", i, k, strings.Repeat(".a", 15))
		}
		return text.String()
	}
	b := serveUnderLimit(t)
	if count := b.subscribeToTheLimit("all", 10_000, 100_000, filter); count != 0 {
		t.Errorf("%d are accepted", count)
	}
	if count := b.subscribeToTheLimit("all", 500, 100_000, filter); count < 1000 {
		t.Errorf("only %d are accepted", count)
	}
	b.Crash()
	b.publish(numbered(1))
}
