package state_test

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A pool is the model of one subscription that several workers serve. It knows
// each seq by itself, and leaves it to the state which free ones an offer has.
type pool struct {
	*feed
	w      *world
	spec   subscription.Spec
	paused bool
	// consumer counts the changes of consumer.
	consumer uint32
	pending  *entry.Change
	tasks    map[uint64]*task
	batches  []*batch
	letters  int
}

// A task is what has become of one seq.
type task struct {
	settled, inDoubt, alone bool
	attempts                int
	retryAt                 int64
	holder                  *batch
}

// A batch is an offer, and then the claim of it.
type batch struct {
	*state.Offer
	node          *node
	state         *state.State // the node's, when it made the offer
	inbox, sender string
	burial        bool
	consumer      uint32
	// keys has one for each notification. It is "" for one that keeps no order.
	keys []string

	receipt, deadline int64 // 0 for an offer
	lapsed            bool
}

func (w *world) newPool(d subscription.Definition) *pool {
	must(w.append(&entry.Create{Definitions: []subscription.Definition{d}}).Err)
	w.note("create %s, %+v", describeSpec(d.Spec), d.Policy)
	w.pool = &pool{feed: w.newFeed(d.Filter, d.From, d.Until), w: w, spec: d.Spec, tasks: map[uint64]*task{}}
	return w.pool
}

func (p *pool) task(seq uint64) *task {
	if p.tasks[seq] == nil {
		p.tasks[seq] = &task{}
	}
	return p.tasks[seq]
}

func (p *pool) ordered() bool { return !p.spec.Policy.Unordered && p.spec.Policy.OrderBy == "" }

func (p *pool) keyOf(d *due) string {
	switch by := p.spec.Policy.OrderBy; {
	case p.ordered():
		return "all"
	case by == "" || d.withheld:
		return ""
	case by == "$U" && d.Variables != nil:
		return "=" + string(publication.Field(d.Variables, "U"))
	case by == "$U" || d.Kind != notification.Match:
		return "="
	default:
		return "=" + string(publication.Field(d.Events[len(d.Events)-1].Data, by))
	}
}

func firstSeq(n *notification.Notification) uint64 {
	if n.Kind == notification.Gap {
		return n.FirstSeq
	}
	return n.Seq
}

// each visits every seq of a batch, with the place of its notification.
func (p *pool) each(b *batch, visit func(place int, seq uint64, t *task)) {
	for i := range b.Notifications() {
		for seq := firstSeq(&b.Notifications()[i]); seq <= b.Notifications()[i].Seq; seq++ {
			visit(i, seq, p.task(seq))
		}
	}
}

func (p *pool) inDoubt() (seqs []uint64) {
	for _, d := range p.owed[p.acked:] {
		if t := p.task(d.Seq); !t.settled && (t.inDoubt || t.holder != nil) {
			seqs = append(seqs, d.Seq)
		}
	}
	return seqs
}

// passTime is told of each entry, before the model of what that does.
func (p *pool) passTime(e entry.Entry) {
	restart, _ := e.(*entry.Restart)
	for _, b := range p.batches {
		if b.receipt != 0 && !b.lapsed && (b.deadline <= p.w.now || restart != nil && restart.Sender == b.sender) {
			p.refuse(b, &entry.Settle{Verdict: entry.InDoubt})
			b.lapsed = true
		}
	}
	p.advance(p.w.now)
	// A wait that ran out did so before the entry.
	if r := p.w.nodes[0].resolutions; len(r) > 0 && r[0].Err != nil {
		p.pending = nil
	}
}

func (p *pool) refuse(b *batch, e *entry.Settle) {
	p.each(b, func(_ int, _ uint64, t *task) {
		if t.holder != b {
			return
		}
		if t.holder = nil; e.Verdict == entry.Unsent {
			return
		}
		t.attempts, t.retryAt = t.attempts+1, p.w.now+int64(e.RetryAfter)
		t.inDoubt = t.inDoubt || e.Verdict == entry.InDoubt
		t.alone = t.alone || b.sender != "" || e.Verdict == entry.InDoubt
	})
}

func (p *pool) check() {
	for _, r := range p.w.nodes[0].resolutions {
		if r.Err == nil {
			p.w.seen["waited"]++
			p.takeEffect(p.pending)
		}
	}
	p.endAt(p.w.now)
	for p.acked < uint64(len(p.owed)) && p.task(p.acked+1).settled && (p.task(p.acked+1).holder == nil || p.isOneRun(p.task(p.acked+1).holder)) {
		p.acked++
	}
	var backlog uint64
	for _, d := range p.owed[p.acked:] {
		if !p.task(d.Seq).settled {
			backlog++
		}
	}
	for i, n := range p.w.nodes {
		n.resolutions = nil
		view, err := n.Lookup("s", "")
		must(err)
		got := [...]any{view.Version, view.Acknowledged, int(view.InDoubt), view.DeadLetters, view.Pending != nil}
		if want := [...]any{p.version, p.acked, len(p.inDoubt()), p.letters, p.pending != nil}; got != want {
			failf("node %d: version, acknowledged, in doubt, dead letters and pending are %v, want %v", i, got, want)
		}
		if !view.Scanning && p.endedAt != p.w.now && view.Backlog != backlog {
			failf("node %d has a backlog of %d, want %d", i, view.Backlog, backlog)
		}
	}
}

