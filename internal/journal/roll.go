package journal

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// In a roll call every member says how its replica stands. That is the
// heartbeat, and also Raft's read index: if a leader and another member are in
// the same term after the call began, no later leader had been elected by then,
// so that leader's last record is the journal's.
const (
	rollSubject = "tidings." + space + ".roll"
	heartbeat   = 250 * time.Millisecond
	// A member that has been silent for this long is not live.
	liveFor = 2 * time.Second
)

// An answer is one member's reply to a roll call.
type answer struct {
	// Call is when the caller asked, by its own clock.
	Call time.Duration `json:"call"`
	Node string        `json:"node"`
	replica

	Serving bool   `json:"serving"`
	Seeded  bool   `json:"seeded"`
	Needs   uint64 `json:"needs"`
	// Free and Total are the bytes of its disk.
	Free  int64 `json:"free"`
	Total int64 `json:"total"`
}

// A replica is one member's copy of the journal.
type replica struct {
	Exists bool   `json:"exists"`
	Group  string `json:"group"`
	Term   uint64 `json:"term"`
	Leads  bool   `json:"leads"`
	First  uint64 `json:"first"`
	Last   uint64 `json:"last"`
	Count  uint64 `json:"count"`
	Bytes  int64  `json:"bytes"`
	// Seed names the backup that the journal began with, if any.
	Seed string `json:"seed,omitempty"`
}

// replica asks this node's store alone.
func (m *Member) replica() replica {
	const account = server.DEFAULT_GLOBAL_ACCOUNT
	store := m.journal.server
	group := func() (string, uint64) {
		stream := m.localStream()
		if groups := store.Raftz(&server.RaftzOptions{AccountFilter: account, GroupFilter: stream.RaftGroup}); stream.RaftGroup != "" && groups != nil {
			return stream.RaftGroup, (*groups)[account][stream.RaftGroup].Term
		}
		return "", 0
	}
	// Read in this order, the records are those of a leader in that very term.
	name, term := group()
	leads := store.JetStreamIsStreamLeader(account, streamName)
	stream := m.localStream()
	if leads {
		_, later := group()
		leads = term > 0 && later == term && stream.RaftGroup == name
	}
	r := replica{
		Exists: stream.Name != "", Group: stream.RaftGroup, Term: term, Leads: leads,
		First: stream.State.FirstSeq, Last: stream.State.LastSeq, Count: stream.State.Msgs, Bytes: int64(stream.State.Bytes),
	}
	if stream.Config != nil {
		r.Seed = stream.Config.Metadata[seedKey]
	}
	return r
}

// localStream returns the zero value while this node has no replica.
func (m *Member) localStream() server.StreamDetail {
	account, err := m.journal.server.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true, RaftGroups: true})
	if err == nil {
		for _, stream := range account.Streams {
			if stream.Name == streamName {
				return stream
			}
		}
	}
	return server.StreamDetail{}
}

func (m *Member) startRollCalls(ctx context.Context) error {
	conn, inbox := m.journal.conn, m.journal.conn.NewInbox()
	_, callsErr := conn.Subscribe(rollSubject, m.answerCall)
	_, answersErr := conn.Subscribe(inbox, m.takeAnswer)
	m.running.Go(func() {
		for ctx.Err() == nil {
			call := m.now()
			text, _ := json.Marshal(call)                     // a number cannot fail
			_ = conn.PublishRequest(rollSubject, inbox, text) // a lost call is followed by the next
			// All who ask while one call is out share the next.
			beat, cancel := context.WithTimeout(ctx, heartbeat)
			if m.await(beat, func() bool { return m.confirmed.Call >= call }) == nil {
				select {
				case <-m.wanted:
				case <-beat.Done():
				}
			}
			cancel()
		}
	})
	return errors.Join(callsErr, answersErr)
}

func (m *Member) answerCall(call *nats.Msg) {
	a := answer{Node: m.node, replica: m.replica(), Serving: m.serving.Load(), Seeded: m.seeded.Load(), Needs: m.needs.Load()}
	a.Free, a.Total, _ = m.journal.folder.disk() // some file systems do not say
	if json.Unmarshal(call.Data, &a.Call) == nil {
		text, _ := json.Marshal(a) // text and numbers cannot fail
		_ = call.Respond(text)     // the caller will ask again
	}
}

func (m *Member) takeAnswer(reply *nats.Msg) {
	var a answer
	if json.Unmarshal(reply.Data, &a) != nil {
		return
	}
	m.update(func() {
		m.answers[a.Node] = a
		if leader, found := confirmedLeader(m.answers); found && leader.Call > m.confirmed.Call {
			m.confirmed, m.known = leader, max(m.known, leader.Last)
			m.journal.bytes.Store(leader.Bytes)
		}
	})
}

// confirmedLeader returns the answer of a leader whose term another member
// shares. Its Call is the earlier of the two.
func confirmedLeader(answers map[string]answer) (best answer, found bool) {
	for _, leader := range answers {
		for _, other := range answers {
			call := min(leader.Call, other.Call)
			if leader.Leads && other.Node != leader.Node && other.Group == leader.Group && other.Term == leader.Term && call > best.Call {
				best, found = leader, true
				best.Call = call
			}
		}
	}
	return best, found
}

// heard returns the latest answers of the members, by name, that were asked within a span.
func (m *Member) heard(within time.Duration) []answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	all := slices.SortedFunc(maps.Values(m.answers), func(a, b answer) int { return strings.Compare(a.Node, b.Node) })
	return slices.DeleteFunc(all, func(a answer) bool { return now-a.Call > within })
}

// Serving returns the names of the live members that take a share of the work.
func (m *Member) Serving() (names []string) {
	for _, a := range m.heard(liveFor) {
		if a.Serving {
			names = append(names, a.Node)
		}
	}
	return names
}

// Silent returns the members that have answered before, but none of the calls
// in the span before the last confirmed one.
func (m *Member) Silent(span time.Duration) (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, a := range m.answers {
		if m.confirmed.Call-a.Call > span {
			names = append(names, name)
		}
	}
	return names
}

// Needed returns the first record that any live member needs.
func (m *Member) Needed() uint64 {
	first := m.needs.Load()
	for _, a := range m.heard(Patience) {
		first = min(first, a.Needs)
	}
	return first
}

// Disk returns the free and total bytes of the disk that holds the journal: in
// a cluster, of the live member's that has least free.
func (j *Journal) Disk() (free, total int64, err error) {
	if free, total, err = j.folder.disk(); err != nil || j.member == nil {
		return free, total, err
	}
	for _, a := range j.member.heard(liveFor) {
		if a.Total > 0 && a.Free < free {
			free, total = a.Free, a.Total
		}
	}
	return free, total, nil
}
