package state_test

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
)

// An offer has been checked against the model, and has yet to be claimed.
type offer struct {
	*state.Offer
	node          *node
	inbox, sender string
	burial        bool
}

// A handout is the model of a claim.
type handout struct {
	receipt, deadline int64
	inbox, sender     string
	runs              []handedRun
	notifications     []notification.Notification
	lapsed, over      bool
}

type handedRun struct {
	entry.Run
	*ledger
}

func (r handedRun) current() bool { return !r.deleted && r.consumer == r.Epoch }

func isWebhook(address string) bool { return strings.HasPrefix(address, "http:") }

// offer asks a node what it has for a consumer, and checks the answer.
func (w *world) offer(n *node, to string, limit, maxBytes int) (made []*offer) {
	n.collect()
	var more bool
	if isWebhook(to) {
		var offers []*state.Offer
		offers, more = n.OfferEndpoint(to, limit, maxBytes)
		for _, o := range offers {
			made = append(made, &offer{Offer: o, node: n, sender: w.nameOf(n)})
		}
	} else {
		o := n.OfferInbox(to, limit, maxBytes, state.Share{})
		if w.checkScanning(n, to, o.Scanning); len(o.Runs) > 0 {
			made, more = append(made, &offer{Offer: o, node: n, inbox: to}), o.More
		}
	}
	if len(made) > 0 && n.asleep[to] {
		failf("%s has something, and was not woken", to)
	}
	n.asleep[to] = !more
	for _, o := range made {
		w.checkOffer(o, to)
	}
	for _, l := range w.ledgers {
		view, _ := n.Lookup(l.name, "")
		ready := l.mayHandOut(w.now) && l.acked < uint64(len(l.owed)) && l.endedAt != w.now
		if !more && ready && address(l.spec.Consumer) == to && !view.Scanning && !n.reserved[l.number] {
			failf("%s has seq %d for %s, which is not offered", l.name, l.acked+1, to)
		}
	}
	return made
}

// checkScanning is for the pull that waits until its inbox has caught up.
func (w *world) checkScanning(n *node, inbox string, scanning bool) {
	want := slices.ContainsFunc(w.ledgers, func(l *ledger) bool {
		view, _ := n.Lookup(l.name, "")
		return view.Scanning && !l.paused && l.spec.Consumer.Inbox == inbox
	})
	if scanning != want || !scanning && n.wasScanning[inbox] && n.asleep[inbox] {
		failf("%s is scanning: %t, want %t; it is asleep: %t", inbox, scanning, want, n.asleep[inbox])
	}
	n.wasScanning[inbox] = scanning
}

func (w *world) checkOffer(o *offer, to string) {
	o.node.fill(o.Notifications())
	for _, run := range o.Runs {
		l := w.ledger(run.Number)
		if l == nil || o.node.reserved[run.Number] {
			failf("%+v is offered, and is deleted or reserved", run)
		}
		w.note("%s: %s offers seq %d to %d to %q", l.name, w.nameOf(o.node), run.First, run.Last, to)
		if o.burial && !l.exhausted() || !o.burial && (!l.mayHandOut(w.now) || address(l.spec.Consumer) != to) {
			failf("%s should offer nothing to %q", l.name, to)
		}
		o.node.reserved[run.Number] = true
		seq := l.acked
		for i := range o.Notifications() {
			if o.Briefs[i].ID.Number != run.Number {
				continue
			}
			n, before := &o.Notifications()[i], seq
			seq = l.receive(n, seq, l.limit(w.now))
			if attempts := l.owed[before].attempts; n.Attempt != attempts+1 || n.Subscription != l.name {
				failf("%s is attempt %d for %q after %d failures", describe(n), n.Attempt, n.Subscription, attempts)
			}
			if l.owed[before].suspect && !o.burial && len(o.Notifications()) > 1 {
				failf("%s was in a pull that lapsed, and does not come alone", describe(n))
			}
			w.seen[string(n.Kind)]++
		}
		if run.First != l.acked+1 || run.Last != seq {
			failf("%+v does not describe its notifications, which end at %d", run, seq)
		}
	}
	w.offers = append(w.offers, o)
}

