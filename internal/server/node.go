package server

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/console"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/sitequery"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/ticket"
	"github.com/tidings/tidings/internal/wsn"
)

// A node is the front ends of one space's open broker.
type node struct {
	broker *broker.Broker
	// api is built at the first request, which an idle space may never get.
	api         func() http.Handler
	tickets     *ticket.Issuer
	links       *link.Runner
	hub         *mqtt.Hub
	exporter    *httpapi.Exporter
	withdraw    func()
	stopSending context.CancelFunc
	sending     sync.WaitGroup
}

// startNode is called when a space starts to serve here, and Stop when it stops.
func (s *Server) startNode(b *broker.Broker) spaces.Service {
	running, stop := context.WithCancel(context.Background())
	n := &node{broker: b, tickets: ticket.NewIssuer(ticketKeyStore{b}, b.Space()), stopSending: stop, exporter: s.exporter}
	logger := s.options.Logger
	if b.Space() != spaces.Default {
		logger = logger.With("space", b.Space())
	}
	n.links = link.Start(b, link.Options{
		Rule: s.dialRule(), TLS: &tls.Config{RootCAs: s.options.LinkRoots}, Memory: &s.linkMemory,
		Portable: portable, Answer: sitequery.Answerer(b), Logger: logger,
	})
	n.hub = mqtt.Start(b, mqtt.Options{Logger: logger, Memory: &s.mqtt.memory})
	n.exporter.Add(b, append(n.hub.Collectors(), n.links)...)
	n.api = sync.OnceValue(func() http.Handler {
		o := s.apiOptions(s.router.backend.Load())
		o.Logger, o.Links = logger, n.links
		frontEnds := map[frontEnd]http.Handler{
			consoleFiles: console.Handler(), soapService: wsn.New(b, wsn.Options{PublicURL: o.PublicURL, Logger: o.Logger}),
		}
		o.Tickets, o.Mount = n.tickets, map[string]http.Handler{}
		if s.members != nil {
			o.ToLeader = func(w http.ResponseWriter, r *http.Request) (bool, error) { return s.passToLeader(running, n, w, r) }
		}
		for _, m := range mounts {
			o.Mount[m.pattern] = frontEnds[m.to]
		}
		return httpapi.New(b, o)
	})
	n.sending.Go(func() { s.sender.Run(running, b) })
	n.withdraw = s.offerToMembers(b)
	return n
}

// portable asks the front end that made an origin whether it may cross a link.
func portable(o origin.Origin, data []byte) origin.Origin {
	if o.Kind == origin.MQTT {
		return message.Portable(o, data)
	}
	return wsn.Portable(o, data)
}

func (n *node) serve(w http.ResponseWriter, r *http.Request, _ bool) { n.api().ServeHTTP(w, r) }

// Stop returns once requests and webhooks have recorded their outcomes.
func (n *node) Stop(finishRequests func()) {
	n.withdraw()
	n.exporter.Forget(n.broker)
	n.stopSending()
	n.links.Stop()
	n.hub.Stop()
	n.broker.Drain()
	finishRequests()
	n.sending.Wait()
}
