package rig

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/client"
)

// Latency is the time from the start of a publish to a watcher's receipt.
type Latency struct{ Median, P99 time.Duration }

// MeasureLatency publishes 1,000 events a second, each at its time whether or
// not the one before has been answered. receive returns them as they were sent.
func MeasureLatency(span time.Duration, publish func([]byte) error, receive func() ([]byte, error)) (Latency, error) {
	const prefix, suffix = `{"sent":`, `}`
	count := max(1, int(span/time.Millisecond))
	var publishers errgroup.Group
	began := time.Now()
	publishers.Go(func() error {
		for i := range count {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
			publishers.Go(func() error { return publish(fmt.Append(nil, prefix, int64(time.Since(began)), suffix)) })
		}
		return nil
	})
	delays := make([]time.Duration, count)
	for i := range delays {
		event, err := receive()
		if err != nil {
			return Latency{}, err
		}
		sent, err := strconv.ParseInt(string(event[len(prefix):len(event)-len(suffix)]), 10, 64)
		if err != nil {
			return Latency{}, err
		}
		delays[i] = time.Since(began) - time.Duration(sent)
	}
	slices.Sort(delays)
	return Latency{delays[count/2], delays[count*99/100]}, publishers.Wait()
}

// WatchLatency measures a broker.
func WatchLatency(url string, span time.Duration) (Latency, error) {
	ctx, cancel := context.WithTimeout(context.Background(), span+time.Minute)
	defer cancel()
	broker, err := client.New(url)
	if err != nil {
		return Latency{}, err
	}
	watch, err := broker.Watch(ctx, client.WatchRequest{Filter: "[sent, isPresent]"})
	if err != nil {
		return Latency{}, err
	}
	defer watch.Close()
	return MeasureLatency(span, func(event []byte) error { return Publish(url, event) }, func() ([]byte, error) {
		for {
			if n, err := watch.Next(); err != nil {
				return nil, err
			} else if n.Kind == client.Match {
				return n.Publications[0].Data, nil
			}
		}
	})
}
