// Package mqtttest runs a hub over a real broker on a loopback port, and has a client that
// sends and expects single packets.
package mqtttest

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt"
)

// A Server stops when its test ends. A client with no password is the operator.
type Server struct {
	// Dialer makes the connections.
	Dialer net.Dialer

	// Broker and Hub are replaced by Restart.
	Broker *broker.Broker
	Hub    *mqtt.Hub

	t             testing.TB
	brokerOptions broker.Options
	hubOptions    mqtt.Options
	address       string
	listener      net.Listener
	serving       sync.WaitGroup
	clients       []*Client
}

// Start opens a broker in a new folder.
func Start(t testing.TB, brokerOptions broker.Options, hubOptions mqtt.Options) *Server {
	quiet := slog.New(slog.DiscardHandler)
	brokerOptions.Dir, brokerOptions.Logger, hubOptions.Logger = t.TempDir(), quiet, cmp.Or(hubOptions.Logger, quiet)
	s := &Server{t: t, brokerOptions: brokerOptions, hubOptions: hubOptions}
	s.start()
	t.Cleanup(s.stop)
	return s
}

// Attach returns a Server that only makes clients, for a broker in another process.
func Attach(t testing.TB, address string) *Server {
	s := &Server{t: t, address: address}
	t.Cleanup(func() {
		for _, c := range s.clients {
			c.Drop()
		}
	})
	return s
}

func (s *Server) start() {
	var err error
	s.Broker, err = broker.Open(context.Background(), s.brokerOptions)
	check(s.t, err)
	s.Hub = mqtt.Start(s.Broker, s.hubOptions)
	s.listener, err = net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.address = s.listener.Addr().String()
	s.serving.Go(func() {
		for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
			s.serving.Go(func() { s.serve(conn) })
		}
	})
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	connect, err := mqtt.ReadConnect(conn)
	if err != nil {
		return
	}
	ctx := access.AsOperator(context.Background())
	if connect.Password != nil {
		token, err := s.Broker.Tokens().Find(ctx, string(connect.Password))
		if err != nil {
			mqtt.Refuse(conn, connect, err)
			return
		}
		var leave func()
		ctx, leave = token.Enter(ctx)
		defer leave()
	}
	s.Hub.Serve(ctx, conn, connect)
}

func (s *Server) stop() {
	check(s.t, s.listener.Close())
	s.Hub.Stop()
	for _, c := range s.clients {
		c.Drop()
	}
	s.clients = nil
	s.serving.Wait()
	check(s.t, s.Broker.Close())
}

// Restart stops the hub and the broker, and starts both again from the folder. All clients are cut off.
func (s *Server) Restart() {
	s.stop()
	s.start()
}

// Operator returns a context with full access.
func (s *Server) Operator() context.Context { return access.AsOperator(s.t.Context()) }

// Token stores a token, and returns it as a password.
func (s *Server) Token(grant access.Grant) []byte {
	s.t.Helper()
	secret, _, err := s.Broker.Tokens().Create(s.Operator(), grant, 0)
	check(s.t, err)
	return []byte(secret)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
