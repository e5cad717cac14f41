package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

// A scarcity is a world whose nodes propose allowances and cuts. The world's own
// model cannot say what those cost, so each consumer has a tally instead.
type scarcity struct {
	*world
	members []*member
	viewers []*viewer
	// proposals have been planned by some node, and may be stale when they are appended.
	proposals []func()
}

// A member is a subscription with an inbox of the same name.
type member struct {
	*tally
	number uint64
	spec   subscription.Spec
}

// A viewer is the reader of a watch.
type viewer struct {
	*tally
	node  *node
	watch *state.Watch
}

func newScarcity(seed uint64, allowances bool) *scarcity {
	s := &scarcity{world: newOldWorld(seed, roomyQueues, tinyQueues, 6<<10)}
	s.nodes[2].recordWork, s.nodes[2].keepsNoPatterns = 20_000, seed%2 == 0
	s.nodes[2].options.ScannerBytes = int(seed % 3 * 2000)
	if allowances {
		s.firstAllowance = pick(s.world, int64(400), 1000)
	}
	for _, n := range s.nodes {
		if allowances {
			n.options.HoldingBytes = pick(s.world, int64(2000), 5000, 20_000)
		}
		n.restart(nil)
	}
	s.nodes[seed%3].watched = true
	return s
}

func (s *scarcity) play(count int, cuts bool) {
	someNode := func() *node { return pick(s.world, s.nodes...) }
	someMember := func() *member { return pick(s.world, s.members...) }
	all := []move{
		{24, s.publishSome},
		{2, func() { s.wait(s.beats(0, 24)) }},
		{1, s.replaceMember},
		{3, func() { s.change(someMember()) }},
		{16, func() { s.pull(someNode(), someMember(), pick(s.world, 1, 3, 50)) }},
		{3, func() { s.apply(&entry.Redrive{Number: someMember().number}) }},
		{16, func() { someNode().scan() }},
		{3, func() { someNode().scanAll() }},
		{10, func() { s.allow(someNode()) }},
		{4, s.appendProposal},
		{4, func() { someNode().writeSnapshot() }},
		{1, func() { s.restart(someNode()) }},
		{4, func() { s.watchSome(someNode()) }},
	}
	if cuts {
		all = append(all, move{3, s.trimSome}, move{4, func() { s.cut(someNode()) }})
	}
	var moves []func()
	for _, m := range all {
		moves = append(moves, slices.Repeat([]func(){m.play}, m.weight*pick(s.world, 1, 1, 3))...)
	}
	for range count {
		if s.chance(30) {
			s.header.Time += s.beats(0, 3)
		}
		for len(s.members) < 4 {
			s.create()
		}
		if pick(s.world, moves...)(); s.chance(20) {
			s.compareQueues()
		}
	}
}

func (s *scarcity) tallies() (all []*tally) {
	for _, m := range s.members {
		all = append(all, m.tally)
	}
	for _, v := range s.viewers {
		all = append(all, v.tally)
	}
	return all
}

// apply appends an entry, and takes the models to its log time and through tell.
func (s *scarcity) apply(e entry.Entry, tell ...func(*tally)) state.Result {
	result := s.append(e)
	if _, long := e.(*entry.Publish); !long {
		s.note("%T %+v", e, e)
	}
	must(result.Err)
	for _, t := range s.tallies() {
		t.advance(s.now)
		for _, each := range tell {
			each(t)
		}
		t.endAt(s.now)
	}
	return result
}

func (s *scarcity) wait(nanos int64) {
	s.header.Time += nanos
	s.apply(&entry.Tick{})
}

func (s *scarcity) publishSome() {
	e, first := &entry.Publish{}, uint64(len(s.events))+1
	for _, data := range s.somePublications() {
		e.Add([]byte(data), nil)
	}
	s.apply(e, func(t *tally) {
		for event := range e.Events(first, s.now) {
			t.see(event)
		}
	})
	s.events = slices.AppendSeq(s.events, e.Events(first, s.now))
}

func (s *scarcity) someFilter() subscription.Filter {
	f := s.world.someFilter()
	if s.chance(30) { // one that holds for long
		f.Text = fmt.Sprint("{[n,>,3][u,eq,$U]} -> ", pick(s.world, "", "!"), "{[n,eq,0][k,eq,a][u,eq,$U]} within ", pick(s.world, "8s", "40s"))
	}
	return f
}

func (s *scarcity) somePolicy() subscription.Policy {
	policy := subscription.Policy{MaxAttempts: pick[int32](s.world, 0, 1)}
	if s.firstAllowance != 0 && s.nodes[0].Level() >= level.Isolation {
		policy.MaxHolding = pick(s.world, int64(0), 0, 700, 1500, 4000)
	}
	return policy
}

