// Package server runs the brokers of a process, with all their front ends, behind one address.
package server

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/port"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/relay"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/tunnel"
	"github.com/tidings/tidings/internal/webhook"
	"github.com/tidings/tidings/internal/wsn"
)

// DefaultListen is where a server listens unless it is told otherwise.
const DefaultListen = "127.0.0.1:7470"

// grace is how long requests under way may go on once the server is told to stop.
const grace = 5 * time.Second

// Options need only Broker.Dir.
type Options struct {
	// Broker gets its Logger and its checks from the server.
	Broker broker.Options
	// Listen is a host and a port, which may be 0.
	Listen string
	// MQTTListen is the same for MQTT over TCP. Without it, MQTT is served only over WebSocket.
	MQTTListen string
	// Token has full access, and TokenFile holds further ones. With neither,
	// both addresses must be on loopback, unless Insecure is set.
	Token, TokenFile string
	Insecure         bool
	// CertFile and KeyFile turn TLS on.
	CertFile, KeyFile string
	// PublicURL is where clients reach the server, if a proxy hides that. It may have a path.
	PublicURL string
	// BehindProxy says that callers are remote, even if Listen is on loopback.
	BehindProxy bool
	// AllowOrigin lists the other sites whose pages may call the server; "*" is all.
	AllowOrigin []string
	// AllowWebhook lists the private ranges that webhooks and links may call, if callers may be remote.
	AllowWebhook []netip.Prefix
	// LinkRoots, if set, are the authorities that links trust in place of the system's.
	LinkRoots *x509.CertPool
	// Connections, InFlightBytes and Stall are as in limit.Options.
	Connections   int
	InFlightBytes int64
	Stall         time.Duration

	Logger  *slog.Logger
	Version string
}

// A Server is a running broker.
type Server struct {
	url           string
	options       Options
	local         bool // all its callers are on this machine
	authenticator *authenticator
	certificate   *certificate
	listeners     []net.Listener
	http          *limit.Server
	mqtt          mqttFront
	serveErr      chan error
	router        *router
	sender        *webhook.Sender
	linkMemory    link.Memory
	exporter      *httpapi.Exporter
	host          *broker.Host // nil until the store is open
	// members and the relays are nil outside a cluster.
	members          *tunnel.Network
	relay, toLeaders *relay.Relay
	closeOnce        func() error
}

// Start returns once the broker can serve. Meanwhile, which in a cluster lasts
// until enough peers are up, the address answers 503, and ending ctx gives up.
// Options that make no sense together are a problem.InvalidRequest.
func Start(ctx context.Context, o Options) (*Server, error) {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(o.Listen, DefaultListen))
	if err != nil {
		return nil, problem.New(problem.InvalidRequest, "--listen takes a host and a port, such as %s: %w", DefaultListen, err)
	}
	s := &Server{options: o, local: address.IP.IsLoopback() && !o.BehindProxy, serveErr: make(chan error, 1)}
	if s.authenticator, err = newAuthenticator(&o, s.local); err != nil {
		return nil, err
	}
	if s.local && o.PublicURL != "" {
		o.Logger.Warn("--public-url without --behind-proxy: whoever comes through the proxy counts as being on this machine, " +
			"so needs no token unless one is set, and may aim webhooks at private addresses")
	}
	if s.certificate, err = loadCertificate(o.CertFile, o.KeyFile); err != nil {
		return nil, err
	}
	listener, err := port.Listen(address)
	if err != nil {
		return nil, err
	}
	mqttListener, err := s.listenForMQTT()
	if err != nil {
		_ = listener.Close() // nothing has used it
		return nil, err
	}
	if s.listeners = append(s.listeners, listener); mqttListener != nil {
		s.listeners = append(s.listeners, mqttListener)
	}
	s.url = s.urlOf("http", listener)
	s.router = &router{authenticator: s.authenticator, serveMQTT: s.serveMQTTOverWebSocket}
	s.http = limit.NewServer(s.handler(), limit.Options{
		Connections: o.Connections, InFlightBytes: o.inFlightBytes(), MemoryBytes: o.Broker.MemoryBytes, Stall: o.Stall,
		BaseContext: s.authenticator.baseContext(), TLS: s.certificate.config("http/1.1"), Logger: o.Logger,
	})
	s.startMQTT(mqttListener)
	go func() { s.serveErr <- s.http.Serve(listener) }()
	o.Logger.Info("opening", "data", o.Broker.Dir, "listen", listener.Addr().String(), "pid", os.Getpid(), "version", o.Version)
	s.closeOnce = sync.OnceValue(s.close)
	if err := s.open(ctx); err != nil {
		return nil, cmp.Or(err, s.Close())
	}
	return s, nil
}

