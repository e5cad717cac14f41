//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// A queueWorkload adds work queues and chains to a workload, whose lock it shares.
// A chain's results are items too, with values that no publisher uses.
type queueWorkload struct {
	*workload
	queues map[string]*queue
	// acks counts the acknowledgements that have been answered.
	acks int
}

// lastValue is that of the item that ends a run, which no subscription matches.
const lastValue = 999

func addQueues(base *workload) *queueWorkload {
	w := &queueWorkload{workload: base, queues: map[string]*queue{}}
	hook := httptest.NewServer(http.HandlerFunc(w.receiveJobs))
	w.t.Cleanup(hook.Close)
	byValue, unordered := client.Policy{OrderBy: "value"}, client.Policy{Ordered: client.No}
	north, south := client.Consumer{Inbox: "north"}, client.Consumer{Inbox: "south"}

	w.addQueue("keyed-hook", &queue{}, byValue, client.Consumer{URL: hook.URL + "/keyed", Batch: 100})
	w.addQueue("unordered-hook", &queue{}, unordered, client.Consumer{URL: hook.URL + "/unordered", Batch: 100})
	w.addQueue("first-link", &queue{publishes: values}, client.Policy{}, chainTo(values))
	w.addQueue("second-link", &queue{reads: values, publishes: values + 1}, client.Policy{}, chainTo(values+1))
	for i, level := range []client.Level{client.ExactlyOnce, client.AtLeastOnce, client.AtMostOnce} {
		w.addQueue("keyed-"+string(level), &queue{level: level}, byValue, north, south)
		w.addQueue("unordered-"+string(level), &queue{level: level}, unordered, south, north)
		w.addQueue("chain-"+string(level), &queue{level: level, publishes: values + 2 + i}, client.Policy{}, chainTo(values+2+i), north)
	}
	for range 3 {
		w.hire(&w.consumers, 30*time.Millisecond, w.worker(north.Inbox))
		w.hire(&w.consumers, 30*time.Millisecond, w.worker(south.Inbox))
	}
	return w
}

func chainTo(value int) client.Consumer {
	return client.Consumer{Publish: true, Template: client.Template(fmt.Sprintf(`{"id":"{{data.id}}","value":%d}`, value))}
}

// addQueue makes a subscription that keeps moving between its consumers, if it has two.
func (w *queueWorkload) addQueue(name string, q *queue, policy client.Policy, consumers ...client.Consumer) {
	filter := below(values)
	if q.reads != 0 {
		filter = fmt.Sprintf("[value, eq, %d]", q.reads)
	}
	policy.Continuity.Consumer, q.byValue = q.level, policy.OrderBy != ""
	w.locked(func() { w.queues[name] = q })
	q.after = create(w.t, w.Client, client.Definition{Name: name, Filter: filter, Consumer: consumers[0], Policy: policy}).Position
	if len(consumers) == 1 {
		return
	}
	w.hire(&w.changers, 400*time.Millisecond, func(ctx context.Context, c *client.Client, random *rand.Rand) {
		_, err := c.Update(ctx, name, client.Change{Consumer: consumers[random.IntN(2)], Wait: "1s"})
		if hasStatus(err, http.StatusBadRequest) {
			w.t.Errorf("a change of %s: %v", name, err)
		}
	})
}