func (s *scarcity) create() {
	s.created++
	name := fmt.Sprint("s", s.created)
	d := define(name, "", name)
	d.From, d.Until = s.someRange()
	d.Filter, d.Policy = s.someFilter(), s.somePolicy()
	s.apply(&entry.Create{Definitions: []subscription.Definition{d}})
	s.members = append(s.members, &member{s.newTally(name, d.Filter, d.From, d.Until), s.created, d.Spec})
}

func (s *scarcity) replaceMember() {
	if s.chance(30) {
		s.apply(&entry.Delete{Number: s.members[0].number})
		s.members = s.members[1:]
	}
}

func (s *scarcity) change(m *member) {
	e := &entry.Change{Number: m.number, Base: m.version, Spec: m.spec, Handover: subscription.AtLeastOnce}
	if e.Spec.Policy = s.somePolicy(); s.chance(40) {
		e.Spec.Filter = s.someFilter()
		e.Fresh = mustStartEmpty(m.spec.Filter, e.Spec.Filter)
	}
	s.apply(e, func(t *tally) {
		if t == m.tally {
			t.change(e.Spec.Filter, e.Fresh, s.now)
			t.noteFilter(e.Fresh)
		}
	})
	m.spec = e.Spec
}

// propose mostly appends at once.
func (s *scarcity) propose(appendIt func()) {
	if s.chance(80) {
		appendIt()
	} else {
		s.proposals = append(s.proposals, appendIt)
	}
}

func (s *scarcity) appendProposal() {
	if len(s.proposals) > 0 {
		i := s.rand.IntN(len(s.proposals))
		appendIt := s.proposals[i]
		s.proposals = slices.Delete(s.proposals, i, i+1)
		appendIt()
	}
}

func (s *scarcity) allow(n *node) {
	e := n.PlanAllowances()
	if n.collect(); n.Relieving() {
		s.seen["reliever"]++
	}
	if e == nil {
		return
	}
	for _, g := range e.Grants {
		switch {
		case g.Next.Bytes < g.Base.Bytes:
			s.seen["lowered"]++
		case g.Base.Capped:
			s.seen["lifted"]++
		case g.Next.Capped:
			s.seen["capped"]++
		default:
			s.seen["granted"]++
		}
	}
	s.propose(func() { s.apply(e) })
}

func (s *scarcity) trimSome() {
	if head := uint64(len(s.events)); head > s.trimmed.Position {
		s.trimmed = s.lastOfRequest(s.between(s.trimmed.Position+1, head))
		s.apply(&entry.Trim{Position: s.trimmed.Position, Time: s.trimmed.Time}, func(t *tally) { t.trim(s.trimmed) })
	}
}

func (s *scarcity) cut(n *node) {
	watches := n.Stats().Gaps
	e := n.PlanCut()
	s.seen["watch cut"] += int(n.Stats().Gaps - watches)
	if n.collect(); e == nil {
		return
	}
	planned := len(s.journal)
	s.propose(func() {
		prompt := planned == len(s.journal)
		s.apply(e)
		if _, settled := n.Trimmed(); prompt && !settled {
			failf("%s has cut its feeds, and its trim is not settled", s.nameOf(n))
		}
		for _, c := range e.Feeds {
			if i := slices.IndexFunc(s.members, func(m *member) bool { return m.number == c.Number }); i >= 0 {
				s.checkCut(s.members[i], c, prompt)
			}
		}
	})
}

func (s *scarcity) checkCut(m *member, c entry.CutFeed, prompt bool) {
	if m.renumber(); !prompt {
		s.seen["late cut"]++
		return
	}
	s.seen["cut"]++
	s.seen["cut with marks"] += min(1, len(c.Pending))
	if m.taken > c.Seq {
		s.seen["cut behind delivery"]++
	}
	want := outline(s.nodes[0].Queued(m.number))
	for _, n := range s.nodes {
		if got := outline(n.Queued(m.number)); got != want || !strings.HasPrefix(got, "gap") {
			failf("after a cut %s has %q on one node and %q on another", m.name, want, got)
		}
	}
}

func (s *scarcity) compareQueues() {
	for _, m := range s.members {
		for _, n := range s.nodes {
			queued := n.Queued(m.number)
			n.fill(queued)
			for i := range queued {
				m.show(&queued[i])
			}
		}
	}
}

// pull reports whether the node had anything for the member.
func (s *scarcity) pull(n *node, m *member, limit int) bool {
	buried := s.bury(n)
	o, st := n.OfferInbox(m.name, limit, 1<<20, state.Share{}), n.State
	if n.collect(); len(o.Runs) == 0 {
		return buried
	}
	n.fill(o.Notifications())
	s.propose(func() {
		defer st.Withdraw(o)
		result := s.apply(&entry.Claim{Inbox: m.name, Lease: time.Duration(8 * beat), Runs: o.Runs, AsOf: o.AsOf})
		if result.Lost[m.number] {
			s.seen["lost race"]++
			return
		}
		for i := range o.Notifications() {
			m.take(&o.Notifications()[i])
			if strings.Contains(o.Notifications()[i].Reason, "allowance") {
				s.seen["dropped"]++
			}
		}
		verdict := pick(s.world, entry.Taken, entry.Taken, entry.Taken, entry.Refused)
		s.propose(func() { s.apply(&entry.Settle{Receipt: result.Time, Inbox: m.name, Verdict: verdict}) })
	})
	return true
}