func (w *world) offerBurials(n *node) []*offer {
	if n.collect(); !n.buryDue {
		return nil
	}
	o := &offer{Offer: n.OfferDeadLetters(1 << 20), node: n, burial: true}
	n.buryDue = false
	w.checkOffer(o, "")
	return []*offer{o}
}

func (w *world) withdraw(o *offer) {
	o.node.Withdraw(o.Offer)
	for _, run := range o.Runs {
		delete(o.node.reserved, run.Number)
	}
	w.offers = slices.DeleteFunc(w.offers, func(other *offer) bool { return other == o })
}

// claim turns an offer into a hand-out, or into dead letters. It returns nil
// if nothing was handed out.
func (w *world) claim(o *offer, lease int64) *handout {
	defer w.withdraw(o)
	if o.burial {
		for i, run := range o.Runs {
			w.bury(run, o.Notifications()[i], o.AsOf)
		}
		return nil
	}
	result := w.append(&entry.Claim{Inbox: o.inbox, Sender: o.sender, Lease: time.Duration(lease), Runs: o.Runs, AsOf: o.AsOf})
	h := &handout{receipt: w.now, deadline: w.now + lease, inbox: o.inbox, sender: o.sender}
	w.note("claim %+v until %s, lost %v", o.Runs, clock(h.deadline), result.Lost)
	for _, run := range o.Runs {
		l := w.ledger(run.Number)
		wins := l != nil && l.consumer == run.Epoch && l.mayHandOut(w.now) && run.First == l.acked+1 && run.Last <= l.limit(w.now)
		if wins == result.Lost[run.Number] {
			failf("%+v should win: %t", run, wins)
		}
		if wins {
			l.out, l.outThrough, h.runs = h, run.Last, append(h.runs, handedRun{run, l})
		} else {
			w.seen["lost race"]++
		}
	}
	for i, n := range o.Notifications() {
		if !result.Lost[o.Briefs[i].ID.Number] {
			h.notifications = append(h.notifications, n)
		}
	}
	if w.check(); len(h.runs) == 0 {
		return nil
	}
	w.handouts = append(w.handouts, h)
	return h
}

func (w *world) bury(run entry.Run, letter notification.Notification, asOf int64) {
	w.append(&entry.Bury{Run: run, Letter: &letter, AsOf: asOf})
	w.note("bury %+v", run)
	l := w.ledger(run.Number)
	if l != nil && l.consumer == run.Epoch && l.out == nil && run.First == l.acked+1 && l.exhausted() {
		w.seen["dead letter"]++
		l.acknowledge(run.Last)
		l.letters = append(l.letters, letter)
		for _, n := range w.nodes {
			page, _ := n.DeadLetters(l.number, letter.Seq-1, 10, 1<<20)
			if len(page) != 1 || describe(&page[0]) != describe(&letter) || page[0].Attempt != l.owed[run.First-1].attempts {
				failf("the dead letters from %s on are %+v", describe(&letter), page)
			}
		}
	}
	w.check()
}

func (w *world) lapse(h *handout) {
	h.lapsed = true
	for _, r := range h.runs {
		if r.current() {
			r.out = nil
			r.fail(&entry.Settle{Verdict: entry.InDoubt}, w.now)
			if h.inbox != "" && w.corrected() && r.Last > r.acked {
				for _, d := range r.owed[r.acked:] {
					d.suspect, d.triedAlone = d.suspect || d.Seq <= r.Last, d.Seq <= r.Last && len(h.notifications) == 1
				}
			}
		}
	}
}

// corrected reports whether the entry that is being applied meets the rules for lapses and failures.
func (w *world) corrected() bool { return w.levelBefore >= level.Rules }

