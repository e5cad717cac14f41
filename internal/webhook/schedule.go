package webhook

import (
	"net/url"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/subscription"
)

// A standing is what an endpoint's last request showed. Each standing has a
// lane of its own, so endpoints that hang wait only for one another.
type standing uint8

const (
	untried standing = iota
	answering
	hanging
	standings
)

const (
	// An endpoint's window is how many of its subscriptions may have a request
	// under way. It grows with each success, halves with each failure, and doubles
	// while it is full and no request ends.
	firstWindow, widestWindow = 4, 64

	// remembered is how many idle endpoints, at least, keep their standing.
	remembered = 50_000
)

// laneSlots bounds requests, and so goroutines and connections.
var laneSlots = [standings]int{untried: 1536, answering: 1024, hanging: 512}

// A schedule decides whose turn it is. It does no I/O, and is not safe for
// concurrent use.
type schedule struct {
	lanes  [standings]lane
	active map[string]*endpoint
	// Idle endpoints are forgotten a generation at a time.
	recent, older map[string]*endpoint
	// nap may keep an endpoint from its lane, and then has it reviewed later.
	nap func(*endpoint) bool
	// watch has widenIfStalled called later.
	watch func(*endpoint)
}

// An endpoint is a URL, as one owner uses it.
type endpoint struct {
	key, host string
	pace      pace
	standing  standing
	window    int
	busy      int    // slots held
	wanted    bool   // the broker may have something for it
	claimed   bool   // it naps or is in a queue, or its deliveries are being taken
	watched   bool   // a call of widenIfStalled is due
	ended     uint32 // counts its requests
}

// A lane serves its hosts in turn, and each host's endpoints in turn.
type lane struct {
	slots, busy int
	hosts       map[string]*host
	turns       []*host // those with a queue
	memory      bodyMemory
	// all is the lanes of this standing in every space.
	all *allLanes
}

// allLanes lets the spaces of a process use, together, twice what one may. It is safe for concurrent use.
type allLanes struct {
	busy  atomic.Int64
	bytes *semaphore.Weighted
}

func newAllLanes(laneBytes int64) *allLanes {
	return &allLanes{bytes: semaphore.NewWeighted(2 * laneBytes)}
}

// join makes a lane one of those of its standing.
func (l *lane) join(all *allLanes, laneBytes int64) {
	l.all, l.memory = all, bodyMemory{size: laneBytes, own: semaphore.NewWeighted(laneBytes), all: all.bytes}
}

// limit gives a space half of the slots that the others leave, so the largest
// is the first to wait. Each has one at least, whose end starts its next request.
func (l *lane) limit() int {
	elsewhere := int(l.all.busy.Load()) - l.busy
	return max(1, l.slots-elsewhere/2)
}

type host struct {
	name  string
	busy  int
	queue []*endpoint
}

// A grant allows some requests to an endpoint.
type grant struct {
	*endpoint
	lane  *lane
	host  *host
	slots int
}

func newSchedule(slots [standings]int) *schedule {
	s := &schedule{active: map[string]*endpoint{}, recent: map[string]*endpoint{}, nap: func(*endpoint) bool { return false }}
	s.watch = func(*endpoint) {}
	for i := range s.lanes {
		s.lanes[i] = lane{slots: slots[i], hosts: map[string]*host{}, all: new(allLanes)}
	}
	return s
}

// want notes that the broker has something for an endpoint.
func (s *schedule) want(address string) {
	e := s.find(address)
	s.active[address], e.wanted = e, true
	s.review(e)
}

func (s *schedule) find(address string) *endpoint {
	for _, known := range [...]map[string]*endpoint{s.active, s.recent, s.older} {
		if e := known[address]; e != nil {
			return e
		}
	}
	e := &endpoint{key: address, window: firstWindow}
	if u, err := url.Parse(subscription.URLOf(address)); err == nil {
		e.host = u.Host
	}
	return e
}

// review queues an endpoint that can use a slot, and retires one that is idle.
func (s *schedule) review(e *endpoint) {
	switch {
	case e.claimed:
	case e.wanted && e.busy < e.window:
		if e.claimed = true; !s.nap(e) {
			s.lanes[e.standing].push(e)
		}
	case e.wanted && e.busy < widestWindow && !e.watched:
		e.watched = true
		s.watch(e)
	case e.busy == 0:
		delete(s.active, e.key)
		if len(s.recent) >= remembered {
			s.older, s.recent = s.recent, map[string]*endpoint{}
		}
		s.recent[e.key] = e
	}
}

func (l *lane) push(e *endpoint) {
	h := l.hosts[e.host]
	if h == nil {
		h = &host{name: e.host}
		l.hosts[e.host] = h
	}
	if h.queue = append(h.queue, e); len(h.queue) == 1 {
		l.turns = append(l.turns, h)
	}
}

// next returns a grant, if any endpoint can have one now.
func (s *schedule) next() (grant, bool) {
	for i := range s.lanes {
		if g, ok := s.lanes[i].next(); ok {
			return g, true
		}
	}
	return grant{}, false
}

// nextAfter is next for a worker whose last endpoint has a backlog. Until that request is
// settled only this worker can claim what follows. So if it moves on, the endpoint is not
// queued, where its turn would find nothing: the broker reports it after the settlement.
func (s *schedule) nextAfter(address string) (grant, bool) {
	if g, ok := s.next(); ok {
		return g, true
	}
	s.want(address)
	return s.next()
}

func (l *lane) next() (grant, bool) {
	// One host leaves an eighth of the lane to the others. So at most one is
	// ever passed over, and if it is alone there is nothing to do.
	full := func(h *host) bool { return h.busy >= l.slots-l.slots/8 }
	for len(l.turns) > 0 && l.busy < l.limit() && (len(l.turns) > 1 || !full(l.turns[0])) {
		h := pop(&l.turns)
		if full(h) {
			l.turns = append(l.turns, h)
			continue
		}
		e := pop(&h.queue)
		if len(h.queue) > 0 {
			l.turns = append(l.turns, h)
		}
		// Half of the lane is kept for endpoints' first requests, and of the
		// other half each gets only a share of what is left.
		share := 1 + max(l.limit()/2-l.busy, 0)/8
		g := grant{e, l, h, max(min(e.window, share)-e.busy, 0)}
		g.hold(g.slots)
		if g.slots > 0 {
			e.wanted = false
			return g, true
		}
		e.claimed = false // it is reviewed when one of its requests ends
	}
	return grant{}, false
}

func pop[T any](queue *[]*T) *T {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

// hold takes slots, or gives them back.
func (g grant) hold(slots int) {
	g.busy += slots
	g.lane.busy += slots
	g.lane.all.busy.Add(int64(slots))
	if g.host.busy += slots; g.host.busy == 0 && len(g.host.queue) == 0 {
		delete(g.lane.hosts, g.host.name)
	}
}

// claimed notes how many of a grant's slots got a delivery.
func (s *schedule) claimed(g grant, used int, more bool) {
	g.hold(used - g.slots)
	g.claimed, g.wanted = false, g.wanted || more
	s.review(g.endpoint)
}

// done gives a request's slot back, and learns from how it went.
func (s *schedule) done(g grant, succeeded, hung bool) {
	g.hold(-1)
	g.ended++
	if g.standing = answering; hung {
		g.standing = hanging
	}
	if succeeded {
		g.window = min(g.window+1, widestWindow)
	} else {
		g.window = max(g.window/2, firstWindow)
	}
	s.review(g.endpoint)
}
