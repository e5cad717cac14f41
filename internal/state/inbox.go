package state

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/problem"
)

// An inboxKey is an inbox's name, or a webhook's endpoint.
type inboxKey struct {
	name    string
	webhook bool
}

// An inbox is the subscriptions that share a consumer. It exists while it has
// any.
type inbox struct {
	key inboxKey
	// ready holds the members with something to hand out. Entries go stale, and
	// are checked when they come off.
	ready readyQueue
	// unkeyed holds the members with keys to read. Its entries go stale too.
	unkeyed []unkeyed
	// lagging counts the members, paused ones aside, that a scan or a replay may yet give something.
	members, lagging int
	// owners counts members by owner, but not those made with full access.
	owners map[string]int
	// rates counts the members that have a rate, by that rate.
	rates *btree.Map[float64, int]
	// lacksRoom: the latest results of chains were refused. A snapshot leaves it out, as they are tried again.
	lacksRoom bool
	demand
}

// joinInbox ignores the name if the subscription has a webhook.
func (s *State) joinInbox(sub *sub, name string) {
	key := inboxKey{name: name}
	if sub.webhook != nil {
		key = inboxKey{sub.webhook.Endpoint(sub.owner), true}
	}
	box := s.inboxes[key]
	if box == nil {
		box = &inbox{key: key, demand: demand{waiting: key.webhook}}
		s.inboxes[key] = box
	}
	sub.inbox = box
	box.count(sub, +1)
	s.countLagging(sub, +1)
}

func (s *State) leaveInbox(sub *sub) {
	box := sub.inbox
	box.count(sub, -1)
	s.countLagging(sub, -1)
	sub.inbox, sub.listed, sub.parked = nil, false, false
	if box.members == 0 {
		delete(s.inboxes, box.key)
	} else if box.ready.len() > 2*box.members+64 {
		box.dropStale()
	}
}

func (box *inbox) count(sub *sub, change int) {
	box.members += change
	box.countRate(sub, change)
	for i := range sub.items {
		if sub.items[i].Notice != nil {
			box.notices += change
		}
	}
	if sub.owner == "" {
		return
	}
	if box.owners == nil {
		box.owners = map[string]int{}
	}
	if box.owners[sub.owner] += change; box.owners[sub.owner] == 0 {
		delete(box.owners, sub.owner)
	}
}

// countLagging wakes an inbox that has caught up.
func (s *State) countLagging(sub *sub, change int) {
	box := sub.inbox
	if box == nil || sub.paused || sub.lag == nil && len(s.replays[sub.number]) == 0 {
		return
	}
	if box.lagging += change; box.lagging == 0 && !box.key.webhook {
		s.wakeInbox(box)
	}
}

func (s *State) setPaused(sub *sub, paused bool) {
	s.countLagging(sub, -1)
	sub.paused = paused
	s.countLagging(sub, +1)
}

// dropStale bounds the ready queue of an inbox whose members change and nobody reads.
func (box *inbox) dropStale() {
	entries := box.ready
	box.ready = readyQueue{}
	seen := map[*sub]bool{}
	for e := range entries.all() {
		if e.sub.inbox == box && e.sub.listed && !seen[e.sub] {
			seen[e.sub] = true
			box.ready.push(e)
		}
	}
}

// CheckInbox refuses an owner the use of an inbox that anyone else's
// subscription feeds. The owner "" may use all.
func (s *State) CheckInbox(name, owner string) error {
	if owner == "" {
		return nil
	}
	if box := s.inboxes[inboxKey{name: name}]; box != nil && box.owners[owner] != box.members {
		return problem.New(problem.Forbidden, "the inbox %q belongs to another token", name)
	}
	return nil
}

// markReady makes a subscription's next notification known to whoever should act on it.
func (s *State) markReady(sub *sub) {
	switch {
	case sub.watch != nil:
		s.wakeWatch(sub.watch)
	case sub.usesJobs():
		s.markJobsReady(sub)
	case sub.reserved || sub.claim != nil || !s.deliverable(sub, sub.acked):
	case sub.delivery != nil && sub.outOfAttempts():
		s.exhausted = append(s.exhausted, sub)
		s.wakeups.Exhausted = true
	case !sub.listed && sub.claimable():
		s.list(sub, sub.positionAfter(sub.acked))
	}
}

// list puts a subscription in its inbox's ready queue. Those of an endpoint take turns, since
// in log order the deepest backlogs would keep all of its requests to themselves.
func (s *State) list(sub *sub, position uint64) {
	if sub.listed = true; sub.inbox.key.webhook {
		position = uint64(s.now)
	}
	if sub.inbox.ready.push(readyEntry{position: position, sub: sub}); sub.inbox.ready.len() == 1 {
		s.wakeInbox(sub.inbox)
	}
}

func (s *State) wakeInbox(box *inbox) {
	s.markWoken(&box.demand)
	if box.key.webhook {
		s.wakeups.Endpoints = append(s.wakeups.Endpoints, box.key.name)
	} else {
		s.wakeups.Inboxes = append(s.wakeups.Inboxes, box.key.name)
	}
}

// ReadyEndpoints returns every endpoint that may have something to send.
func (s *State) ReadyEndpoints() []string {
	var urls []string
	for key, box := range s.inboxes {
		if key.webhook && box.ready.len()+len(box.parked)+len(box.unkeyed) > 0 {
			urls = append(urls, key.name)
		}
	}
	slices.Sort(urls)
	return urls
}
