package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	censusSubject = "tidings.cluster_census"
	// censusPatience is how long a member that is connected has to answer.
	censusPatience = 2 * time.Second
	systemUser     = "system"
)

// MemberID returns what JetStream calls the member with a name. It knows the
// name itself only of those that it has met since this process started.
func MemberID(node string) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(node))
	id := sum[:8]
	for i, b := range id {
		id[i] = digits[int(b)%len(digits)]
	}
	return string(id)
}

// MemberTag returns the placement tag that only one member has. Tags ignore case, and ids do not.
func MemberTag(id string) string { return "member:" + hex.EncodeToString([]byte(id)) }

// Members returns the name of each member of the cluster by its id. A name that
// is not known is given as the id.
func (s *Store) Members() map[string]string {
	members := map[string]string{MemberID(s.node): s.node}
	for id, peer := range s.raftGroup(server.DEFAULT_SYSTEM_ACCOUNT, metaGroup).Peers {
		members[id] = cmp.Or(peer.Name, id)
	}
	return members
}

// ExpectedMembers is how many members must answer before a new journal is made.
func (s *Store) ExpectedMembers() int { return max(s.listedPeers, len(s.Members())) }

// A Report is one member's answer to a census.
type Report struct {
	Node string `json:"node"`
	// Free and Total are the bytes of its disk.
	Free   int64           `json:"free"`
	Total  int64           `json:"total"`
	Copies map[string]Copy `json:"copies"`
}

// A Copy is how a member sees a stream that it holds.
type Copy struct {
	Leads bool   `json:"leads"`
	Last  uint64 `json:"last"`
	Bytes int64  `json:"bytes"`
	// Members holds the ids of those that have a copy. While the stream moves,
	// Target holds those that will.
	Members []string `json:"members"`
	Target  []string `json:"target,omitempty"`
	// Joining holds those of Target that are not in the Raft group yet.
	Joining []string `json:"joining,omitempty"`
	// Metadata is told only of the stream of default, where it has settings of the cluster.
	Metadata map[string]string `json:"metadata,omitempty"`
}

func (s *Store) answerCensus(request *nats.Msg) {
	report := Report{Node: s.node, Copies: map[string]Copy{}}
	report.Free, report.Total, _ = s.Disk() // some file systems do not say
	for name, detail := range s.detailsSince(time.Now()) {
		if detail.Cluster == nil || detail.RaftGroup == "" {
			continue
		}
		c := Copy{Leads: detail.Cluster.Leader == s.node, Last: detail.State.LastSeq, Bytes: int64(detail.State.Bytes)}
		members := map[string]bool{MemberID(s.node): true}
		for _, peer := range detail.Cluster.Replicas {
			members[peer.Peer] = true
		}
		c.Members = slices.Sorted(maps.Keys(members))
		if desired := detail.Cluster.Desired; desired != nil {
			group := s.raftGroup(account, detail.RaftGroup)
			for _, peer := range desired.Replicas {
				c.Target = append(c.Target, peer.Peer)
				if _, votes := group.Peers[peer.Peer]; !votes && peer.Peer != group.ID {
					c.Joining = append(c.Joining, peer.Peer)
				}
			}
			slices.Sort(c.Target)
		}
		if name == DefaultStream {
			c.Metadata = detail.Config.Metadata
		}
		report.Copies[name] = c
	}
	text, _ := json.Marshal(report) // text and numbers cannot fail
	_ = request.Respond(text)       // then this member counts as down
}

// Census returns the reports of the members that answer, this one included.
func (s *Store) Census(ctx context.Context) (reports []Report, err error) {
	replies, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	if err := s.conn.PublishRequest(censusSubject, replies.Subject, nil); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, censusPatience)
	defer cancel()
	for len(reports) <= s.server.NumRemotes() {
		reply, err := replies.NextMsgWithContext(waiting)
		if err != nil {
			break
		}
		var report Report
		if err := json.Unmarshal(reply.Data, &report); err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, ctx.Err()
}

// systemLogin lets this process, which is the server's only client, choose the system account.
type systemLogin struct{ store *Store }

func (l systemLogin) Check(c server.ClientAuthentication) bool {
	if c.GetOpts().Username == systemUser {
		c.RegisterUser(&server.User{Username: systemUser, Account: l.store.server.SystemAccount()})
	}
	return true
}

// RemoveMember takes a member out of the group that assigns streams. If it is
// running, it stops with ErrRemoved.
func (s *Store) RemoveMember(ctx context.Context, id string) error {
	system, err := nats.Connect("", nats.InProcessServer(s.server), nats.UserInfo(systemUser, ""), nats.Timeout(RequestTimeout))
	if err != nil {
		return err
	}
	defer system.Close()
	err = askServer(ctx, system, server.JSApiRemoveServer, server.JSApiMetaServerRemoveRequest{Peer: id})
	if id == MemberID(s.node) && errors.Is(s.Err(), ErrRemoved) { // it may stop before it hears the answer
		return nil
	}
	return err
}

// HandOver asks a stream's leader to step down in favour of a member.
func (s *Store) HandOver(ctx context.Context, stream, node string) error {
	request := server.JSApiLeaderStepdownRequest{Placement: &server.Placement{Preferred: node}}
	return askServer(ctx, s.conn, "$JS.API.STREAM.LEADER.STEPDOWN."+stream, request)
}

// CancelMove leaves a stream with the members that it had before its move.
func (s *Store) CancelMove(ctx context.Context, stream string) error {
	return askServer(ctx, s.conn, "$JS.API.STREAM.CANCEL_MOVE."+stream, struct{}{})
}

// askServer makes a request of JetStream that its client library lacks.
func askServer(ctx context.Context, conn *nats.Conn, subject string, request any) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	text, _ := json.Marshal(request) // text cannot fail
	reply, err := conn.RequestWithContext(ctx, subject, text)
	if err != nil {
		return err
	}
	var response server.ApiResponse
	if err := json.Unmarshal(reply.Data, &response); err != nil {
		return err
	}
	return response.ToError()
}
