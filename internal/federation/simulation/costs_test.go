package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
)

var (
	treeSites = flag.Int("sites", 100, "the number of sites in the tree whose costs are counted")
	branches  = flag.Int("branches", 10, "the number of sites that dial each hub of that tree")
)

// A cost is what something took of all sites together.
type cost struct {
	traffic
	// kept is the growth of their ledgers, as a snapshot has them, and stored that of their histories.
	kept, stored int
}

// A tally counts costs in a tree in which nothing goes wrong.
type tally struct {
	*world
	t *testing.T
}

func (y tally) ledgerBytes() (all, largest int) {
	for _, s := range y.sites {
		size := len(encode(&s.ledger))
		all, largest = all+size, max(largest, size)
	}
	return all, largest
}

func (y tally) stored() (count int) {
	for _, s := range y.sites {
		count += len(s.events)
	}
	return count
}

// filters counts those that all links together forward for.
func (y tally) filters() (count int) {
	for _, s := range y.sites {
		for _, k := range s.ledger.Links() {
			count += k.Interest.Len()
		}
	}
	return count
}

// count does something, and waits until there are only heartbeats again.
func (y tally) count(what string, do func()) cost {
	y.traffic = traffic{}
	keptBefore, _ := y.ledgerBytes()
	storedBefore := y.stored()
	do()
	for before := -1; before != y.traffic.messages+y.traffic.entries; y.run(2 * second) {
		before = y.traffic.messages + y.traffic.entries
	}
	for _, k := range y.links {
		if !k.connected() {
			y.failf("after %s, %v is not connected", what, k)
		}
	}
	for _, s := range y.sites {
		if slices.ContainsFunc(s.subs, func(sub *subscription) bool { return !s.ledger.Propagated(sub.current().widening) }) {
			y.failf("after %s, a subscription at %v is not propagated", what, s)
		}
	}
	kept, largest := y.ledgerBytes()
	c := cost{y.traffic, kept - keptBefore, y.stored() - storedBefore}
	y.t.Logf("%-38s %7d messages of %9d bytes, %7d entries of %9d bytes, state %+9d bytes (largest site %d), %d filters",
		what, c.messages, c.bytes, c.entries, c.entryBytes, c.kept, largest, y.filters())
	return c
}

func (y tally) expect(what string, got, least, most int) {
	if y.t.Helper(); got < least || got > most {
		y.t.Errorf("%s: %d, want %d to %d", what, got, least, most)
	}
}

// grow adds a site. The tree fills level by level.
func (y tally) grow() {
	if s := y.addSite(fmt.Sprintf("site-%04d", len(y.sites))); s.number > 0 {
		y.put(&link{from: s, to: y.sites[hubOf(s.number)]})
	}
}

func hubOf(site int) int { return (site - 1) / *branches }

// distance counts the links between two sites.
func distance(a, b int) (links int) {
	for ; a != b; links++ {
		a, b = min(a, b), hubOf(max(a, b))
	}
	return links
}

func TestCostsGrowWithTheNumberOfSites(t *testing.T) {
	t.Parallel()
	y := tally{newWorld(1, map[string]int{}), t}
	y.latency = 10 * millisecond
	if f := failureOf(y.countAll); f != "" {
		t.Fatal(f)
	}
}

func (y tally) countAll() {
	y.count("making all links but one at once", func() {
		for range *treeSites - 1 {
			y.grow()
		}
	})
	y.count("adding the last site", y.grow)
	links := len(y.links)
	y.traffic = traffic{}
	y.run(10 * second)
	y.t.Logf("10 idle seconds: %d heartbeats of %d bytes", y.traffic.heartbeats, y.traffic.heartbeatBytes)
	y.expect("other messages and entries while idle", y.traffic.messages+y.traffic.entries, 0, 0)

	topic := func(n int) *filter { return y.parse(fmt.Sprintf("[topic, eq, T%d]", n)) }
	subscriber := y.sites[links]
	c := y.count("a subscription", func() { subscriber.subscribe(nil, topic(0)) })
	y.expect("its messages", c.messages, links, 2*links)
	y.expect("its entries", c.entries, links, 2*links)
	y.expect("the copies of its filter", y.filters(), links, links)

	c = y.count("one that the first covers", func() { subscriber.subscribe(nil, y.parse("[topic, eq, T0][size, >, 1]")) })
	y.expect("its messages", c.messages, 0, 2*links)
	y.expect("the filters with it", y.filters(), links, links)

	publisher := slices.MaxFunc(y.sites, func(a, b *site) int { return distance(a.number, links) - distance(b.number, links) })
	far := distance(publisher.number, links)
	c = y.count(fmt.Sprintf("a publication for it, %d links away", far), func() { publisher.publish(content{topic: 0}, 0) })
	y.expect("the sites that store it", c.stored, far+1, far+1)
	y.expect("its copies at the subscriber", len(subscriber.events), 1, 1)
	c = y.count("a publication that nobody wants", func() { publisher.publish(content{topic: 1}, 0) })
	y.expect("the sites that store it", c.stored, 1, 1)

	y.count("ending both subscriptions", func() {
		for _, sub := range subscriber.subs {
			subscriber.unsubscribe(sub)
		}
	})
	y.expect("the filters left", y.filters(), 0, 0)

	const many = 100
	c = y.count("100 at once at one site", func() {
		for i := range many {
			subscriber.subscribe(nil, topic(i))
		}
	})
	y.expect("their messages", c.messages, links, 2*links)
	c = y.count("100 more at once, at random sites", func() {
		for i := range many {
			pick(y.world, y.sites...).subscribe(nil, topic(many+i))
		}
	})
	y.expect("their messages", c.messages, links, many*links/2)
	y.expect("the copies of all filters", y.filters(), 2*many*links, 2*many*links)
}