// isOneRun reports whether a batch was handed out in plain order, with no table of jobs.
func (p *pool) isOneRun(b *batch) bool { return b.Runs[0].Key == 0 }

// offer asks a node for work as a broker does, and checks the answer.
func (p *pool) offer(n *node, limit int, share state.Share) (made []*batch) {
	n.collect()
	to := address(p.spec.Consumer)
	webhook := isWebhook(to)
	n.learnKeys(to, webhook)
	var more bool
	if webhook {
		var offers []*state.Offer
		offers, more = n.OfferEndpoint(to, limit, 1<<20)
		for _, o := range offers {
			made = append(made, &batch{Offer: o, sender: p.w.nameOf(n)})
		}
	} else if o := n.OfferInbox(to, limit, 1<<20, share); len(o.Runs) > 0 {
		made, more = append(made, &batch{Offer: o, inbox: to}), true
	}
	if len(made) > 0 && n.asleep[to] {
		failf("%s has something, and was not woken", to)
	}
	n.collect()
	for _, b := range made {
		p.checkOffer(b, n)
	}
	if n.asleep[to] = !more; !more {
		p.checkNothingIsHeldUp(n)
	}
	return made
}

func (p *pool) offerBurials(n *node) []*batch {
	if n.collect(); !n.buryDue {
		return nil
	}
	n.buryDue = false
	b := &batch{Offer: n.OfferDeadLetters(1 << 20), burial: true}
	if len(b.Runs) == 0 {
		return nil
	}
	p.checkOffer(b, n)
	return []*batch{b}
}

func (p *pool) checkOffer(b *batch, from *node) {
	b.node, b.state, b.consumer = from, from.State, p.consumer
	from.fill(b.Notifications())
	p.w.note("%s offers %+v, for burial: %t", p.w.nameOf(from), b.Runs, b.burial)
	for i := range b.Notifications() {
		n := &b.Notifications()[i]
		first := firstSeq(n)
		p.receive(n, first-1, n.Seq)
		b.keys = append(b.keys, p.keyOf(p.owed[first-1]))
		t := p.task(first)
		if n.Attempt != t.attempts+1 || t.alone && !b.burial && len(b.Notifications()) > 1 {
			failf("%s is attempt %d, and one of %d, after %+v", describe(n), n.Attempt, len(b.Notifications()), t)
		}
		if most := int(p.spec.Policy.MaxAttempts); b.burial && (most == 0 || t.attempts < most) {
			failf("%s is to be a dead letter after %d attempts", describe(n), t.attempts)
		}
		if p.w.seen[string(n.Kind)]++; n.Kind == notification.Gap && first > p.acked+1 {
			p.w.seen["gap ahead"]++
		}
	}
	p.batches = append(p.batches, b)
}

// checkNothingIsHeldUp is for a node that has nothing more to offer.
func (p *pool) checkNothingIsHeldUp(n *node) {
	if view, _ := n.Lookup("s", ""); view.Scanning || p.paused || p.pending != nil || p.ordered() || p.endedAt == p.w.now {
		return
	}
	offered, busy := map[uint64]bool{}, map[string]bool{}
	for _, b := range p.batches {
		if b.node == n && b.receipt == 0 {
			p.each(b, func(_ int, seq uint64, _ *task) { offered[seq] = true })
		}
	}
	for _, d := range p.owed[p.acked:] {
		t, key, most := p.task(d.Seq), p.keyOf(d), int(p.spec.Policy.MaxAttempts)
		switch {
		case t.settled && t.holder == nil:
		case d.withheld && !p.spec.Policy.Unordered:
			return // its key is lost with it
		case t.holder != nil || offered[d.Seq] || t.retryAt > p.w.now || most > 0 && t.attempts >= most || d.Kind == notification.End:
			busy[key] = key != ""
		case !busy[key]:
			failf("seq %d is held up, although its key %q is free", d.Seq, key)
		}
	}
}

func (p *pool) forget(b *batch) {
	p.batches = slices.DeleteFunc(p.batches, func(other *batch) bool { return other == b })
}

