//go:build linux

package isolation

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const everyTick = "[class,eq,tick]"

// ticks returns what fills one pull.
func ticks() []byte {
	return lines(maxPull, func(i int) string { return fmt.Sprintf(`{"class":"tick","n":%d}`, i) })
}

// consume publishes a pull's worth at a time, and takes it from the subscription "healthy".
func (b *broker) consume(rounds int) (fullPulls int, perSecond float64) {
	b.t.Helper()
	const mostPullsInARound = 50
	body, began := ticks(), time.Now()
	var receipt string
	for range rounds {
		published := b.publish(body)
		for next, pulls := published.First, 0; next <= published.Last; pulls++ {
			if pulls == mostPullsInARound {
				b.t.Fatalf("%d pulls got %d of %d notifications", pulls, next-published.First, maxPull)
			}
			pulled, err := b.once.Pull(b.patiently(), "healthy", client.PullRequest{Max: maxPull, Ack: receipt, Wait: client.Duration(time.Minute)})
			check(b.t, "pulling", err)
			for _, n := range pulled.Notifications {
				if n.Kind != client.Match || n.Position != next {
					b.t.Fatalf("in place of the match at %d came %s", next, n.Raw)
				}
				next++
			}
			if receipt = pulled.Receipt; len(pulled.Notifications) == maxPull {
				fullPulls++
			}
		}
	}
	perSecond = float64(rounds*maxPull) / time.Since(began).Seconds()
	check(b.t, "acknowledging", b.once.Ack(b.patiently(), "healthy", receipt))
	return fullPulls, perSecond
}

func TestUnpulledSubscriptionsDoNotStarveAHealthyOne(t *testing.T) {
	skipIfShort(t)
	rounds := sized(6, 100)
	b := serve(t)
	b.subscribe("healthy", 1, everyTick)
	_, alone := b.consume(rounds)

	unpulled := b.subscribe("unpulled", 10_000, everyTick)
	_, filling := b.consume(2) // their queues take what memory there is
	fullPulls, beside := b.consume(rounds)
	t.Logf("notifications a second: %.0f alone, %.0f while the queues fill, then %.0f, which is %.0f%%", alone, filling, beside, 100*beside/alone)
	if fullPulls < rounds/2 {
		t.Errorf("only %d of %d rounds came in one pull", fullPulls, rounds)
	}

	// One that is pulled at last has lost nothing.
	all := b.drain(unpulled[len(unpulled)/2])
	if want := (rounds + 2) * maxPull; len(all) != want || all[want-1].Seq != uint64(want) {
		t.Errorf("an unpulled subscription has %d notifications, not %d", len(all), want)
	}
}

// wantAccountedFor wants each position through last to come as a match, or to lie in a gap.
func (b *broker) wantAccountedFor(inbox string, last uint64) {
	b.t.Helper()
	all, next := b.drain(inbox), uint64(1)
	for _, n := range all {
		switch {
		case n.Kind == client.Match && n.Position == next:
			next++
		case n.Kind == client.Gap && n.FirstPosition <= next:
			next = max(next, n.LastPosition+1)
		default:
			b.t.Fatalf("%s was told nothing of position %d, and then %s", inbox, next, n.Raw)
		}
	}
	if next <= last {
		b.t.Fatalf("%s was told nothing of positions %d to %d", inbox, next, last)
	}
}

func TestRetentionTellsAHealthySubscriptionWhatItLost(t *testing.T) {
	skipIfShort(t)
	b := serve(t, "--retain", fmt.Sprint(sized(2, 5), "s"))
	b.subscribe("healthy", 1, everyTick)
	unpulled := b.subscribe("unpulled", 10_000, everyTick)
	var last uint64
	for range sized(10, 30) {
		last = b.publish(ticks()).Last
	}
	testkit.Eventually(t, "a trim", func() bool { return b.metric("first_retained_position") > float64(last) })
	b.wantAccountedFor("healthy", last)
	b.wantAccountedFor(unpulled[0], last)

	// On a busy machine retention may take a publication before it is pulled.
	testkit.Eventually(t, "matches to come again", func() bool {
		published := b.publish([]byte(`{"class":"tick"}`))
		all := b.drain("healthy")
		return len(all) == 1 && all[0].Kind == client.Match && all[0].Position == published.First
	})
}

func TestRetentionFreesTheJournalWithoutWaitingForUnpulledSubscriptions(t *testing.T) {
	skipIfShort(t)
	// Counting each subscription's losses singly would take many times this.
	const mostCPU = 30 * time.Second
	b := serve(t, "--retain", fmt.Sprint(sized(3, 5), "s"), "--max-bytes", "4MB")
	unpulled := b.subscribe("unpulled", 20_000, everyTick)
	body := lines(50_000, func(i int) string { return fmt.Sprintf(`{"class":"tick","n":%q}`, noise(i, 24)) })
	var last uint64
	accepted := func() bool {
		published, err := b.tryPublish(body)
		if codeOf(err) == "storage_full" {
			return false
		}
		check(t, "publishing", err)
		last = published.Last
		return true
	}
	testkit.Eventually(t, "the journal to fill", func() bool { return !accepted() })

	began, used, filled := time.Now(), cpuUsed(b.PID()), b.metric("journal_bytes")
	testkit.Eventually(t, "the journal to be freed", func() bool {
		if spent := cpuUsed(b.PID()) - used; spent > mostCPU {
			t.Fatalf("the broker has used %v of CPU, and freed nothing", spent)
		}
		return b.metric("journal_bytes") < filled/2
	})
	t.Logf("the journal was freed after %v", time.Since(began))
	if !accepted() {
		t.Fatal("publishing is still refused")
	}
	b.wantAccountedFor(unpulled[0], last)
}
