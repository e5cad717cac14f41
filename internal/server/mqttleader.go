package server

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/gateway"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/relay"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/timing"
)

// A space's MQTT runs at its leader. Any other member passes a client on, over a stream that has
//
//	the CONNECT | length (1) | a passedClient, as JSON | all else that the client sends
const (
	// mqttService names those streams. Each member has one listener for them.
	mqttService = "mqtt"
	// leaderNameService names the streams on which a holder of a space says who leads it.
	leaderNameService = "leader-name"

	// A client waits for an election for leaderPatience, which is less than most wait for a CONNACK.
	leaderPatience, leaderPause = 8 * time.Second, 200 * time.Millisecond
	// answerTime is how long a holder may take to name the leader.
	answerTime         = 2 * time.Second
	maxMemberNameBytes = 1 << 10
)

var errNoMQTTLeader = problem.New(problem.Unavailable, "the member that leads this space is not in reach")

// A passedClient is what the leader needs to know from the member that a client called.
type passedClient struct {
	Space   string `json:"space"`
	Remote  bool   `json:"remote"`
	Guarded bool   `json:"guarded"`
}

// dialLeader returns a stream to the leader of a space, or nil if that is this member.
func (s *Server) dialLeader(ctx context.Context, space string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	supervisor := s.router.backend.Load().spaces
	for first := true; first || timing.Pause(ctx, leaderPause); first = false {
		switch name := s.leaderName(ctx, space); {
		case name == "":
			if first && problem.Is(supervisor.WhyClosed(ctx, space), problem.NotFound) {
				return nil, errNoMQTTLeader
			}
		case name == s.host.Store().Node():
			return nil, nil
		default:
			if stream, err := s.members.DialNarrow(ctx, memberAddress(name), mqttService); err == nil {
				return stream, nil
			}
		}
	}
	return nil, errNoMQTTLeader
}

// leaderName asks a holder of the space, if this member is none. It returns "" if no leader is known.
func (s *Server) leaderName(ctx context.Context, space string) string {
	if service, leave := s.router.backend.Load().spaces.Enter(space); service != nil {
		defer leave()
		name, _ := service.(*node).broker.Leader()
		return name
	}
	holder, err := s.members.Dial(ctx, space, leaderNameService)
	if err != nil {
		return ""
	}
	defer holder.Close()
	_ = holder.SetReadDeadline(time.Now().Add(answerTime)) // it cannot fail
	name, err := io.ReadAll(io.LimitReader(holder, maxMemberNameBytes))
	if err != nil {
		return ""
	}
	return string(name)
}

// tellLeaderName answers leaderName until the listener is closed.
func tellLeaderName(l net.Listener, b *broker.Broker) error {
	for {
		asker, err := l.Accept()
		if err != nil {
			return err
		}
		name, _ := b.Leader()
		_, _ = io.WriteString(asker, name) // a new stream has room for it, and without it the other member asks again
		_ = asker.Close()                  // it cannot fail
	}
}

// passMQTT has the leader serve a client. It is the leader that authenticates.
func (s *Server) passMQTT(ctx context.Context, conn net.Conn, connect *mqtt.Connect, place limit.Place, space string, leader net.Conn) error {
	defer leader.Close()
	if err := place.Passing(space); err != nil {
		return err
	}
	about, err := json.Marshal(passedClient{Space: space, Remote: !s.local || s.mqtt.remote, Guarded: s.authenticator.keyring != nil})
	if err != nil {
		return err
	}
	if _, err := leader.Write(slices.Concat(connect.Raw, []byte{byte(len(about))}, about)); err != nil {
		return errNoMQTTLeader
	}
	connect.Shrink()
	gateway.Splice(ctx, conn, leader)
	return nil
}

// acceptPassedMQTT serves the clients that other members pass here.
func (s *Server) acceptPassedMQTT() error {
	listener, err := s.members.Listen(memberAddress(s.host.Store().Node()), mqttService)
	if err != nil {
		return err
	}
	s.mqtt.gateway.Listen(listener, func(ctx context.Context, conn net.Conn, connect *mqtt.Connect, place limit.Place) error {
		from, err := readPassedClient(conn)
		switch {
		case err != nil:
			return problem.New(problem.Unavailable, "read what another member said of this client: %w", err)
		case s.authenticator.isLaxerThan(relay.Entrance{Remote: from.Remote, Guarded: from.Guarded}):
			return errLaxHolder
		case s.router.backend.Load() == nil:
			return spaces.ErrOpening
		}
		if err := place.Assign(tenantOf(from.Space, string(connect.Password))); err != nil {
			return err
		}
		return s.serveMQTTHere(ctx, conn, connect, from.Space)
	})
	return nil
}

func readPassedClient(r io.Reader) (from passedClient, err error) {
	var length [1]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return from, err
	}
	about := make([]byte, length[0])
	if _, err := io.ReadFull(r, about); err != nil {
		return from, err
	}
	err = json.Unmarshal(about, &from)
	return from, err
}
