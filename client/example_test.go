package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access/accesstest"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
)

func Example() {
	address, stop := serve() // stands in for `tidings serve`, at 127.0.0.1:7470
	defer stop()
	ctx := context.Background()
	c, err := client.New(address)
	check(err)

	_, err = c.Create(ctx, client.Definition{Name: "urgent", Filter: "[severity, >, 2]"})
	check(err)
	_, err = c.Publish(ctx,
		json.RawMessage(`{"city": "Ottawa", "severity": 1}`),
		json.RawMessage(`{"city": "Toronto", "severity": 3}`))
	check(err)

	pulled, err := c.Pull(ctx, "urgent", client.PullRequest{Wait: client.Duration(5 * time.Second)})
	check(err)
	for _, n := range pulled.Notifications {
		fmt.Printf("%d %s\n", n.Seq, n.Publications[0].Data)
	}
	check(c.Ack(ctx, "urgent", pulled.Receipt))
	// Output: 1 {"city":"Toronto","severity":3}
}

func ExampleClient_Watch() {
	address, stop := serve()
	defer stop()
	ctx := context.Background()
	c, err := client.New(address)
	check(err)
	_, err = c.PublishBody(ctx, client.Body{Data: []byte("[city, Toronto] [severity, 3]")})
	check(err)

	watch, err := c.Watch(ctx, client.WatchRequest{Filter: "[city, eq, Toronto]", From: "earliest", Until: "now"})
	check(err)
	for n, err := range watch.All() {
		check(err)
		if n.Kind == client.Match {
			fmt.Printf("%s\n", n.Publications[0].Data)
		}
	}
	// Output: {"city":"Toronto","severity":3}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve() (address string, stop func()) {
	dir, err := os.MkdirTemp("", "tidings-example")
	check(err)
	b, err := broker.Open(context.Background(), broker.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	server := httptest.NewServer(accesstest.AsOperator(httpapi.New(b, httpapi.Options{})))
	return server.URL, func() {
		server.Close()
		check(b.Close())
		check(os.RemoveAll(dir))
	}
}
