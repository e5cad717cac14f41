package main

import (
	"flag"
	"strings"

	"github.com/tidings/tidings/bench/workload"
)

func runGenerate(args []string) error {
	var o workload.Options
	flags := flag.NewFlagSet("generate", flag.ExitOnError)
	workloadFlags(flags, &o)
	flags.StringVar(&o.Name, "workload", "stock", strings.Join(workload.Names, ", ")+" or "+workload.FromFile)
	flags.IntVar(&o.Subscriptions, "subs", 10_000, "number of subscriptions")
	out := flags.String("out", ".", "`folder` to write")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	w, err := workload.Generate(o)
	if err != nil {
		return err
	}
	return w.Write(*out)
}
