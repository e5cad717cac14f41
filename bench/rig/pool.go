package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// A Pool is workers that serve one subscription, in order by key. They use the
// plain loop that a user would write, and check that each key's jobs come in order.
type Pool struct {
	Workers, Keys, Jobs int
	JobTime             time.Duration
	// Max is that of a pull; 0 leaves it to the broker.
	Max int
}

// A poolRun is what the workers have done so far.
type poolRun struct {
	Pool
	mu       sync.Mutex
	done     map[int]int // by key
	left     int
	failed   bool
	finished time.Time
}

// Rate makes a subscription, gives it a backlog, and returns the jobs that the workers
// then do in a second. They are spread over the brokers.
func (p Pool) Rate(brokers ...*Broker) (float64, error) {
	const definition = `{"name": "jobs", "filter": "[job, isPresent]", "policy": {"order_by": "customer"}}`
	var c caller
	url := brokers[0].URL
	if _, err := c.call(http.MethodPost, url+"/v1/subscriptions", "application/json", []byte(definition)); err != nil {
		return 0, err
	}
	var backlog []byte
	for i := range p.Jobs {
		backlog = fmt.Appendf(backlog, "{\"customer\":%d,\"job\":%d}\n", i%p.Keys, i/p.Keys)
	}
	if err := c.publish(url, backlog); err != nil {
		return 0, err
	}
	run, errs, began := &poolRun{Pool: p, done: map[int]int{}, left: p.Jobs}, make([]error, p.Workers), time.Now()
	var workers sync.WaitGroup
	for i := range p.Workers {
		workers.Go(func() {
			if errs[i] = run.work(brokers[i%len(brokers)].URL); errs[i] != nil {
				run.locked(func() { run.failed = true })
			}
		})
	}
	workers.Wait()
	_, err := c.call(http.MethodDelete, url+"/v1/subscriptions/jobs", "", nil)
	return float64(p.Jobs) / run.finished.Sub(began).Seconds(), errors.Join(append(errs, err)...)
}

func (r *poolRun) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *poolRun) work(url string) error {
	var c caller
	request := struct {
		Wait string `json:"wait"`
		Max  int    `json:"max,omitempty"`
		Ack  string `json:"ack,omitempty"`
	}{Wait: "200ms", Max: r.Max}
	for over := false; !over; r.locked(func() { over = r.left == 0 || r.failed }) {
		body, _ := json.Marshal(request) // text and numbers cannot fail
		reply, err := c.call(http.MethodPost, url+"/v1/inboxes/jobs/pull", "application/json", body)
		if err != nil {
			return err
		}
		var pulled struct {
			Receipt       string
			Notifications []struct {
				Publications [1]struct{ Data struct{ Customer, Job int } }
			}
		}
		if err := json.Unmarshal(reply, &pulled); err != nil {
			return err
		}
		for _, n := range pulled.Notifications {
			if err := r.do(n.Publications[0].Data.Customer, n.Publications[0].Data.Job); err != nil {
				return err
			}
		}
		request.Ack = pulled.Receipt
	}
	return nil
}

func (r *poolRun) do(key, job int) (err error) {
	r.locked(func() {
		if r.done[key] != job {
			err = fmt.Errorf("job %d of key %d came when %d were done", job, key, r.done[key])
		}
	})
	time.Sleep(r.JobTime)
	r.locked(func() {
		r.done[key]++
		r.left, r.finished = r.left-1, time.Now()
	})
	return err
}
