// Package webhook posts notifications to the endpoints that subscribed to
// them. Order, attempts and dead letters are the broker's business; this
// package shares out connections, and reports honestly how each request went.
package webhook

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpconn"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// brokerPause is the wait before asking again a broker that could not answer.
	brokerPause = 250 * time.Millisecond
	// settleTime is how long, after the grace, outcomes may still be recorded.
	settleTime = 2 * time.Second
)

// Options are all optional.
type Options struct {
	Rule Rule
	// Formats adds to json, cloudevents and data.
	Formats map[string]Format
	// Timeout limits one request. The default is 15 seconds.
	Timeout time.Duration
	// Grace is how long requests under way may go on once Run is told to stop.
	// The default is 3 seconds.
	Grace time.Duration
	// MemoryBytes is the process's limit, or 0 for none.
	MemoryBytes int64
	Logger      *slog.Logger
}

// A Sender delivers webhooks. Run it once for each space, and they share its connections.
type Sender struct {
	formats        map[string]Format
	timeout, grace time.Duration
	logger         *slog.Logger
	dialer         *dialer
	pool           *httpconn.Pool
	slots          [standings]int
	laneBytes      int64
	lanes          [standings]*allLanes
}

// New returns a sender. It is made before its broker, which needs Check.
func New(o Options) *Sender {
	s := &Sender{
		formats:   map[string]Format{subscription.FormatJSON: formatJSON, subscription.FormatCloudEvents: formatCloudEvents, subscription.FormatData: formatData},
		timeout:   cmp.Or(o.Timeout, 15*time.Second),
		grace:     cmp.Or(o.Grace, 3*time.Second),
		logger:    cmp.Or(o.Logger, slog.Default()),
		dialer:    o.Rule.dialer(),
		slots:     laneSlots,
		laneBytes: min(max(cmp.Or(o.MemoryBytes/laneMemoryDivisor, maxLaneBytes), minLaneBytes), maxLaneBytes),
	}
	for i := range s.lanes {
		s.lanes[i] = newAllLanes(s.laneBytes)
	}
	maps.Copy(s.formats, o.Formats)
	s.pool = newPool(s.dialer)
	return s
}

// Run delivers until ctx ends. It returns once the requests under way are
// settled, and the broker must stay open until then.
func (s *Sender) Run(ctx context.Context, b *broker.Broker) {
	ctx = access.AsOperator(ctx) // it sends for every owner
	r := &run{Sender: s, broker: b, schedule: newSchedule(s.slots), taking: ctx}
	r.schedule.nap, r.schedule.watch = r.nap, r.watchForStall
	for i, all := range s.lanes {
		r.schedule.lanes[i].join(all, s.laneBytes)
	}
	var stopSending, stopSettling context.CancelFunc
	r.sending, stopSending = context.WithCancel(context.WithoutCancel(ctx))
	r.settling, stopSettling = context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	defer stopSettling()

	for ctx.Err() == nil {
		urls, err := b.ReadyEndpoints(ctx)
		if err != nil {
			timing.Pause(ctx, brokerPause)
		}
		r.update(func() {
			for _, url := range urls {
				r.schedule.want(url)
			}
		})
	}
	defer time.AfterFunc(s.grace, stopSending).Stop()
	defer time.AfterFunc(s.grace+settleTime, stopSettling).Stop()
	r.workers.Wait()
	s.pool.CloseIdle()
}

// A run has one goroutine for each slot in use, and none for an endpoint that waits.
type run struct {
	*Sender
	broker *broker.Broker
	// On shutdown these end in this order.
	taking, sending, settling context.Context
	workers                   sync.WaitGroup

	mu       sync.Mutex
	schedule *schedule
}

// update changes the schedule, and starts whatever that allows.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.startGrants()
}

// startGrants and nextGrant are called with r.mu held.
func (r *run) startGrants() {
	for g, ok := r.nextGrant(); ok; g, ok = r.nextGrant() {
		r.workers.Go(func() { r.work(g, r.take(g, nil, broker.Outcome{})) })
	}
}