// open starts the store and its spaces, and lets requests through to each as it opens.
func (s *Server) open(ctx context.Context) (err error) {
	o := s.options
	s.sender = webhook.New(webhook.Options{
		Rule: s.dialRule(), Formats: map[string]webhook.Format{"soap": wsn.Format}, MemoryBytes: o.Broker.MemoryBytes, Logger: o.Logger,
	})
	o.Broker.Logger, o.Broker.CompileGuard, o.Broker.Keyring = o.Logger, wsn.CompileGuard, s.authenticator.keyring
	o.Broker.CheckWebhook, o.Broker.PostWebhook = s.sender.Check, s.sender.Post
	if s.host, err = broker.OpenHost(o.Broker); err != nil {
		return err
	}
	s.exporter = httpapi.NewExporter(s.http.Collectors()...)
	b := new(backend)
	if s.host.Store().Node() != "" {
		if err := s.joinMembers(b); err != nil {
			err, s.host = errors.Join(err, s.host.Close()), nil
			return err
		}
	}
	b.spaces = spaces.Start(spaces.Options{Host: s.host, Serve: s.startNode, Grace: grace, Logger: o.Logger})
	b.process = httpapi.NewProcess(s.apiOptions(b))
	s.router.backend.Store(b)
	if err := b.spaces.AwaitStart(ctx); err != nil {
		return err
	}
	if err := s.host.LoadSeeds(ctx); err != nil {
		return err
	}
	s.router.started.Store(true)
	return nil
}

// dialRule says where webhooks and links may connect.
func (s *Server) dialRule() webhook.Rule {
	return webhook.Rule{Local: s.local, Allow: s.options.AllowWebhook}
}

// apiOptions returns those that all spaces share.
func (s *Server) apiOptions(b *backend) httpapi.Options {
	o := &s.options
	return httpapi.Options{
		Exporter: s.exporter, BackUp: b.backUp, Limits: s.http.Limits(), Logger: o.Logger, Version: o.Version, PublicURL: o.PublicURL,
		Spaces: b.spaces, Holder: s.holder,
	}
}

func (s *Server) urlOf(scheme string, l net.Listener) string {
	reachable := *l.Addr().(*net.TCPAddr)
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.certificate != nil {
		scheme += "s"
	}
	return scheme + "://" + reachable.String()
}

// URL is where this machine reaches the server.
func (s *Server) URL() string { return s.url }

// Reload reads the token file and the certificate again. What cannot be read stays as it was.
func (s *Server) Reload() error {
	var err error
	if s.authenticator.keyring != nil {
		err = s.authenticator.keyring.Reload()
	}
	if s.certificate != nil {
		err = errors.Join(err, s.certificate.load())
	}
	return err
}

// Wait serves until ctx ends or the store or the only space fails, and then closes the server.
// Until it returns, ctx is the only way to stop the server.
func (s *Server) Wait(ctx context.Context) error {
	failure := s.supervise(ctx)
	if failure != nil {
		s.options.Logger.Error("stopping", "error", failure)
	} else {
		s.options.Logger.Info("stopping")
	}
	return cmp.Or(failure, s.Close())
}

func (s *Server) supervise(ctx context.Context) error {
	supervisor := s.router.backend.Load().spaces
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.serveErr:
		return fmt.Errorf("accept connections: %w", err)
	case <-supervisor.Failed():
		return supervisor.Err()
	}
}

// Close ends watches and long polls, lets other requests and webhooks finish,
// and closes the spaces. It may be called again.
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) close() error {
	for _, l := range s.listeners {
		defer l.Close() // the goroutine that serves it does so too, but may not have run yet
	}
	finishRequests := func() { s.http.Shutdown(grace) }
	if s.host == nil {
		finishRequests()
		s.mqtt.gateway.Close()
		return nil
	}
	if s.members != nil {
		s.relay.Drain()
		s.toLeaders.Drain()
		defer s.members.Close()
	}
	err := s.router.backend.Load().spaces.Close(finishRequests)
	s.mqtt.gateway.Close() // after the spaces, which tell their clients why they are cut off
	return errors.Join(err, s.host.Close())
}
