// Command bench measures Tidings beside its peers.
//
//	go run . match
//	go run . broker
//	go run . generate -workload stock -subs 100000 -out DIR
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/tidings/tidings/bench/workload"
)

var commands = []struct {
	name, summary string
	run           func(args []string) error
}{
	{"match", "compare matching engines, in one thread", runMatch},
	{"command", "time tidings match --filters on files", runCommand},
	{"rules", "measure sets of detection rules, and two cores against one", runRules},
	{"broker", "measure the whole broker, over HTTP and with fsync", runBroker},
	{"delivery", "measure webhooks and watches", runDelivery},
	{"queues", "measure eight workers on one subscription, against one", runQueues},
	{"spread", "compare the CPU of the busiest of six members with that of three", runSpread},
	{"links", "measure a link's bytes, its rate, and the interest of many alerts", runLinks},
	{"mqtt", "compare QoS 1 and idle connections with Mosquitto's", runMQTT},
	{"history", "measure queries and restarts on ten million publications", runHistory},
	{"generate", "write a workload's files", runGenerate},
}

func main() {
	for _, c := range commands {
		if len(os.Args) > 1 && os.Args[1] == c.name {
			if err := c.run(os.Args[2:]); err != nil {
				fmt.Fprintln(os.Stderr, "bench:", err)
				os.Exit(1)
			}
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage: go run . COMMAND [-h] [flags]")
	for _, c := range commands {
		fmt.Fprintf(os.Stderr, "  %-10s%s\n", c.name, c.summary)
	}
	os.Exit(2)
}

// workloadFlags declares the flags that commands with a workload share.
func workloadFlags(flags *flag.FlagSet, o *workload.Options) {
	flags.IntVar(&o.Events, "events", 5000, "number of events")
	flags.Uint64Var(&o.Seed, "seed", 1, "random seed")
	flags.StringVar(&o.File, "file", "", "JSON Lines `path` for the workload named "+workload.FromFile)
}

func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return err
	}
	return fmt.Errorf("%s takes only flags, not %q", flags.Name(), flags.Arg(0))
}