func (r *run) nextGrant() (grant, bool) {
	if r.taking.Err() != nil {
		return grant{}, false
	}
	return r.schedule.next()
}

// work sends a delivery, if there is one, and then serves whichever endpoint has
// the next turn. The outcome of one request so shares an fsync with the claim of
// the next.
func (r *run) work(g grant, j *job) {
	// Each request registers with its context's parent, which all workers would otherwise contend for.
	sending, stop := context.WithCancel(r.sending)
	defer stop()
	for j != nil {
		d := j.Delivery
		outcome, hung := r.send(sending, g, j)
		d.Release()
		r.logFailure(d, outcome)
		var granted bool
		r.update(func() {
			succeeded := outcome.Kind == broker.Taken
			g.pace.holdUntil(time.Now().Add(outcome.HoldBack))
			r.schedule.done(g, succeeded, hung)
			if succeeded && d.More && r.taking.Err() == nil {
				g, granted = r.schedule.nextAfter(g.key)
			} else {
				g, granted = r.nextGrant()
			}
		})
		if !granted {
			r.settle(d, outcome)
			return
		}
		j = r.take(g, d, outcome)
	}
}

// take settles done, unless it is nil, and claims a grant's deliveries. It returns
// one of them, and starts a worker for each of the others.
func (r *run) take(g grant, done *broker.Delivery, outcome broker.Outcome) *job {
	room := room{memory: &g.lane.memory}
	// A claim that is abandoned halfway would leave its notifications in doubt.
	deliveries, more, err := r.broker.Take(r.sending, g.key, g.slots, room.admit, done, outcome)
	for err == nil && len(deliveries) == 0 && room.awaitLacking(r.taking) {
		done = nil
		deliveries, more, err = r.broker.Take(r.sending, g.key, g.slots, room.admit, nil, broker.Outcome{})
	}
	if room.close(); err != nil {
		if done != nil {
			r.workers.Go(func() { r.settle(done, outcome) })
		}
		timing.Pause(r.taking, brokerPause)
	}
	jobs := make([]*job, len(deliveries))
	r.update(func() {
		for i, d := range deliveries {
			jobs[i] = g.pace.plan(d, time.Now())
		}
		r.schedule.claimed(g, len(jobs), more || err != nil)
	})
	if len(jobs) == 0 {
		return nil
	}
	for _, j := range jobs[1:] {
		r.workers.Go(func() { r.work(g, j) })
	}
	return jobs[0]
}

func (r *run) send(ctx context.Context, g grant, j *job) (outcome broker.Outcome, hung bool) {
	d := j.sent
	// Without a request, nothing is learnt about the endpoint.
	wasHung := g.lane == &r.schedule.lanes[hanging]
	if len(d.Notifications) == 0 {
		return broker.Outcome{Kind: broker.Taken}, wasHung
	}
	if !r.awaitTurn(g.endpoint, j) || r.taking.Err() != nil {
		return broker.Outcome{Kind: broker.Unsent}, wasHung
	}
	return r.post(ctx, d)
}

func (r *run) logFailure(d *broker.Delivery, outcome broker.Outcome) {
	switch name := d.Notifications[0].Subscription; {
	case outcome.Pause:
		r.logger.Warn("webhook paused", "subscription", name, "reason", outcome.Error)
	case outcome.Error != "":
		r.logger.Debug("webhook failed", "subscription", name, "error", outcome.Error)
	}
}

// settle keeps trying for a while, since a lost success becomes a duplicate.
func (r *run) settle(d *broker.Delivery, outcome broker.Outcome) {
	limited, cancel := context.WithTimeout(r.settling, 30*time.Second)
	defer cancel()
	for {
		err := r.broker.Settle(limited, d, outcome)
		if err == nil {
			return
		}
		if !problem.From(err).Code.Transient() || !timing.Pause(limited, brokerPause) {
			r.logger.Warn("webhook outcome not recorded", "subscription", d.Notifications[0].Subscription, "error", err)
			return
		}
	}
}
