package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/relay"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/tunnel"
)

// leaderService names the streams that carry HTTP to one member, as the leader of a space.
// Each member has one listener for it, however many spaces it leads.
const leaderService = "leader"

var errNoLeader = problem.New(problem.Unavailable, "the member that leads this space, and so runs its links, is not in reach")

// memberAddress stands where a tunnel's address has a space's name, which allows fewer characters than a member's.
func memberAddress(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

// joinLeaders lets a member pass requests to the leader of a space that it holds, and be passed them.
func (s *Server) joinLeaders(entrance relay.Entrance) error {
	listener, err := s.members.Listen(memberAddress(s.host.Store().Node()), leaderService)
	if err != nil {
		return err
	}
	go func() { _ = s.http.ServePlain(listener) }() // it ends only by being closed
	s.toLeaders = relay.New(relay.Options{
		StreamBytes: tunnel.WindowBytes, Entrance: entrance,
		WorthWaiting: func(context.Context, string) bool { return true }, // for an election
		Dial: func(ctx context.Context, space string) (relay.Stream, error) {
			service, leave := s.router.backend.Load().spaces.Enter(space)
			if service == nil {
				return nil, errNoLeader
			}
			leader, _ := service.(*node).broker.Leader()
			if leave(); leader == "" {
				return nil, errNoLeader
			}
			return s.members.Dial(ctx, memberAddress(leader), leaderService)
		},
	})
	return nil
}

// passToLeader has a space's leader answer a request, unless that is this member.
// The request's body must be unread. It ends when running does.
func (s *Server) passToLeader(running context.Context, n *node, w http.ResponseWriter, r *http.Request) (passed bool, err error) {
	if _, here := n.broker.Leader(); here {
		return false, nil
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	// The relay refuses a second hop. One is allowed here, for a request that has come only as far as a holder.
	if from, _ := ctx.Value(http.LocalAddrContextKey).(tunnel.Addr); from.Service == httpService {
		ctx = context.WithValue(ctx, http.LocalAddrContextKey, nil)
	}
	r = r.WithContext(ctx)
	if base := spaces.BasePath(ctx); base != "" {
		r.URL = &url.URL{Path: base + r.URL.Path, RawPath: base + r.URL.EscapedPath(), RawQuery: r.URL.RawQuery}
		if prefixed, ok := w.(*prefixedReply); ok {
			w = prefixed.ResponseWriter // the leader adds the base itself
		}
	}
	if err = s.toLeaders.Pass(w, r, n.broker.Space()); errors.Is(err, relay.ErrNoHolder) {
		err = errNoLeader
	}
	return err == nil, err
}
