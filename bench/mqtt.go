package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/bench/rig"
)

func runMQTT(args []string) error {
	return runParts("mqtt", args, []part{
		{"clean", func(t *trial) error { return t.compareQoS1(false) }},
		{"persistent", func(t *trial) error { return t.compareQoS1(true) }},
		{"idle", compareIdle},
	})
}

// mqttBrokers returns the ways to start Tidings and Mosquitto, in that order.
func (t *trial) mqttBrokers() [2]func() (rig.MQTTBroker, error) {
	return [2]func() (rig.MQTTBroker, error){t.ServeMQTT, t.ServeMosquitto}
}

// compareQoS1 has the brokers take turns, so that both meet the same moods of the machine.
func (t *trial) compareQoS1(persistent bool) error {
	type run struct {
		rate float64
		cpu  time.Duration
	}
	load := rig.MQTTLoad{Publishers: 64, InFlight: 32, Subscribers: 4, Persistent: persistent}
	var fleets [2]*rig.MQTTFleet
	for i, serve := range t.mqttBrokers() {
		b, err := serve()
		if err != nil {
			return err
		}
		fleets[i], err = load.Connect(b)
		defer fleets[i].Close()
		if err != nil {
			return err
		}
	}
	var runs [2][]run
	for turn := range 6 {
		rate, cpu, err := fleets[turn%2].Run(t.time)
		if err != nil {
			return fmt.Errorf("%s: %w", [...]string{"Tidings", "Mosquitto"}[turn%2], err)
		}
		runs[turn%2] = append(runs[turn%2], run{rate, cpu})
	}
	for _, r := range runs {
		slices.SortFunc(r, func(a, b run) int { return cmp.Compare(a.rate, b.rate) })
	}
	ours, theirs, sessions := runs[0][1], runs[1][1], "clean"
	if persistent {
		sessions = "persistent"
	}
	t.reportRates("QoS 1, to subscribers with "+sessions+" sessions", ours.rate, "Mosquitto", theirs.rate)
	microseconds := func(d time.Duration) string { return short(d.Seconds()*1e6) + " µs" }
	t.report("The broker's CPU for each of those messages", microseconds(ours.cpu), "Mosquitto: "+microseconds(theirs.cpu), ours.cpu.Seconds()/theirs.cpu.Seconds())
	return nil
}

func compareIdle(t *trial) error {
	connections := 10_000 / t.shrink
	var each [2][3]float64
	for i, serve := range t.mqttBrokers() {
		b, err := serve()
		if err == nil {
			each[i], err = b.IdleBytes(connections, t.time/2)
		}
		if t.Clear(); err != nil {
			return err
		}
	}
	for stage, measure := range []string{
		fmt.Sprintf("Memory for each of %s idle connections", short(float64(connections))),
		"The same, with a subscription each",
		"The same, after a message of 1 KB each way",
	} {
		ours, theirs := each[0][stage]/1000, each[1][stage]/1000
		t.report(measure, short(ours)+" KB", "Mosquitto: "+short(theirs)+" KB", ours/theirs)
	}
	return nil
}
