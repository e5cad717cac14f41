package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"
)

// A Handler does the job that a notification stands for. Notices such as a Gap
// come to it too. With a nil error the notification is acknowledged, and with any
// other, or a panic, it is reported as failed.
//
// A notification may come again although it was handled, as when the process dies
// before the acknowledgement. Its SubscriptionID and Seq are then the same.
type Handler func(ctx context.Context, n Notification) error

// WorkOptions change the defaults of Work.
type WorkOptions struct {
	// Workers is how many jobs may run at once. The default is 1. One subscription
	// keeps several busy only if its policy has OrderBy, or is not Ordered.
	Workers int
	// Lease is how long a job stays this process's after it has died. A job may
	// take longer, as its lease is extended while it runs. The default is 30s.
	Lease time.Duration
	// Grace is how long the jobs under way may go on once Work is told to stop,
	// before their contexts end too. The default is none.
	Grace time.Duration
	// OnError, if it is set, is told of what Work rides out: a job that failed, a
	// lost lease, a broker that is away. Several workers may call it at once.
	OnError func(error)
}

// ErrLeaseLost is the cause with which a job's context ends when its lease has
// run out, so that another worker may have the job.
var ErrLeaseLost = errors.New("the job's lease has run out")

const (
	defaultLease = 30 * time.Second
	workerPoll   = 20 * time.Second
	longestDelay = 24 * time.Hour
	// lastWordsTime is how long a worker that is stopping tries to report its job.
	lastWordsTime = 5 * time.Second
)

// RetryAfter wraps a Handler's error, so that the job comes again after this
// delay, of up to a day, and not after the broker's own pause.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return delayedError{err, min(max(delay, time.Nanosecond), longestDelay)}
}

type delayedError struct {
	error
	delay time.Duration
}

func (e delayedError) Unwrap() error { return e.error }

// Work calls handle for each notification of an inbox, until ctx ends. Each worker
// leases one at a time, so a slow job holds up nothing that it need not.
//
// Once it has reached the broker, it outlasts restarts and outages of any length.
// When ctx ends it waits for the handlers to return, and then returns nil. A job
// that fails after its context has ended for that reason is handed back at no cost
// in attempts. Work stops in the same way, but with the error, at a refusal that
// no retry would mend, such as that of a revoked token.
func (c *Client) Work(ctx context.Context, inbox string, o WorkOptions, handle Handler) error {
	if o.Workers < 0 || o.Lease < 0 || o.Grace < 0 {
		return errors.New("the workers, lease and grace of Work cannot be negative")
	}
	o.Lease = cmp.Or(o.Lease, defaultLease)
	pulling, stopPulling := context.WithCancel(ctx)
	defer stopPulling()
	p := &pool{client: c, inbox: inbox, WorkOptions: o, handle: handle, pulling: pulling}
	var stopWorking context.CancelFunc
	p.working, stopWorking = outlast(pulling, o.Grace)
	defer stopWorking()

	var (
		workers sync.WaitGroup
		once    sync.Once
		refusal error
	)
	for range max(o.Workers, 1) {
		workers.Go(func() {
			if err := p.work(); err != nil {
				once.Do(func() { refusal = err })
				stopPulling()
			}
		})
	}
	workers.Wait()
	return refusal
}

// outlast returns a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		_ = sleep(later, by) // cut short if later has ended anyway
		cancel()
	})
	return later, func() {
		forget()
		cancel()
	}
}

// A pool is the workers of one call of Work.
type pool struct {
	WorkOptions
	client *Client
	inbox  string
	handle Handler
	// On shutdown these end in this order.
	pulling, working context.Context
}

func (p *pool) work() error {
	request := PullRequest{Max: 1, Wait: Duration(workerPoll), Lease: Duration(p.Lease)}
	for p.pulling.Err() == nil {
		var pulled Pulled
		err := p.retry(p.pulling, "pull", func() (err error) {
			pulled, err = p.client.Pull(p.pulling, p.inbox, request)
			return err
		})
		if err == nil && len(pulled.Notifications) > 0 {
			err = p.runJob(pulled.Receipt, pulled.Notifications[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runJob handles a notification, and tells the broker how that went.
func (p *pool) runJob(receipt string, n Notification) error {
	var failure error
	abandoned := p.pulling.Err() != nil
	if !abandoned {
		failure = p.handleLeased(receipt, n)
		abandoned = failure != nil && p.working.Err() != nil
	}
	ctx, cancel := outlast(p.pulling, lastWordsTime)
	defer cancel()
	if abandoned {
		return p.retry(ctx, "release", func() error { return p.handBack(ctx, receipt) })
	}
	var failed []Failure
	if failure != nil {
		delayed, _ := errors.AsType[delayedError](failure)
		failed = []Failure{{Subscription: n.Subscription, Seq: n.Seq, Error: failure.Error(), Delay: Duration(delayed.delay)}}
		p.report(fmt.Errorf("%s, seq %d: %w", n.Subscription, n.Seq, failure))
	}
	return p.retry(ctx, "acknowledge", func() error { return p.client.Ack(ctx, p.inbox, receipt, failed...) })
}

func (p *pool) handleLeased(receipt string, n Notification) (err error) {
	job, endJob := context.WithCancelCause(p.working)
	// The lease is kept until the handler returns, even if it is slow to heed its context.
	leased, endLease := context.WithCancel(context.WithoutCancel(job))
	var keeper sync.WaitGroup
	keeper.Go(func() {
		if p.keepLease(leased, receipt) {
			p.report(fmt.Errorf("%s, seq %d: %w", n.Subscription, n.Seq, ErrLeaseLost))
			endJob(ErrLeaseLost)
		}
	})
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		endLease()
		keeper.Wait()
		endJob(nil)
	}()
	return p.handle(job, n)
}

// keepLease extends a lease until ctx ends, early enough that one try may fail.
func (p *pool) keepLease(ctx context.Context, receipt string) (lost bool) {
	for sleep(ctx, p.Lease/3) == nil {
		switch err := p.client.Extend(ctx, p.inbox, receipt, p.Lease); {
		case hasCode(err, "lease_lapsed"):
			return true
		case err != nil && ctx.Err() == nil:
			p.report(fmt.Errorf("extend: %w", err))
		}
	}
	return false
}

func (p *pool) handBack(ctx context.Context, receipt string) error {
	err := p.client.ReleaseUncharged(ctx, p.inbox, receipt)
	if hasCode(err, "invalid_request") { // an earlier release always charges
		return p.client.Release(ctx, p.inbox, receipt)
	}
	return err
}

// retry repeats a call until it succeeds or ctx ends. It returns only an error that no retry would mend.
func (p *pool) retry(ctx context.Context, what string, call func() error) error {
	for pause := firstBackoff; ; pause = min(2*pause, lastBackoff) {
		err := call()
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if err = fmt.Errorf("%s: %w", what, err); !p.mayPass(err) {
			return err
		}
		if p.report(err); sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// mayPass tells an outage from a refusal or a wrong address.
func (p *pool) mayPass(err error) bool {
	if refusal, ok := errors.AsType[*Problem](err); ok {
		return refusal.Status >= http.StatusInternalServerError ||
			refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusRequestTimeout
	}
	return p.client.reached.Load() && !errors.Is(err, errNotTidings)
}

func (p *pool) report(err error) {
	if p.OnError != nil {
		p.OnError(err)
	}
}