func (s *scarcity) bury(n *node) bool {
	o := n.OfferDeadLetters(1 << 20)
	defer n.Withdraw(o)
	n.fill(o.Notifications())
	for i, run := range o.Runs {
		s.apply(&entry.Bury{Run: run, Letter: &o.Notifications()[i], AsOf: o.AsOf})
		s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.number == run.Number })].take(&o.Notifications()[i])
	}
	return len(o.Runs) > 0
}

func (s *scarcity) restart(n *node) {
	s.note("restart %s", s.nameOf(n))
	s.viewers = slices.DeleteFunc(s.viewers, func(v *viewer) bool { return v.node == n })
	n.restart(pick(s.world, nil, n.lastWritten, n.lastWritten, pick(s.world, s.nodes...).lastWritten))
	s.apply(&entry.Tick{})
}

func (s *scarcity) watchSome(n *node) {
	if len(s.viewers) >= 2 {
		s.read(pick(s.world, s.viewers...), pick(s.world, 1, 50))
		return
	}
	filter := s.someFilter()
	from, until := s.someRange()
	s.note("watch on %s from %q until %q %v", s.nameOf(n), from, until, filter)
	watch, err := n.OpenWatch(filter, parse(filter), n.NewCursor(1, from, until))
	must(err)
	s.viewers = append(s.viewers, &viewer{s.newTally("the watch of "+filter.Text, filter, from, until), n, watch})
}

func (s *scarcity) read(v *viewer, limit int) bool {
	batch := v.node.ReadWatch(v.watch, limit, 1<<20)
	v.node.fill(batch)
	for i := range batch {
		if batch[i].Kind != notification.CaughtUp {
			v.take(&batch[i])
		}
	}
	return len(batch) > 0
}

// finish has each node in turn deliver until none of its feeds lags.
func (s *scarcity) finish() {
	for range 2 {
		s.wait(1000 * beat)
		for _, i := range s.rand.Perm(len(s.nodes)) {
			s.exhaust(s.nodes[i])
		}
	}
	for _, v := range s.viewers {
		if err := v.watch.Err(); err != nil {
			expectRefusal(err, problem.TooLarge)
		} else {
			v.checkWhole()
		}
		v.node.CloseWatch(v.watch)
	}
	for _, m := range s.members {
		m.checkWhole()
		for _, n := range s.nodes {
			if view, _ := n.Lookup(m.name, ""); view.Backlog > 0 || view.Acknowledged != m.taken {
				failf("%s has had seq %d, and %s has %+v", m.name, m.taken, s.nameOf(n), view)
			}
		}
		s.append(&entry.Delete{Number: m.number})
	}
	for _, n := range s.nodes {
		n.checkEmpty()
	}
}

func (s *scarcity) exhaust(n *node) {
	for rounds, busy := 0, true; busy; rounds++ {
		if rounds > 3000 {
			failf("%s never finishes: %+v", s.nameOf(n), n.Stats())
		}
		for len(s.proposals) > 0 {
			s.appendProposal()
		}
		s.allow(n)
		n.scanAll()
		s.compareQueues()
		busy = n.Stats().Scanning > 0
		for _, m := range s.members {
			busy = s.pull(n, m, 1000) || busy
		}
		for _, v := range s.viewers {
			busy = s.read(v, 1000) || busy
		}
		busy = busy || len(s.proposals) > 0
	}
}

func TestNodesAgreeOnWhatScarcityCosts(t *testing.T) {
	ofAllowances := []string{"granted", "capped", "lowered", "lifted", "dropped", "reliever"}
	ofCuts := []string{"cut", "late cut", "cut with marks", "cut behind delivery", "watch cut", "lost race"}
	for _, c := range []struct {
		name             string
		allowances, cuts bool
		reaches          []string
	}{
		{"allowances", true, false, ofAllowances},
		{"cuts", false, true, ofCuts},
		{"both", true, true, []string{"dropped", "cut"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			total := map[string]int{}
			for first, i := testkit.Seed(t), uint64(0); i < seedCount(); i++ {
				s := newScarcity(first+i, c.allowances)
				if err := s.run(func() {
					s.play(pick(s.world, 0, 0, 80), c.cuts)
					s.apply(&entry.Raise{Level: level.Latest})
					s.play(300, c.cuts)
					s.finish()
				}); err != nil {
					t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
				}
				for what, count := range s.seen {
					total[what] += count
				}
			}
			t.Log(total)
			for _, what := range c.reaches {
				if total[what] == 0 && seedCount() >= 20 {
					t.Errorf("the simulation never reached: %s", what)
				}
			}
		})
	}
}