func (r handedRun) fail(e *entry.Settle, now int64) {
	if r.Last <= r.acked {
		return
	}
	for _, d := range r.owed[r.acked:r.Last] {
		d.inDoubt = d.inDoubt || e.Verdict == entry.InDoubt
		if !e.Pause {
			d.attempts++
			d.batched = d.batched || r.spec.Consumer.Webhook != nil && r.Last > r.First
		}
	}
	if e.Pause {
		r.paused, r.gone = true, true
	} else if e.RetryAfter > 0 {
		r.retryAt = now + int64(e.RetryAfter)
	}
}

// take acknowledges a run, up to the notification that failed if it has one.
func (r handedRun) take(w *world, failed *notification.Notification, late bool) {
	if failed == nil || failed.Subscription != r.name {
		r.acknowledge(r.Last)
		return
	}
	first := failed.Seq
	if failed.Kind == notification.Gap {
		first = failed.FirstSeq
	}
	if r.acknowledge(first - 1); late || failed.Seq <= r.acked {
		return
	}
	for _, d := range r.owed[r.acked:r.Last] {
		if d.inDoubt = true; d.Seq <= failed.Seq {
			d.attempts++
			d.triedAlone = true
		}
	}
	if attempts := r.owed[failed.Seq-1].attempts; attempts > 1 && w.corrected() {
		r.retryAt = w.now + min(beat<<min(attempts-2, 16), 600*beat)
	}
}

// settle answers a hand-out. failed is nil, or one of its notifications.
func (w *world) settle(h *handout, e entry.Settle, failed *notification.Notification) {
	e.Receipt, e.Inbox = h.receipt, h.inbox
	if failed != nil {
		e.Failed = []entry.Failure{{Subscription: failed.Subscription, Seq: failed.Seq}}
	}
	must(w.append(&e).Err)
	w.note("settle the claim of %s: %+v", clock(h.receipt), e)
	defer w.check()
	if h.over || h.lapsed && e.Verdict != entry.Taken {
		return
	}
	h.over = true
	for _, r := range h.runs {
		if !r.current() {
			w.seen["void receipt"]++
			continue
		}
		if r.out == h {
			r.out = nil
		}
		if h.lapsed && r.Last > r.acked {
			w.seen["late acknowledgement"]++
		}
		if e.Verdict == entry.Taken {
			r.take(w, failed, h.lapsed)
		} else if e.Verdict != entry.Unsent {
			r.fail(&e, w.now)
			for _, d := range r.owed[min(r.acked, r.Last):r.Last] {
				d.triedAlone = d.triedAlone || len(h.notifications) == 1
			}
		}
	}
}

func (w *world) extend(h *handout, lease int64) {
	err := w.append(&entry.Extend{Receipt: h.receipt, Inbox: h.inbox, Lease: time.Duration(lease)}).Err
	w.note("extend the claim of %s: %v", clock(h.receipt), err)
	if !h.lapsed {
		must(err)
		h.deadline = w.now + lease
	}
	w.check()
}

// pull claims all that a node has for a consumer, without acknowledging it.
func (w *world) pull(n *node, to string, limit int) (handouts []*handout) {
	// Asking may set feeds going that were waiting for a reader.
	var offers []*offer
	for n.scanAll(); ; {
		if offers = w.offer(n, to, limit, 1<<20); len(offers) > 0 || !n.scan() {
			break
		}
		n.scanAll()
	}
	for _, o := range offers {
		if h := w.claim(o, 20*beat); h != nil {
			handouts = append(handouts, h)
		}
	}
	return handouts
}

// drain takes and acknowledges until a node has nothing more for a consumer.
func (w *world) drain(n *node, to string) (all []notification.Notification) {
	for {
		handouts := w.pull(n, to, 1000)
		if len(handouts) == 0 {
			return all
		}
		for _, h := range handouts {
			all = append(all, h.notifications...)
			w.settle(h, entry.Settle{}, nil)
		}
	}
}
