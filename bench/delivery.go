package main

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/bench/rig"
)

// deliveryTurns is how often each side of a comparison is measured.
const deliveryTurns = 3

func runDelivery(args []string) error {
	return runParts("delivery", args, []part{{"webhooks", toManyWebhooks}, {"webhook", toOneWebhook}, {"watches", toManyWatches}})
}

// serveWebhooks starts a broker with a subscription for each of a receiver's endpoints.
func (t *trial) serveWebhooks(receiver *rig.Receiver) (*rig.Broker, error) {
	brokers, err := t.Serve(1)
	if err != nil {
		return nil, err
	}
	return brokers[0], receiver.Subscribe(brokers[0])
}

func toManyWebhooks(t *trial) error {
	const eachASecond = 25
	endpoints, each := max(1, 1000/t.shrink), 1+int(eachASecond*t.time.Seconds())
	receiver := rig.NewReceiver(endpoints)
	defer receiver.Close()
	b, err := t.serveWebhooks(receiver)
	if err != nil {
		return err
	}
	best, err := byTurns(deliveryTurns, func(which int) (float64, error) {
		if which == 0 {
			return receiver.WebhookRate(b, each)
		}
		return t.PostRate(receiver, each)
	})
	t.reportRates(fmt.Sprintf("Webhooks to %d endpoints", endpoints), best[0], "bare POSTs from 64 clients", best[1])
	return err
}

func toOneWebhook(t *trial) error {
	const eachASecond = 1500
	backlog := 1 + int(eachASecond*t.time.Seconds())
	receiver := rig.NewReceiver(1)
	defer receiver.Close()
	b, err := t.serveWebhooks(receiver)
	if err != nil {
		return err
	}
	before, beforeErr := b.Records()
	deliveries := 0
	rate, err := median(func() (float64, error) {
		deliveries += backlog
		return receiver.WebhookRate(b, backlog)
	})
	after, afterErr := b.Records()
	each := (after - before) / float64(deliveries)
	t.report("One webhook with a backlog", fmt.Sprintf("%s/s, %.3f records a delivery", short(rate), each), "one record a delivery", each)
	return errors.Join(beforeErr, err, afterErr)
}

func toManyWatches(t *trial) error {
	brokers, serveErr := t.Serve(1)
	nats, err := t.ServeNATS()
	if err = errors.Join(serveErr, err); err != nil {
		return err
	}
	load := rig.FanOut{Readers: max(1, 1000/t.shrink), PerCall: 100, Ahead: 500, Time: t.time}
	best, err := byTurns(deliveryTurns, func(which int) (float64, error) {
		if which == 0 {
			return load.Watches(brokers[0])
		}
		return load.NATS(nats)
	})
	t.reportRates(fmt.Sprintf("Deliveries to %d watches", load.Readers), best[0], "core NATS, which stores nothing", best[1])
	return err
}
