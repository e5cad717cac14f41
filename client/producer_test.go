package client

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
)

const stored = `{"count":1,"first":7,"last":7}`

func playWithProducers(t *testing.T, steps ...http.HandlerFunc) *script {
	s := play(t, steps...)
	s.capabilities = `{"limits":{"producers":100000},"level":2}`
	return s
}

func producerOf(r *http.Request) string { return r.Header.Get("Tidings-Producer") }
func sequenceOf(r *http.Request) string { return r.Header.Get("Tidings-Sequence") }

func distinct(values []string) int { return len(slices.Compact(slices.Sorted(slices.Values(values)))) }

func TestARetryKeepsItsNumberOnEveryServer(t *testing.T) {
	failing, working := playWithProducers(t, drop), playWithProducers(t, say(503, ""), say(200, stored))
	c := connect(t, failing.URL+","+working.URL)
	for range 2 {
		if _, err := c.Publish(t.Context(), anything); err != nil {
			t.Fatal(err)
		}
	}
	ids := slices.Concat(failing.seen(producerOf), working.seen(producerOf))
	if got := slices.Concat(failing.seen(sequenceOf), working.seen(sequenceOf)); !slices.Equal(got, []string{"1", "1", "1", "1", "2"}) || distinct(ids) != 1 {
		t.Errorf("numbers %v from %v", got, ids)
	}
	if keys := working.seen(key); distinct(keys) != 1 || keys[0] != "" {
		t.Errorf("keys %v", keys)
	}
}

func TestACallThatGaveUpNeverLendsItsNumber(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan struct{})
	s := playWithProducers(t, func(http.ResponseWriter, *http.Request) { giveUp(); <-gaveUp }, say(200, stored))
	c := connect(t, s.URL)
	_, abandoned := c.Publish(ctx, anything)
	close(gaveUp)
	if _, err := c.Publish(t.Context(), anything); abandoned == nil || err != nil || !slices.Equal(s.seen(sequenceOf), []string{"1", "2"}) {
		t.Errorf("numbers %v, after %v and %v", s.seen(sequenceOf), abandoned, err)
	}
}

func TestConcurrentCallsHaveAProducerEach(t *testing.T) {
	const calls = 8
	var arrived, calling sync.WaitGroup
	s := playWithProducers(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		say(200, stored)(w, r)
	})
	c := connect(t, s.URL)
	for range 3 {
		arrived.Add(calls)
		for range calls {
			calling.Go(func() { _, _ = c.Publish(t.Context(), anything) })
		}
		calling.Wait()
	}
	requests := s.seen(func(r *http.Request) string { return producerOf(r) + sequenceOf(r) })
	if distinct(s.seen(producerOf)) != calls || distinct(requests) != 3*calls {
		t.Errorf("got %v", requests)
	}
}

func TestAKeyStandsInForAProducer(t *testing.T) {
	s := playWithProducers(t, say(409, `{"code":"upgrade_pending","detail":"not yet"}`), say(200, stored))
	c := connect(t, s.URL)
	for _, own := range []string{"", "mine"} {
		if _, err := c.PublishBody(t.Context(), Body{Data: anything, IdempotencyKey: own}); err != nil {
			t.Fatal(err)
		}
	}
	if keys, ids := s.seen(key), s.seen(producerOf); len(keys) != 3 || keys[1] == "" || keys[2] != "mine" || ids[1]+ids[2] != "" {
		t.Errorf("keys %q, producers %q", keys, ids)
	}
}
