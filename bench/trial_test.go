package main

import (
	"os"
	"testing"

	"github.com/tidings/tidings/bench/rig"
)

// Each trial checks its own totals, so running it small is the test.
func TestTrialsRunAndAgree(t *testing.T) {
	for name, run := range map[string]func([]string) error{"broker": runBroker, "delivery": runDelivery, "queues": runQueues, "links": runLinks, "history": runHistory, "command": runCommand, "rules": runRules} {
		t.Run(name, func(t *testing.T) {
			if err := run([]string{"-shrink", "200", "-time", "100ms"}); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestMQTTTrialsRunAndAgree(t *testing.T) {
	if _, err := rig.FindMosquitto(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err := runMQTT([]string{"-shrink", "200", "-time", "100ms"}); err != nil {
		t.Error(err)
	}
}
