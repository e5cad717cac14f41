package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/relay"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/tunnel"
)

// httpService names the streams between members that carry HTTP.
const httpService = "http"

// joinMembers lets a member pass requests on, and be passed them.
func (s *Server) joinMembers(b *backend) (err error) {
	if s.members, err = tunnel.New(s.host.Store().Conn(), s.options.wideningBytes()); err != nil {
		return err
	}
	entrance := relay.Entrance{Remote: !s.local, Guarded: s.authenticator.keyring != nil}
	if err := errors.Join(s.joinLeaders(entrance), s.acceptPassedMQTT()); err != nil {
		s.members.Close()
		return err
	}
	s.relay = relay.New(relay.Options{
		StreamBytes: tunnel.WindowBytes, Entrance: entrance,
		Dial: func(ctx context.Context, space string) (relay.Stream, error) {
			return s.members.DialNarrow(ctx, space, httpService)
		},
		// While the cluster starts, or this member's own copy has failed, the reason is better than a wait.
		WorthWaiting: func(ctx context.Context, space string) bool {
			return s.router.started.Load() && !b.spaces.HasFailed(space) && !problem.Is(b.spaces.WhyClosed(ctx, space), problem.NotFound)
		},
	})
	b.passOn = func(w http.ResponseWriter, r *http.Request, space string) bool {
		_, base := spaces.OfPath(r.URL.Path)
		if r.URL.Path == base+"/readyz" && b.spaces.Holds(space) && !relay.Passed(r) {
			return false // whoever asks is waiting for this member's copy
		}
		err := limit.CheckRequest(r, space, 0)
		if err == nil {
			err = limit.Passing(r.Context(), mayLast(r))
		}
		if err == nil {
			err = s.relay.Pass(w, r, space)
		}
		if errors.Is(err, relay.ErrNoHolder) {
			return false
		} else if err != nil {
			s.refuseUnrouted(w, r, err)
		}
		return true
	}
	return nil
}

// mayLast goes by the path, as only the holder reads the rest.
func mayLast(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/v1/watch") || strings.HasSuffix(r.URL.Path, "/pull") || strings.HasSuffix(r.URL.Path, "/v1/link")
}

// refuseUnrouted is for a request whose path still names its space.
func (s *Server) refuseUnrouted(w http.ResponseWriter, r *http.Request, err error) {
	if _, base := spaces.OfPath(r.URL.Path); base != "" {
		w, r = underBase(w, r, base)
	}
	s.authenticator.sites.share(w, r)
	refuse(w, r, err)
}

// offerToMembers has the other members pass a space's requests here, and ask who leads it, until withdraw.
func (s *Server) offerToMembers(b *broker.Broker) (withdraw func()) {
	if s.members == nil {
		return func() {}
	}
	offer := func(service string, serve func(net.Listener) error) func() {
		listener, err := s.members.Listen(b.Space(), service)
		if err != nil {
			s.options.Logger.Error("other members cannot pass requests here", "space", b.Space(), "error", err)
			return func() {}
		}
		go func() { _ = serve(listener) }()    // it ends only by being closed
		return func() { _ = listener.Close() } // it cannot fail
	}
	stopHTTP := offer(httpService, s.http.ServePlain)
	stopNaming := offer(leaderNameService, func(l net.Listener) error { return tellLeaderName(l, b) })
	return func() {
		stopHTTP()
		stopNaming()
	}
}

var errLaxHolder = problem.New(problem.Forbidden,
	"the member that holds this space has no token, and this one has or can be reached from other machines; give all members the same tokens")

// isLaxerThan keeps a member that was set up with no token from becoming the way round the others'.
func (a *authenticator) isLaxerThan(from relay.Entrance) bool {
	return from.Guarded && a.keyring == nil || from.Remote && a.localNames
}

// handler serves clients and other members alike. A member has dealt with its own public URL already.
func (s *Server) handler() http.Handler {
	a, forClients := s.authenticator, underPrefix(s.authenticator.public, s.router)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !relay.Passed(r) {
			forClients.ServeHTTP(w, r)
			return
		}
		if a.isLaxerThan(relay.Receive(r)) {
			s.refuseUnrouted(w, r, errLaxHolder)
			return
		}
		s.router.ServeHTTP(w, r)
	})
}
