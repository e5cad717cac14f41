package state_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// A chainWorld plays rules that feed one another on racing nodes. Its model knows
// only what became of each match, and not how the state keeps count.
type chainWorld struct {
	*world
	rules []*chainRule
	// unclaimed waits to be claimed, and claimed to be answered: perhaps late, perhaps twice.
	unclaimed, claimed []*chainClaim
}

// A chainRule matches the publications of its step, and publishes those of the next.
// It moves between a chain and an inbox, always at one level.
type chainRule struct {
	name  string
	step  int
	level subscription.Level
	// fates are by seq, from 1.
	fates         []*fate
	lastPublished uint64
}

// A fate is what has become of a match.
type fate struct {
	position uint64
	// chained: it was published, or made a dead letter in place of that.
	chained, pulled, inGap bool
}

type chainClaim struct {
	*state.Offer
	node              *node
	inbox             string
	receipt, deadline int64
	// over: it has been answered, or its node has restarted.
	over bool
}

const chainInbox = "box"

func newChainWorld(seed uint64) *chainWorld {
	w := &chainWorld{world: newWorld(seed, roomyQueues, tinyQueues, 16<<10)}
	w.nodes[seed%3].watched = seed%5 == 0 // which is slow
	for i, level := range slices.Repeat(subscription.Levels(), 2) {
		r := &chainRule{name: fmt.Sprint("s", i), step: i / 2, level: level}
		d := define(r.name, fmt.Sprintf("[step,eq,%d]", r.step), "")
		d.Consumer = w.someChainConsumer()
		d.Policy = pick(w.world, subscription.Policy{}, subscription.Policy{OrderBy: "key"}, subscription.Policy{Unordered: true})
		must(w.append(&entry.Create{Definitions: []subscription.Definition{d}}).Err)
		w.rules = append(w.rules, r)
	}
	return w
}

func (w *chainWorld) someChainConsumer() subscription.Consumer {
	if w.chance(30) {
		return subscription.Consumer{Inbox: chainInbox}
	}
	return subscription.Consumer{Webhook: &subscription.Webhook{URL: subscription.ChainURL}}
}

func (w *chainWorld) view(n *node, r *chainRule) state.View {
	view, err := n.Lookup(r.name, "")
	must(err)
	return view
}

func (w *chainWorld) playChains(count int) {
	for range count {
		if w.chance(20) {
			w.header.Time += w.beats(0, 2)
		}
		switch n, r, roll := pick(w.world, w.nodes...), pick(w.world, w.rules...), w.rand.IntN(100); {
		case roll < 10:
			e := &entry.Publish{}
			for range w.between(1, 4) {
				w.addPublication(e, 0)
			}
			w.stored(e, 0, w.append(e))
		case roll < 30:
			w.offerChains(n)
		case roll < 36 && len(w.unclaimed) > 0:
			w.claimChain(pick(w.world, w.unclaimed...))
		case roll < 66 && len(w.claimed) > 0:
			w.answer(pick(w.world, w.claimed...), false)
		case roll < 76:
			w.moveRule(r)
		case roll < 80:
			w.append(&entry.Pause{Number: w.view(n, r).Number, Paused: w.chance(20)})
		case roll < 82:
			w.crash(n)
		case roll < 90:
			n.writeSnapshot()
		default:
			n.scanAll()
		}
		w.compareNodes()
	}
}

func (w *chainWorld) addPublication(e *entry.Publish, step int) {
	e.Add(fmt.Appendf(nil, `{"step":%d,"key":%d}`, step, w.rand.IntN(3)), nil)
}

func (w *chainWorld) stored(e *entry.Publish, step int, result state.Result) {
	for event := range e.Events(result.First, result.Time) {
		if w.events = append(w.events, event); event.Position != uint64(len(w.events)) {
			failf("a publication gets position %d after %d", event.Position, len(w.events)-1)
		}
		for _, r := range w.rules {
			if r.step == step {
				r.fates = append(r.fates, &fate{position: event.Position})
			}
		}
	}
}

