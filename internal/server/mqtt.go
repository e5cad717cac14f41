package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/gateway"
	"github.com/tidings/tidings/internal/port"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

// mqttPath is where a space's base URL serves MQTT over WebSocket.
const mqttPath = "/mqtt"

// ErrMQTTListen is in the chain of an error that is about Options.MQTTListen.
var ErrMQTTListen = errors.New("serve MQTT")

var errNoPassword = problem.New(problem.Unauthorized, "this broker needs a token, as the password")

// An mqttFront is what the spaces of a process share of MQTT.
type mqttFront struct {
	gateway *gateway.Gateway
	memory  mqtt.Memory
	// url is "" without Options.MQTTListen. remote is set if other machines can reach that.
	url    string
	remote bool
}

// MQTTURL is where this machine reaches MQTT over TCP, or "" if that is not served.
func (s *Server) MQTTURL() string { return s.mqtt.url }

// listenForMQTT holds the address to the rules of the one for HTTP. It returns nil if there is none.
func (s *Server) listenForMQTT() (net.Listener, error) {
	o := &s.options
	if o.MQTTListen == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", o.MQTTListen)
	if err != nil {
		return nil, problem.New(problem.InvalidRequest, "--mqtt-listen takes a host and a port, such as 127.0.0.1:1883: %w", err)
	}
	switch s.mqtt.remote = !address.IP.IsLoopback(); {
	case s.mqtt.remote && s.authenticator.localNames:
		return nil, errNeedsToken(o.MQTTListen)
	case s.mqtt.remote && s.authenticator.keyring != nil && s.certificate == nil:
		o.Logger.Warn("MQTT passwords travel unencrypted; use --tls-cert and --tls-key, or a proxy that adds TLS")
	}
	listener, err := port.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMQTTListen, err)
	}
	if s.mqtt.url = s.urlOf("mqtt", listener); s.certificate != nil {
		return tls.NewListener(listener, s.certificate.config()), nil
	}
	return listener, nil
}

// startMQTT takes the listener of listenForMQTT.
func (s *Server) startMQTT(listener net.Listener) {
	s.mqtt.memory.LimitBytes = s.options.Broker.MemoryBytes
	s.mqtt.gateway = gateway.New(s.http, s.options.Logger)
	if listener != nil {
		s.mqtt.gateway.Listen(listener, s.mqttHandler(""))
	}
}

func (s *Server) serveMQTTOverWebSocket(w http.ResponseWriter, r *http.Request, space string) {
	err := s.authenticator.checkWebSocketSite(r)
	if err == nil && space != "" {
		err = spaces.CheckName(space)
	}
	if err == nil {
		err = s.mqtt.gateway.Upgrade(w, r, s.mqttHandler(space))
	}
	if err != nil {
		refuse(w, r, err)
	}
}

// checkWebSocketSite applies the rules for other sites even where a token is needed,
// since a browser asks nobody before it opens a WebSocket.
func (a *authenticator) checkWebSocketSite(r *http.Request) error {
	if a.localNames {
		if err := a.sites.checkHost(r.Host); err != nil {
			return err
		}
	}
	// Paho's libraries make up an origin from the host and port that they dial, and a proxy may
	// leave the port out of Host. A page at another port of this host would still need a token.
	if _, host, _ := strings.Cut(r.Header.Get("Origin"), "://"); a.keyring != nil && host != "" && hostOf(host) == hostOf(r.Host) {
		return nil
	}
	return a.sites.checkOrigin(r, true)
}

// mqttHandler serves the clients of a space. With "", each one's token picks the space.
func (s *Server) mqttHandler(named string) gateway.Handler {
	return func(ctx context.Context, conn net.Conn, connect *mqtt.Connect, place limit.Place) error {
		space, err := s.authenticator.spaceOfPassword(string(connect.Password), named)
		if err == nil {
			err = place.Assign(tenantOf(space, string(connect.Password)))
		}
		if err != nil {
			return err
		}
		if s.router.backend.Load() == nil {
			return spaces.ErrOpening
		}
		if s.members != nil {
			leader, err := s.dialLeader(ctx, space)
			if err != nil {
				return s.whyNoMQTT(ctx, space, connect, err)
			} else if leader != nil {
				return s.passMQTT(ctx, conn, connect, place, space, leader)
			}
		}
		return s.serveMQTTHere(ctx, conn, connect, space)
	}
}

// spaceOfPassword refuses what it can without a space: all but a stored token, which only its space knows.
func (a *authenticator) spaceOfPassword(secret, named string) (string, error) {
	var token *access.Token
	var err error
	switch {
	case a.keyring == nil:
	case secret == "":
		return "", errNoPassword
	case named == "":
		token, err = a.keyring.Find(secret)
	default:
		token, err = a.keyring.FindIn(named, secret)
	}
	switch {
	case token != nil && err == nil:
		return cmp.Or(named, token.Space()), nil
	case access.IsStoredSecret(secret):
		return cmp.Or(named, access.SpaceOfSecret(secret)), nil
	default:
		return cmp.Or(named, spaces.Default), err
	}
}

// serveMQTTHere authenticates a client, and gives it to the hub of a space that is open here.
func (s *Server) serveMQTTHere(ctx context.Context, conn net.Conn, connect *mqtt.Connect, space string) error {
	service, leave := s.router.backend.Load().spaces.Enter(space)
	if service == nil {
		return s.whyNoMQTT(ctx, space, connect, errMQTTNotServing)
	}
	defer leave()
	n := service.(*node)
	// As over HTTP, a stored token is held to its rights even where none is needed.
	if secret := string(connect.Password); s.authenticator.keyring == nil && !access.IsStoredSecret(secret) {
		ctx = access.AsOperator(ctx)
	} else {
		token, err := n.broker.Tokens().Find(ctx, secret)
		if err != nil {
			return err
		}
		var leaveToken func()
		ctx, leaveToken = token.Enter(ctx)
		defer leaveToken()
	}
	n.hub.Serve(ctx, conn, connect)
	return nil
}

var errMQTTNotServing = problem.New(problem.Unavailable, "the space is not serving just now")

// whyNoMQTT returns otherwise for a space that exists. A client that may be a
// stranger does not learn that one is missing: its token is merely wrong.
func (s *Server) whyNoMQTT(ctx context.Context, space string, connect *mqtt.Connect, otherwise error) error {
	switch why := s.router.backend.Load().spaces.WhyClosed(ctx, space); {
	case !problem.Is(why, problem.NotFound):
		return otherwise
	case access.IsStoredSecret(string(connect.Password)):
		return access.ErrUnknownHere
	default:
		return why
	}
}
