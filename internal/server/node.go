package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/console"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/ticket"
	"github.com/tidings/tidings/internal/webhook"
	"github.com/tidings/tidings/internal/wsn"
)

// A node is an open broker with its front ends.
type node struct {
	broker      *broker.Broker
	api         http.Handler
	tickets     *ticket.Issuer
	stopSending context.CancelFunc
	sending     sync.WaitGroup
}

func openNode(ctx context.Context, o Options, local bool, limits *limit.Server) (*node, error) {
	sender := webhook.New(webhook.Options{
		Rule: webhook.Rule{Local: local, Allow: o.AllowWebhook}, Formats: map[string]webhook.Format{"soap": wsn.Format}, Logger: o.Logger,
	})
	o.Broker.Logger, o.Broker.CheckWebhook, o.Broker.CompileGuard = o.Logger, sender.Check, wsn.CompileGuard
	o.Broker.PostWebhook = sender.Post
	b, err := broker.Open(ctx, o.Broker)
	if err != nil {
		return nil, err
	}
	frontEnds := map[frontEnd]http.Handler{
		consoleFiles: console.Handler(), soapService: wsn.New(b, wsn.Options{PublicURL: o.PublicURL, Logger: o.Logger}),
	}
	mounted := map[string]http.Handler{}
	for _, m := range mounts {
		mounted[m.pattern] = frontEnds[m.to]
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	tickets := ticket.NewIssuer(ticketKeyStore{b}, b.Space())
	n := &node{broker: b, tickets: tickets, stopSending: stop, api: httpapi.New(b, httpapi.Options{
		Mount: mounted, Collectors: limits.Collectors(), Limits: limits.Limits(), Logger: o.Logger, Version: o.Version,
		PublicURL: o.PublicURL, Tickets: tickets,
	})}
	n.sending.Go(func() { sender.Run(running, b) })
	return n, nil
}

// close keeps the broker open until requests and webhooks have recorded their outcomes.
func (n *node) close(finishRequests func()) error {
	n.stopSending()
	n.broker.Drain()
	finishRequests()
	n.sending.Wait()
	return n.broker.Close()
}
