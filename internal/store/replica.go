package store

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// account holds every stream.
const account = server.DEFAULT_GLOBAL_ACCOUNT

// A Replica is how one member's copy of a stream stands. Members send it to
// each other as JSON.
type Replica struct {
	Exists bool `json:"exists"`
	// Group names the stream's Raft group, and Term is this member's term in it.
	Group string `json:"group"`
	Term  uint64 `json:"term"`
	Leads bool   `json:"leads"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	Count uint64 `json:"count"`
	Bytes int64  `json:"bytes"`
	// Voters holds the ids of the members of the Raft group. Only a leader tells, and none of the first release.
	Voters []string `json:"voters,omitempty"`
	// Metadata is from the stream's configuration.
	Metadata map[string]string `json:"-"`
}

// The server can only describe all its streams at once, whereas a Raft group
// can be looked at alone. So one description is shared, and serves for a stream
// until its group commits something.
type copies struct {
	// describing is held while the server is asked, so that all who wait share the next answer.
	describing sync.Mutex

	mu      sync.Mutex
	details map[string]*server.StreamDetail
	// asked is a time before details was made.
	asked   time.Time
	settled map[string]settled
}

// settled says that since a time, a group has applied all that it has committed.
type settled struct {
	group           string
	term, committed uint64
	since           time.Time
}

// detailsSince returns a description of each stream that was made after a time. It must not be changed.
func (s *Store) detailsSince(since time.Time) map[string]*server.StreamDetail {
	c := &s.copies
	cached := func() map[string]*server.StreamDetail {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.asked.After(since) {
			return c.details
		}
		return nil
	}
	if details := cached(); details != nil {
		return details
	}
	c.describing.Lock()
	defer c.describing.Unlock()
	if details := cached(); details != nil {
		return details
	}
	asked, details := time.Now(), map[string]*server.StreamDetail{}
	if all, err := s.server.JszAccount(&server.JSzOptions{Account: account, Streams: true, Config: true, RaftGroups: true}); err == nil {
		for i := range all.Streams {
			details[all.Streams[i].Name] = &all.Streams[i]
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.details, c.asked = details, asked
	maps.DeleteFunc(c.settled, func(name string, _ settled) bool { return details[name] == nil })
	return details
}

// unchangedSince returns a time after which a stream's messages have not changed.
func (c *copies) unchangedSince(stream, name string, group *server.RaftzGroup) time.Time {
	now := settled{name, group.Term, group.Committed, time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A copy that is catching up gets its messages outside the Raft log.
	if group.Applied != group.Committed || group.Paused || group.CatchingUp {
		delete(c.settled, stream)
		return now.since
	}
	if known := c.settled[stream]; known.group == name && known.term == now.term && known.committed == now.committed {
		return known.since
	}
	if c.settled == nil {
		c.settled = map[string]settled{}
	}
	c.settled[stream] = now
	return now.since
}

// groupOf returns a stream's Raft group, which has no ID if it is not running here.
func (s *Store) groupOf(stream string) (name string, group server.RaftzGroup) {
	now := time.Now()
	for _, since := range []time.Time{{}, now} {
		if detail := s.detailsSince(since)[stream]; detail != nil && detail.RaftGroup != "" {
			if name, group = detail.RaftGroup, s.raftGroup(account, detail.RaftGroup); group.ID != "" {
				break
			}
		}
	}
	return name, group
}

func (s *Store) raftGroup(account, name string) server.RaftzGroup {
	if groups := s.server.Raftz(&server.RaftzOptions{AccountFilter: account, GroupFilter: name}); groups != nil {
		return (*groups)[account][name]
	}
	return server.RaftzGroup{}
}

// Replica describes this node's copy of a stream, without asking the others.
func (s *Store) Replica(stream string) Replica {
	// The term is read before and after the messages. If it is the same, and this
	// node led in between, they are the messages of a leader in that very term.
	name, group := s.groupOf(stream)
	leads := s.server.JetStreamIsStreamLeader(account, stream)
	// A new leader may have applied more between those two looks.
	latest := group
	if leads {
		latest = s.raftGroup(account, name)
	}
	detail := s.detailsSince(s.copies.unchangedSince(stream, name, &latest))[stream]
	if detail == nil {
		return Replica{}
	}
	r := Replica{
		Exists: true, Group: detail.RaftGroup, Metadata: detail.Config.Metadata,
		First: detail.State.FirstSeq, Last: detail.State.LastSeq, Count: detail.State.Msgs, Bytes: int64(detail.State.Bytes),
	}
	if group.ID == "" || detail.RaftGroup != name {
		return r
	}
	r.Term = group.Term
	if r.Leads = leads && r.Term > 0 && s.raftGroup(account, name).Term == r.Term; r.Leads {
		r.Voters = append(slices.Collect(maps.Keys(latest.Peers)), latest.ID)
	}
	return r
}

// LastStored returns Replica(stream).Last.
func (s *Store) LastStored(stream string) uint64 { return s.Replica(stream).Last }

// streamOf returns the stream whose Raft group has a name, or else the name.
func (c *copies) streamOf(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for stream, detail := range c.details {
		if detail.RaftGroup == name {
			return stream
		}
	}
	return name
}
