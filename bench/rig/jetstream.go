package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/bench/workload"
)

const streamName = "events"

// withJetStream runs a plain NATS server on loopback, with one stream on disk.
func (r *Rig) withJetStream(syncAlways bool, use func(*nats.Conn, nats.JetStreamContext) error) error {
	dir, err := os.MkdirTemp(r.Dir, "jetstream-")
	if err != nil {
		return err
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: dir, SyncAlways: syncAlways,
	})
	if err != nil {
		return err
	}
	s.Start()
	defer s.Shutdown()
	if !s.ReadyForConnections(time.Minute) {
		return errors.New("NATS did not start")
	}
	conn, err := nats.Connect(s.ClientURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := conn.JetStream(nats.MaxWait(time.Minute))
	if err == nil {
		_, err = js.AddStream(&nats.StreamConfig{Name: streamName, Subjects: []string{"e.>"}, MaxConsumers: 1 << 20})
	}
	if err != nil {
		return err
	}
	return use(conn, js)
}

// JetStreamLatency measures JetStream with an fsync for every message.
func (r *Rig) JetStreamLatency(span time.Duration) (latency Latency, err error) {
	err = r.withJetStream(true, func(_ *nats.Conn, js nats.JetStreamContext) error {
		watcher, err := js.SubscribeSync("e.>", nats.OrderedConsumer())
		if err != nil {
			return err
		}
		latency, err = MeasureLatency(span, func(event []byte) error {
			_, err := js.Publish("e.timed", event)
			return err
		}, func() ([]byte, error) {
			message, err := watcher.NextMsg(time.Minute)
			if err != nil {
				return nil, err
			}
			return message.Data, nil
		})
		return err
	})
	return latency, err
}

// JetStreamRate is Load.Deliver for JetStream, with no fsync. Each attribute
// that the workload tests, all for equality, becomes a token of the subject,
// and each subscription a filtered consumer.
func (r *Rig) JetStreamRate(l Load) (rate float64, err error) {
	filters, subjects, err := subjectsOf(l.Workload)
	if err != nil {
		return 0, err
	}
	err = r.withJetStream(false, func(conn *nats.Conn, js nats.JetStreamContext) error {
		var acknowledged atomic.Uint64
		if err := addConsumers(conn, js, filters, &acknowledged); err != nil {
			return err
		}
		var events, matches uint64
		began := time.Now()
		for events == 0 || time.Since(began) < l.Time {
			if err := publishAll(js, l, subjects); err != nil {
				return err
			}
			events, matches = events+uint64(len(subjects)), matches+l.Workload.Expected(len(subjects)).Matches
		}
		for deadline := time.Now().Add(5 * time.Minute); acknowledged.Load() != matches; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("JetStream gave %d notifications, not %d", acknowledged.Load(), matches)
			}
		}
		rate = float64(events) / time.Since(began).Seconds()
		return nil
	})
	return rate, err
}

func addConsumers(conn *nats.Conn, js nats.JetStreamContext, filters []string, acknowledged *atomic.Uint64) error {
	for i := range inboxes {
		_, err := conn.Subscribe(fmt.Sprint("in", i), func(message *nats.Msg) {
			if message.Ack() == nil {
				acknowledged.Add(1)
			}
		})
		if err != nil {
			return err
		}
	}
	var creations errgroup.Group
	creations.SetLimit(16)
	for i, filter := range filters {
		creations.Go(func() error {
			_, err := js.AddConsumer(streamName, &nats.ConsumerConfig{
				Durable: fmt.Sprint("s", i), FilterSubject: filter, DeliverSubject: fmt.Sprint("in", i%inboxes),
				AckPolicy: nats.AckExplicitPolicy, AckWait: time.Hour, MemoryStorage: true,
			})
			return err
		})
	}
	return creations.Wait()
}

// publishAll keeps as many events in flight as the load's publishers would.
func publishAll(js nats.JetStreamContext, l Load, subjects []string) error {
	for i, subject := range subjects {
		if _, err := js.PublishAsync(subject, l.Workload.Events[i]); err != nil {
			return err
		}
		if (i+1)%(l.Publishers*l.PerCall) == 0 || i == len(subjects)-1 {
			<-js.PublishAsyncComplete()
		}
	}
	return nil
}

func subjectsOf(w *workload.Workload) (filters, subjects []string, err error) {
	var attributes []string
	for _, s := range w.Subscriptions {
		for _, p := range s.Predicates {
			if !slices.Contains(attributes, p.Attr) {
				attributes = append(attributes, p.Attr)
			}
		}
	}
	subject := func(values map[string]any) string {
		tokens := []string{"e"}
		for _, attribute := range attributes {
			if value, given := values[attribute]; given {
				tokens = append(tokens, fmt.Sprint(value))
			} else {
				tokens = append(tokens, "*")
			}
		}
		return strings.Join(tokens, ".")
	}
	for _, s := range w.Subscriptions {
		values := map[string]any{}
		for _, p := range s.Predicates {
			values[p.Attr] = p.Value
		}
		filters = append(filters, subject(values))
	}
	for _, event := range w.Events {
		var values map[string]any
		if err := json.Unmarshal(event, &values); err != nil {
			return nil, nil, err
		}
		subjects = append(subjects, subject(values))
	}
	return filters, subjects, nil
}