func (w *queueWorkload) worker(inbox string) func(context.Context, *client.Client, *rand.Rand) {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) {
		var acksBefore int
		w.locked(func() { acksBefore = w.acks })
		pulled, err := c.Pull(ctx, inbox, client.PullRequest{Max: 1 + random.IntN(500), Wait: client.Duration(time.Second), Lease: client.Duration(time.Second)})
		if err != nil || pulled.Receipt == "" {
			return
		}
		// A worker may walk off, or fail a job. Of a subscription with a failure, some others come again too.
		walksOff, failed := random.IntN(30) == 0, []client.Failure(nil)
		if n := pulled.Notifications[random.IntN(len(pulled.Notifications))]; random.IntN(10) == 0 {
			failed = []client.Failure{{Subscription: n.Subscription, Seq: n.Seq, Delay: client.Duration(50 * time.Millisecond)}}
		}
		jobs := w.recordJobs(inbox, pulled.Notifications, acksBefore, func(n *client.Notification) bool {
			return !walksOff && (failed == nil || n.Subscription != failed[0].Subscription || n.Seq != failed[0].Seq)
		})
		if walksOff || c.Ack(ctx, inbox, pulled.Receipt, failed...) != nil {
			return
		}
		w.locked(func() {
			w.acks++
			for i, j := range jobs {
				if failed == nil || pulled.Notifications[i].Subscription != failed[0].Subscription {
					j.ack = w.acks
				}
			}
		})
	}
}

func (w *queueWorkload) receiveJobs(reply http.ResponseWriter, r *http.Request) {
	var batch []client.Notification
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil { // its sender was killed
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	w.recordJobs(r.URL.Path, batch, 0, func(*client.Notification) bool { return true })
}

// recordJobs notes the notifications of one hand-out.
func (w *queueWorkload) recordJobs(consumer string, batch []client.Notification, acksBefore int, done func(*client.Notification) bool) (jobs []*job) {
	handout := new(int)
	w.locked(func() {
		for _, n := range batch {
			j := &job{consumer: consumer, handout: handout, seq: n.Seq, acksBefore: acksBefore, done: done(&n)}
			if n.Kind == client.Gap {
				j.gapFrom = n.FirstSeq
			} else {
				j.item = itemOf(n)
			}
			q := w.queues[n.Subscription]
			q.jobs, jobs = append(q.jobs, j), append(jobs, j)
		}
	})
	return jobs
}

// drain lets the queues and chains run dry, and then takes the watch's word for where
// the results are. The workload's check holds every node to that, and check the results themselves.
func (w *queueWorkload) drain() {
	w.publishers.stop()
	w.changers.stop()
	for _, mayBeFed := range []bool{false, true} {
		for name, q := range w.queues {
			if mayBeFed == (q.reads != 0) {
				w.drainQueue(name, q)
			}
		}
	}
	last := item{int(w.lastID.Add(1)), lastValue}
	w.store(w.Client, []item{last}, 0)
	testkit.Eventually(w.t, "the watch to see the last item", func() (seen bool) {
		w.locked(func() {
			watched := w.journals["the watch"]
			if seen = len(watched) > 0 && watched[len(watched)-1] == last; !seen {
				return
			}
			for i, it := range watched {
				if _, promised := w.acknowledged[uint64(i+1)]; !promised && it.Value >= values {
					w.acknowledged[uint64(i+1)] = it
				}
			}
		})
		return seen
	})
}

func (w *queueWorkload) drainQueue(name string, q *queue) {
	if s := w.awaitDrained(name); s.Version < 2 && q.level != "" {
		w.t.Fatalf("%s was never changed, so the run says nothing of its continuity", name)
	}
	for letter, err := range w.DeadLetters(w.t.Context(), name) {
		if must(0, err); letter.Kind != client.Gap {
			w.t.Errorf("%s has the dead letter %s", name, letter.Raw)
			continue
		}
		letter.Subscription = name
		w.recordJobs(chainConsumer, []client.Notification{letter}, 0, func(*client.Notification) bool { return true })
	}
}

// checkQueues is for after the workload has finished.
func (w *queueWorkload) checkQueues() {
	journal, jobs, results := w.journals["the watch"], 0, 0
	for name, q := range w.queues {
		if err := q.check(journal); err != nil {
			w.t.Errorf("subscription %s: %v", name, err)
		}
		jobs += len(q.jobs)
	}
	for _, it := range journal {
		if it.Value >= values && it.Value != lastValue {
			results++
		}
	}
	if w.t.Logf("checked %d jobs of work queues, and %d chained publications", jobs, results); jobs == 0 || results == 0 {
		w.t.Error("the run says nothing of work queues or chains")
	}
}
