package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/bench/workload"
)

const inboxes = 2

// Subscribe creates a workload's subscriptions in bulk, on two shared inboxes.
func Subscribe(url string, w *workload.Workload) (took time.Duration, err error) {
	const perRequest = 20_000
	bodies := make([][]byte, (len(w.Subscriptions)+perRequest-1)/perRequest)
	for i, s := range w.Subscriptions {
		bodies[i/perRequest] = fmt.Appendf(bodies[i/perRequest], `{"name":"s%d","filter":%q,"consumer":{"inbox":"in%d"}}`+"\n", i, s.Text, i%inboxes)
	}
	var c caller
	began := time.Now()
	for i := 0; err == nil && i < len(bodies); i++ {
		_, err = c.call(http.MethodPost, url+"/v1/subscriptions", jsonLines, bodies[i])
	}
	return time.Since(began), err
}

// A Load is publishers that each wait for one answer before the next request.
type Load struct {
	Workload            *workload.Workload
	Publishers, PerCall int
	Time                time.Duration
	// MoreMatches is what each event is due beyond those that the workload expects.
	MoreMatches uint64
}

type request struct {
	body            []byte
	events, matches uint64
}

func (l Load) requests() (all []request) {
	w := l.Workload
	for first := 0; first < len(w.Events); first += l.PerCall {
		end := min(first+l.PerCall, len(w.Events))
		events := uint64(end - first)
		all = append(all, request{bytes.Join(w.Events[first:end], []byte("\n")), events, w.ExpectedOf(first, end).Matches + events*l.MoreMatches})
	}
	return all
}

// publish returns how many events it sent, and the matches that they are due.
func (l Load) publish(urls []string, requests []request) (events, matches uint64, err error) {
	var (
		publishers       errgroup.Group
		next, sent, owed atomic.Uint64
	)
	deadline := time.Now().Add(l.Time)
	for i := range l.Publishers {
		publishers.Go(func() error {
			for c := new(caller); ; {
				r := requests[next.Add(1)%uint64(len(requests))]
				sent.Add(r.events)
				owed.Add(r.matches)
				if err := c.publish(urls[i%len(urls)], r.body); err != nil || time.Now().After(deadline) {
					return err
				}
			}
		})
	}
	err = publishers.Wait()
	return sent.Load(), owed.Load(), err
}

// Send returns the events a second that a server takes.
func (l Load) Send(url string) (float64, error) {
	requests, began := l.requests(), time.Now()
	events, _, err := l.publish([]string{url}, requests)
	return float64(events) / time.Since(began).Seconds(), err
}

// Deliver returns events a second, up to the last acknowledgement. It fails
// unless the inboxes gave exactly the expected number of notifications.
func (l Load) Deliver(urls ...string) (float64, error) {
	return l.deliver(urls, urls, func() error { return nil })
}

// deliver publishes to some URLs and pulls from others. arrive returns once those have all that was published.
func (l Load) deliver(publishTo, pullFrom []string, arrive func() error) (float64, error) {
	var (
		consumers errgroup.Group
		received  atomic.Uint64
	)
	publishing, published := context.WithCancel(context.Background())
	requests, began := l.requests(), time.Now()
	for i := range inboxes {
		consumers.Go(func() error {
			return consume(publishing, fmt.Sprintf("%s/v1/inboxes/in%d/pull", pullFrom[i%len(pullFrom)], i), "20ms", &received)
		})
	}
	events, matches, err := l.publish(publishTo, requests)
	err = errors.Join(err, arrive())
	published()
	if err = errors.Join(err, consumers.Wait()); err == nil && received.Load() != matches {
		err = fmt.Errorf("%d events gave %d notifications, not %d", events, received.Load(), matches)
	}
	return float64(events) / time.Since(began).Seconds(), err
}

// consume pulls and acknowledges until publishing is over and the inbox is
// empty. It counts notifications without decoding them, to leave the two cores
// to the broker.
func consume(publishing context.Context, url, wait string, received *atomic.Uint64) error {
	var (
		c       caller
		receipt []byte
	)
	for {
		over := publishing.Err() != nil
		reply, err := c.call(http.MethodPost, url, "application/json", fmt.Appendf(nil, `{"max":10000,"wait":%q,"ack":%q}`, wait, receipt))
		if err != nil {
			return err
		}
		// With its first quote, the search would stop at every other one.
		received.Add(uint64(bytes.Count(reply, []byte(`kind":"match"`))))
		_, receipt, _ = bytes.Cut(reply[bytes.LastIndexByte(reply, ']'):], []byte(`"receipt":"`))
		receipt, _, _ = bytes.Cut(receipt, []byte(`"`))
		if over && len(receipt) == 0 && bytes.Contains(reply, []byte(`"caught_up":true`)) {
			return nil
		}
	}
}

// ChangeFilters rewrites filters, to the same effect, at a rate a second until
// ctx ends. It returns the rate that it reached.
func ChangeFilters(ctx context.Context, url string, w *workload.Workload, rate float64) (float64, error) {
	const clients = 64
	var (
		changers errgroup.Group
		changes  int
	)
	changers.SetLimit(clients)
	began := time.Now()
	for ; ctx.Err() == nil; changes++ {
		time.Sleep(time.Until(began.Add(time.Duration(float64(changes) / rate * float64(time.Second)))))
		i, round := changes%len(w.Subscriptions), changes/len(w.Subscriptions)
		text := w.Subscriptions[i].Text + []string{";", " ;"}[round%2]
		changers.Go(func() error {
			_, err := new(caller).call(http.MethodPatch, fmt.Sprint(url, "/v1/subscriptions/s", i), "application/json", fmt.Appendf(nil, `{"filter":%q}`, text))
			return err
		})
	}
	err := changers.Wait()
	return float64(changes) / time.Since(began).Seconds(), err
}