// claim reports whether the offer was handed out.
func (p *pool) claim(b *batch, lease int64) bool {
	defer p.check()
	defer b.node.Withdraw(b.Offer)
	if b.burial {
		p.forget(b)
		for i := range b.Runs {
			p.bury(b, i)
		}
		return false
	}
	result := p.w.append(&entry.Claim{Inbox: b.inbox, Sender: b.sender, Lease: time.Duration(lease), Runs: b.Runs, AsOf: b.AsOf})
	p.w.note("claim %+v until %s, lost %v", b.Runs, clock(p.w.now+lease), result.Lost)
	if len(result.Lost) > 0 {
		p.w.seen["lost race"]++
		p.forget(b)
		return false
	}
	if slices.ContainsFunc(p.batches, func(o *batch) bool { return o.receipt != 0 && !o.lapsed && o.consumer == p.consumer }) {
		p.w.seen["at once"]++
	}
	b.receipt, b.deadline = p.w.now, p.w.now+lease
	p.each(b, func(place int, seq uint64, t *task) {
		if t.settled || t.holder != nil || b.consumer != p.consumer || p.paused || p.pending != nil && !t.inDoubt || t.retryAt > p.w.now && !p.isOneRun(b) {
			failf("duplicate: seq %d is handed out after %+v", seq, t)
		}
		t.holder = b
		for _, d := range p.owed[p.acked : seq-1] {
			earlier := p.task(d.Seq)
			if key := b.keys[place]; key != "" && p.keyOf(d) == key && earlier.holder != b && !earlier.settled {
				failf("out of order: seq %d is handed out before %d, which has its key %q", seq, d.Seq, key)
			}
		}
	})
	return true
}

func (p *pool) bury(b *batch, place int) {
	run := b.Runs[place]
	p.w.append(&entry.Bury{Run: run, Letter: &b.Notifications()[place], AsOf: b.AsOf})
	p.w.note("bury %+v", run)
	letters, _ := p.w.nodes[0].DeadLetters(1, 0, 1<<20, 1<<30)
	if !slices.IsSortedFunc(letters, func(a, b notification.Notification) int { return int(a.Seq) - int(b.Seq) }) {
		failf("the dead letters are not in order of seq")
	}
	if len(letters) > p.letters {
		p.w.seen["dead letter"]++
		p.letters++
		for seq := run.First; seq <= run.Last; seq++ {
			p.task(seq).settled = true
		}
	}
	p.check()
}

// settle answers a claim. failed holds places of its notifications.
func (p *pool) settle(b *batch, e entry.Settle, failed ...int) {
	defer p.check()
	e.Receipt, e.Inbox = b.receipt, b.inbox
	delay := p.w.beats(1, 4)
	for _, place := range failed {
		e.Failed = append(e.Failed, entry.Failure{Subscription: "s", Seq: b.Notifications()[place].Seq, Delay: time.Duration(delay)})
	}
	must(p.w.append(&e).Err)
	p.w.note("settle %+v: %+v", b.Runs, e)
	if b.lapsed && e.Verdict != entry.Taken {
		return
	}
	if p.forget(b); b.consumer != p.consumer {
		return
	}
	if e.Verdict != entry.Taken {
		p.refuse(b, &e)
		return
	}
	stoppedAt := map[string]int{}
	p.each(b, func(place int, _ uint64, t *task) {
		if t.holder == b {
			t.holder = nil
		}
		at, stopped := stoppedAt[b.keys[place]]
		if !stopped && slices.Contains(failed, place) {
			if at, stopped = place, true; b.keys[place] != "" {
				stoppedAt[b.keys[place]] = place
			}
		}
		switch {
		case !stopped:
			t.settled = true
		case b.lapsed || p.isOneRun(b) && b.Notifications()[at].Seq <= p.acked:
		case at == place:
			t.inDoubt, t.attempts, t.retryAt = true, t.attempts+1, p.w.now+delay
		default:
			t.inDoubt = true
		}
	})
}

func (p *pool) change(spec subscription.Spec, handover subscription.Level, wait int64) {
	defer p.check()
	e := entry.Change{Number: 1, Base: p.version, Spec: spec, Handover: handover, Wait: time.Duration(wait)}
	told := e
	if level, tampered := p.w.tamper[handover]; tampered {
		told.Handover = level
	}
	result := p.w.append(&told)
	p.w.note("change to %s, %+v, %s: %v", describeSpec(spec), spec.Policy, handover, result.Err)
	switch {
	case p.pending != nil && result.Err != nil:
	case result.Err == nil && !result.Waiting:
		p.takeEffect(&e)
	case handover != subscription.ExactlyOnce || len(p.inDoubt()) == 0 || spec.SameConsumer(&p.spec):
		failf("a change that needs no waiting gives %+v", result)
	case result.Waiting:
		p.pending = &e
	default:
		p.w.seen["refusal"]++
	}
}

func (p *pool) takeEffect(e *entry.Change) {
	was, next := p.spec.Policy, e.Spec.Policy
	if !e.Spec.Consumer.Same(p.spec.Consumer) || was.OrderBy != next.OrderBy || was.Unordered != next.Unordered {
		for _, seq := range p.inDoubt() {
			p.w.seen[e.Handover.String()+" in doubt"]++
			d := p.owed[seq-1]
			d.withheld = d.withheld || e.Handover&subscription.AtMostOnce != 0
			d.excused = d.excused || e.Handover&subscription.AtLeastOnce == 0
		}
		for _, t := range p.tasks {
			*t = task{settled: t.settled}
		}
		p.consumer++
	}
	p.spec, p.pending = e.Spec, nil
	p.feed.change(e.Spec.Filter, false, p.w.now)
}
