package embedded_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/embedded"
)

func Example() {
	dir, err := os.MkdirTemp("", "tidings")
	if err != nil {
		log.Fatal(err)
	}
	if err := run(context.Background(), dir); err != nil {
		log.Print(err)
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output: {"city":"Toronto","severity":3}
}

func run(ctx context.Context, dir string) (err error) {
	broker, err := embedded.Start(ctx, embedded.Options{Dir: dir, Retain: 24 * time.Hour})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()

	c := broker.Client()
	// Put, unlike Create, also succeeds when the folder has the subscription already.
	urgent := client.Definition{Name: "urgent", Filter: "[severity, >, 2]"}
	if _, _, err := c.Put(ctx, urgent, client.PutOptions{}); err != nil {
		return err
	}
	if _, err := c.Publish(ctx, json.RawMessage(`{"city": "Toronto", "severity": 3}`)); err != nil {
		return err
	}
	pulled, err := c.Pull(ctx, "urgent", client.PullRequest{Wait: client.Duration(5 * time.Second)})
	if err != nil {
		return err
	}
	for _, n := range pulled.Notifications {
		fmt.Printf("%s\n", n.Publications[0].Data)
	}
	return c.Ack(ctx, "urgent", pulled.Receipt)
}
