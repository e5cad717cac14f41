package main

import "testing"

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
