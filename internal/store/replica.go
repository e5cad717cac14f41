package store

import "github.com/nats-io/nats-server/v2/server"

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
	// Metadata is from the stream's configuration.
	Metadata map[string]string `json:"-"`
}

// Replica describes this node's copy of a stream, without asking the others.
func (s *Store) Replica(stream string) Replica {
	// The term is read before and after the messages. If it is the same, and this
	// node led in between, they are the messages of a leader in that very term.
	group, term := s.raftTerm(stream)
	leads := s.server.JetStreamIsStreamLeader(account, stream)
	detail := s.streamDetail(stream)
	if leads {
		_, later := s.raftTerm(stream)
		leads = term > 0 && later == term && detail.RaftGroup == group
	}
	r := Replica{
		Exists: detail.Name != "", Group: detail.RaftGroup, Term: term, Leads: leads,
		First: detail.State.FirstSeq, Last: detail.State.LastSeq, Count: detail.State.Msgs, Bytes: int64(detail.State.Bytes),
	}
	if detail.Config != nil {
		r.Metadata = detail.Config.Metadata
	}
	return r
}

// LastStored returns Replica(stream).Last, at less cost.
func (s *Store) LastStored(stream string) uint64 { return s.streamDetail(stream).State.LastSeq }

func (s *Store) raftTerm(stream string) (group string, term uint64) {
	group = s.streamDetail(stream).RaftGroup
	if groups := s.server.Raftz(&server.RaftzOptions{AccountFilter: account, GroupFilter: group}); group != "" && groups != nil {
		return group, (*groups)[account][group].Term
	}
	return "", 0
}

// streamDetail returns the zero value while this node has no copy of the stream.
func (s *Store) streamDetail(stream string) server.StreamDetail {
	all, err := s.server.JszAccount(&server.JSzOptions{Account: account, Streams: true, Config: true, RaftGroups: true})
	if err == nil {
		for _, detail := range all.Streams {
			if detail.Name == stream {
				return detail
			}
		}
	}
	return server.StreamDetail{}
}
