package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// simulatePool has workers on three nodes serve one subscription, whose order
// changes along with its consumer, and then has everything delivered.
func simulatePool(seed uint64, tamper map[subscription.Level]subscription.Level) (seen map[string]int, err error) {
	w := newWorld(seed, roomyQueues, tinyQueues, 16<<10)
	w.tamper, w.nodes[seed%3].watched = tamper, tamper == nil
	return w.seen, w.run(func() {
		d := define("s", pick(w, "[n,>,1]", "[n,>,1][u,eq,$U]", "[k,eq,a][u,eq,$U] -> [n,>,4][u,eq,$U] within 2s once"), "a")
		d.Filter.Level, d.Consumer, d.Policy = level.Latest, w.someConsumer(), w.someOrder()
		if w.chance(20) {
			d.Until = subscription.Bound{Kind: subscription.AtPosition, Value: 100}
		}
		p := w.newPool(d)
		var moves []func()
		for _, m := range p.moves() {
			moves = append(moves, slices.Repeat([]func(){m.play}, m.weight*pick(w, 0, 1, 1, 2)+m.weight/4)...)
		}
		for range 400 {
			if w.chance(15) {
				w.header.Time += w.beats(0, 2)
			}
			pick(w, moves...)()
			// A restart takes a node's offers with it.
			p.batches = slices.DeleteFunc(p.batches, func(b *batch) bool { return b.receipt == 0 && b.state != b.node.State })
		}
		p.finish()
	})
}

func (w *world) someOrder() subscription.Policy {
	policy := pick(w, subscription.Policy{}, subscription.Policy{Unordered: true}, subscription.Policy{OrderBy: "k"},
		subscription.Policy{OrderBy: "n"}, subscription.Policy{OrderBy: "$U"})
	policy.MaxAttempts = pick[int32](w, 0, 0, 1, 3)
	return policy
}

func (p *pool) moves() []move {
	w := p.w
	someNode := func() *node { return pick(w, w.nodes...) }
	return []move{
		{12, w.publishSome},
		{2, func() { w.wait(w.beats(0, 6)) }},
		{4, p.changeSomething},
		{1, func() { p.pause(w.chance(20)) }},
		{28, func() { p.offerSome(someNode()) }},
		{8, p.claimSome},
		{20, p.settleSome},
		{16, func() { someNode().scan() }},
		{4, func() { someNode().scanAll() }},
		{1, w.trimSome},
		{8, func() { w.snapshotSome(someNode()) }},
		{1, func() { w.restart(someNode(), pick(w, nil, someNode().lastWritten)) }},
	}
}

func (p *pool) pause(paused bool) {
	must(p.w.append(&entry.Pause{Number: 1, Paused: paused}).Err)
	p.w.note("paused: %t", paused)
	if p.paused = paused; !paused {
		for _, t := range p.tasks {
			t.retryAt = 0
		}
	}
	p.check()
}

func (p *pool) changeSomething() {
	w, spec := p.w, p.spec
	if w.chance(40) {
		spec.Consumer = w.someConsumer()
	}
	if w.chance(70) {
		spec.Policy = w.someOrder()
	}
	p.change(spec, pick(w, subscription.Levels()...), pick(w, 0, w.beats(1, 12)))
}

func (p *pool) offerSome(n *node) {
	w := p.w
	for _, b := range append(p.offerBurials(n), p.offer(n, pick(w, 1, 1, 2, 5, 50), state.Share{Others: pick(w, 0, 0, 1, 3), Skip: pick(w, 0, 0, 1, 5)})...) {
		if w.chance(80) {
			p.claim(b, w.beats(1, 12))
		}
	}
}

func (p *pool) some(claimed bool) *batch {
	those := slices.DeleteFunc(slices.Clone(p.batches), func(b *batch) bool { return claimed != (b.receipt != 0) })
	if len(those) == 0 {
		return nil
	}
	return pick(p.w, those...)
}

func (p *pool) claimSome() {
	if b := p.some(false); b != nil {
		p.claim(b, p.w.beats(1, 12))
	}
}

func (p *pool) settleSome() {
	w := p.w
	switch b := p.some(true); {
	case b == nil:
	case b.lapsed && w.chance(50):
		p.forget(b)
	case w.chance(60):
		p.settle(b, entry.Settle{})
	case b.sender != "":
		p.settle(b, entry.Settle{Verdict: pick(w, entry.Refused, entry.InDoubt, entry.Unsent), RetryAfter: time.Duration(w.beats(0, 4))})
	case w.chance(40):
		p.settle(b, entry.Settle{Verdict: pick(w, entry.Refused, entry.Unsent)})
	default:
		p.settle(b, entry.Settle{}, w.rand.IntN(len(b.Notifications())), w.rand.IntN(len(b.Notifications())))
	}
}

func (p *pool) finish() {
	w := p.w
	for b := p.some(false); b != nil; b = p.some(false) {
		p.claim(b, beat)
	}
	p.pause(false)
	w.wait(100 * beat)
	w.wait(1000 * beat)
	for n, idle := pick(w, w.nodes...), 0; idle < 2; idle++ { // asking may set a feed going
		n.scanAll()
		for _, b := range append(p.offerBurials(n), p.offer(n, 20, state.Share{})...) {
			if idle = -1; p.claim(b, beat) {
				p.settle(b, entry.Settle{})
			}
		}
	}
	if p.acked != uint64(len(p.owed)) {
		failf("%s never came", describe(&p.owed[p.acked].Notification))
	}
	must(w.append(&entry.Delete{Number: 1}).Err)
	for _, n := range w.nodes {
		n.checkEmpty()
	}
}

func TestSimulatedWorkQueuesKeepEveryGuarantee(t *testing.T) {
	total := map[string]int{}
	for first, i := testkit.Seed(t), uint64(0); i < 2*seedCount(); i++ {
		seen, err := simulatePool(first+i, nil)
		if err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
		for what, count := range seen {
			total[what] += count
		}
	}
	t.Log(total)
	for _, what := range []string{
		"match", "gap", "gap ahead", "dead letter", "at once", "lost race", "at-least-once in doubt", "at-most-once in doubt", "refusal", "waited",
	} {
		if total[what] == 0 && seedCount() >= 20 {
			t.Errorf("the simulation never reached: %s", what)
		}
	}
}

func TestSimulatedWorkQueuesNoticeABrokenHandover(t *testing.T) {
	wantBrokenHandoversNoticed(t, simulatePool)
}
