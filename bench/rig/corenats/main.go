// Command corenats is a NATS server with its defaults, and no JetStream.
package main

import (
	"log"
	"net/netip"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	address := netip.MustParseAddrPort(os.Args[1])
	s, err := server.NewServer(&server.Options{Host: address.Addr().String(), Port: int(address.Port())})
	if err != nil {
		log.Fatal(err)
	}
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		log.Fatal("NATS did not start")
	}
	log.Print("msg=ready")
	s.WaitForShutdown()
}