func (w *chainWorld) moveRule(r *chainRule) {
	view := w.view(w.nodes[0], r)
	e := &entry.Change{Number: view.Number, Base: view.Version, Spec: view.Spec, Handover: r.level, Wait: time.Duration(w.beats(0, 6))}
	e.Spec.Consumer = w.someChainConsumer()
	result := w.append(e)
	w.note("%s: move to %s, %s: %v, waiting: %t", r.name, address(e.Spec.Consumer), r.level, result.Err, result.Waiting)
	if result.Err != nil && !problem.Is(result.Err, problem.ChangePending) && !problem.Is(result.Err, problem.ContinuityUnavailable) &&
		!problem.Is(result.Err, problem.VersionMismatch) {
		must(result.Err)
	}
	if view.InDoubt > 0 && view.Consumer.Webhook.Chained() && e.Spec.Consumer.Webhook == nil {
		w.seen[r.level.String()+" under a claim"]++
	}
}

// crash leaves the node's claims to be answered, as an entry may still be on its way.
func (w *chainWorld) crash(n *node) {
	w.note("restart %s", w.nameOf(n))
	n.restart(pick(w.world, nil, n.lastWritten, pick(w.world, w.nodes...).lastWritten))
	w.unclaimed = slices.DeleteFunc(w.unclaimed, func(c *chainClaim) bool { return c.node == n })
	w.append(&entry.Restart{Sender: w.nameOf(n)})
	for _, c := range w.claimed {
		c.over = c.over || c.node == n && c.inbox == ""
	}
}

// offerChains mostly claims at once.
func (w *chainWorld) offerChains(n *node) {
	offers, _ := n.OfferEndpoint(subscription.ChainURL, pick(w.world, 1, 10), pick(w.world, 1, 1<<20, 1<<20))
	var made []*chainClaim
	for _, o := range offers {
		made = append(made, &chainClaim{Offer: o, node: n})
	}
	if lookup := n.LookUpKeys(chainInbox, false); lookup != nil {
		n.fill(lookup.Notifications())
		lookup.Read()
		n.LearnKeys(lookup)
	}
	if o := n.OfferInbox(chainInbox, pick(w.world, 1, 3, 100), 1<<20, state.Share{}); len(o.Runs) > 0 {
		made = append(made, &chainClaim{Offer: o, node: n, inbox: chainInbox})
	}
	for _, c := range made {
		n.fill(c.Notifications())
		if w.unclaimed = append(w.unclaimed, c); w.chance(80) {
			w.claimChain(c)
		}
	}
}

func (w *chainWorld) claimChain(c *chainClaim) {
	e := &entry.Claim{Inbox: c.inbox, Lease: time.Duration(w.beats(1, 12)), Runs: c.Runs, AsOf: c.AsOf}
	if c.inbox == "" {
		e.Sender = w.nameOf(c.node)
	}
	result := w.append(e)
	w.note("%s claims %+v for %q, and loses %v", w.nameOf(c.node), c.Runs, c.inbox, result.Lost)
	c.node.Withdraw(c.Offer)
	w.unclaimed = slices.DeleteFunc(w.unclaimed, func(other *chainClaim) bool { return other == c })
	c.receipt, c.deadline = result.Time, result.Time+int64(e.Lease)
	won := false
	for i := range c.Notifications() {
		if number := c.Briefs[i].ID.Number; !result.Lost[number] {
			if won = true; c.inbox != "" {
				w.rules[number-1].settle(&c.Notifications()[i], false)
			}
		}
	}
	if won {
		w.claimed = append(w.claimed, c)
	}
}

// answer publishes a claim's results, or acknowledges what was pulled.
func (w *chainWorld) answer(c *chainClaim, whole bool) {
	if whole || w.chance(80) {
		w.claimed = slices.DeleteFunc(w.claimed, func(other *chainClaim) bool { return other == c })
	}
	if c.inbox != "" {
		must(w.append(&entry.Settle{Receipt: c.receipt, Inbox: c.inbox}).Err)
		return
	}
	r, batch, e := w.rules[c.Briefs[0].ID.Number-1], c.Notifications(), &entry.Chain{Receipt: c.receipt}
	if !whole && w.chance(30) {
		batch = batch[:w.between(1, uint64(len(batch)))]
	}
	if !whole && w.chance(5) {
		e.PauseReason = "it loops"
	}
	for i := range batch {
		if e.Through = batch[i].Seq; batch[i].Kind == notification.Gap || w.chance(10) {
			e.Letters = append(e.Letters, &batch[i])
		} else {
			w.addPublication(&e.Results, r.step+1)
		}
	}
	letters := w.view(w.nodes[0], r).DeadLetters
	result := w.append(e)
	w.note("%s: the claim of %s publishes through seq %d: %t", r.name, clock(c.receipt), e.Through, result.Stored)
	stands := !c.over && result.Time < c.deadline
	if must(result.Err); result.Stored && !stands {
		failf("a claim that was over has published")
	}
	w.seen[fmt.Sprintf("stands: %t, stored: %t", stands, result.Stored)]++
	if c.over = true; result.Stored {
		letters += len(e.Letters)
		w.stored(&e.Results, r.step+1, result)
		for i := range batch {
			r.settle(&batch[i], true)
		}
	}
	if got := w.view(w.nodes[0], r).DeadLetters; got != letters {
		failf("%s has %d dead letters, want %d", r.name, got, letters)
	}
}

