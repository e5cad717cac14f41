// Command tidings is a content-based publish/subscribe broker, and its client.
package main

import (
	"os"

	"github.com/tidings/tidings/internal/cli"
)

func main() { os.Exit(cli.Main()) }