// settle notes that a notification has been chained, or else pulled.
func (r *chainRule) settle(n *notification.Notification, chained bool) {
	if n.Kind == notification.Gap {
		if r.level != subscription.AtMostOnce {
			failf("loss: %s has %s", r.name, describe(n))
		}
		for _, f := range r.fates[n.FirstSeq-1 : n.Seq] {
			f.inGap = true
		}
		return
	}
	switch f := r.fates[n.Seq-1]; {
	case f.position != n.Position:
		failf("%s has %s, and not position %d", r.name, describe(n), f.position)
	case f.chained || chained && f.pulled && r.level != subscription.AtLeastOnce:
		failf("duplicate: %s has %s again, after %+v", r.name, describe(n), f)
	case chained && n.Seq < r.lastPublished:
		failf("%s publishes seq %d after %d", r.name, n.Seq, r.lastPublished)
	case chained:
		f.chained, r.lastPublished = true, n.Seq
	default:
		f.pulled = true
	}
}

func (w *chainWorld) compareNodes() {
	for _, n := range w.nodes {
		if n.Position() != uint64(len(w.events)) {
			failf("%s has %d publications, want %d", w.nameOf(n), n.Position(), len(w.events))
		}
		for _, r := range w.rules {
			ledgerOn := func(n *node) [6]any {
				v := w.view(n, r)
				return [...]any{v.Version, v.Acknowledged, v.InDoubt, v.DeadLetters, v.PauseReason, v.State}
			}
			if got, want := ledgerOn(n), ledgerOn(w.nodes[0]); got != want {
				failf("%s is %v on %s, and %v on node0", r.name, got, w.nameOf(n), want)
			}
		}
	}
}

// finishChains has one node deliver all that is owed.
func (w *chainWorld) finishChains() {
	for len(w.unclaimed) > 0 {
		w.claimChain(w.unclaimed[0])
	}
	w.header.Time += 1000 * beat
	n := pick(w.world, w.nodes...)
	for _, r := range w.rules {
		w.append(&entry.Pause{Number: w.view(n, r).Number})
	}
	owes := func(r *chainRule) bool { return w.view(n, r).Acknowledged < uint64(len(r.fates)) }
	for round := 0; slices.ContainsFunc(w.rules, owes); round++ {
		if round > 10_000 {
			v := w.view(n, w.rules[slices.IndexFunc(w.rules, owes)])
			failf("%s never drains: it is %s at seq %d, with a backlog of %d, scanning: %t", v.Name, v.State, v.Acknowledged, v.Backlog, v.Scanning)
		}
		n.scanAll()
		for w.offerChains(n); len(w.unclaimed) > 0; {
			w.claimChain(w.unclaimed[0])
		}
		for len(w.claimed) > 0 {
			w.answer(w.claimed[0], true)
		}
	}
	for _, r := range w.rules {
		if i := slices.IndexFunc(r.fates, func(f *fate) bool { return !f.chained && !f.pulled && !f.inGap }); i >= 0 {
			failf("loss: nothing came of seq %d of %s", i+1, r.name)
		}
	}
	w.compareNodes()
}

func TestSimulationPublishesEachChainedMatchOnce(t *testing.T) {
	total := map[string]int{}
	for first, i := testkit.Seed(t), uint64(0); i < seedCount(); i++ {
		w := newChainWorld(first + i)
		if err := w.run(func() { w.playChains(300); w.finishChains() }); err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
		for what, count := range w.seen {
			total[what] += count
		}
	}
	t.Log(total)
	for _, what := range []string{
		"stands: true, stored: true", "stands: true, stored: false", "stands: false, stored: false",
		"exactly-once under a claim", "at-least-once under a claim", "at-most-once under a claim",
	} {
		if total[what] == 0 && seedCount() >= 20 {
			t.Errorf("the simulation never reached: %s", what)
		}
	}
}
