// Package link runs a space's links: it dials and accepts their connections, and
// carries out what package federation decides.
//
// Only the member that leads a space has connections. Each has one goroutine that
// drives its federation.Session, and each link that is dialled from here has one
// that keeps it connected. A supervisor starts those, and marks silent links. A
// space with no link has none of them.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
	"github.com/tidings/tidings/internal/webhook"
)

// superviseEvery is how soon a member notices that it has come to lead.
const superviseEvery = 250 * time.Millisecond

// Options are all optional.
type Options struct {
	// Rule says where a link may dial, and TLS whom it trusts there.
	Rule webhook.Rule
	TLS  *tls.Config
	// Memory is shared by the runners of a process.
	Memory *Memory
	// Portable returns what may cross a link of a front end's form of a publication.
	Portable func(front origin.Origin, data []byte) origin.Origin
	// Answer serves a stream that a neighbour has opened. ctx is the operator's, and ends with the stream.
	Answer func(ctx context.Context, from Neighbour, stream io.ReadWriteCloser)
	Logger *slog.Logger
}

var (
	errStopping  = problem.New(problem.Unavailable, "the broker is stopping")
	errNotLeader = problem.New(problem.Unavailable, "this member no longer leads the space")
)

// A Runner has the links of one space. It is safe for concurrent use.
type Runner struct {
	options    Options
	broker     *broker.Broker
	federation *broker.Federation
	// ctx is the operator's, and ends at Stop.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	// review wakes the supervisor.
	review timing.Bell
	own    ownInterest
	// progress is raised when what a link shows may have changed.
	progress timing.Signal
	// changes is held from when a link is looked up until its new settings are stored.
	changes sync.Mutex

	mu          sync.Mutex
	supervising bool
	links       map[uint64]*liveLink
	// guests are by the name of their token.
	guests  map[string]*guests
	monitor federation.Monitor
}

// A liveLink is what this member knows of a link, beyond the journal.
type liveLink struct {
	dialler *dialler
	// connection is the latest that the link has met, until it ends.
	connection *connection
	// failure is why the last attempt to connect ended.
	failure                  error
	sentBytes, receivedBytes atomic.Uint64
}

// Start runs the links that a space has or comes to have, until Stop.
func Start(b *broker.Broker, o Options) *Runner {
	o.Logger, o.Memory = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.Memory, new(Memory))
	r := &Runner{options: o, broker: b, federation: b.Federation(), review: timing.NewBell()}
	r.own.broker = b
	r.ctx, r.stop = context.WithCancelCause(access.AsOperator(context.Background()))
	r.federation.OnLinks(r.wake)
	return r
}

// Stop ends the connections, and returns when nothing uses the broker any more.
func (r *Runner) Stop() {
	r.mu.Lock()
	r.stop(errStopping)
	r.mu.Unlock()
	r.workers.Wait()
}

// wake has the supervisor look at the links, and starts it if need be. It never waits for the broker.
func (r *Runner) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.supervising && r.ctx.Err() == nil {
		r.supervising = true
		r.workers.Go(r.supervise)
	}
	r.review.Ring()
}

// view returns the space as it is now, without Own and Read.
func (r *Runner) view(ctx context.Context) (v federation.View, err error) {
	err = r.federation.Look(ctx, func(site broker.SiteView) {
		v = federation.View{Ledger: *site.Ledger, Head: site.Position, Trimmed: site.Trimmed}
	})
	return v, err
}

func (r *Runner) supervise() {
	timer := time.NewTimer(superviseEvery)
	defer timer.Stop()
	for r.ctx.Err() == nil {
		v, err := r.view(r.ctx)
		if err != nil {
			break
		}
		leads := r.federation.IsLeader()
		for _, mark := range r.reconcile(&v.Ledger, leads) {
			if _, err := r.federation.Propose(r.ctx, mark); err != nil {
				break // it is due again at the next look
			}
		}
		if !leads || len(v.Ledger.Links()) == 0 {
			r.own.close()
		}
		if len(v.Ledger.Links()) == 0 && r.retire() {
			return
		}
		timer.Reset(superviseEvery)
		select {
		case <-r.review:
		case <-timer.C:
		case <-r.ctx.Done():
		}
	}
	r.own.close()
}

// retire reports whether the supervisor may end, as nothing has woken it since it looked.
func (r *Runner) retire() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.supervising = len(r.review) > 0 || len(r.links) > 0
	return !r.supervising
}

// reconcile gives each link that is dialled from here one dialler, and returns the marks that are due.
func (r *Runner) reconcile(ledger *federation.Ledger, leads bool) (marks []federation.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, live := range r.links {
		k := ledger.Link(id)
		if live.dialler != nil && (!leads || !isDialled(k) || k.Settings != live.dialler.settings) {
			live.stopDialling()
		}
		if live.connection == nil && (!leads || k == nil) {
			delete(r.links, id)
		}
	}
	if !leads {
		r.monitor = federation.Monitor{}
		return nil
	}
	for _, k := range ledger.Links() {
		if isDialled(k) && r.live(k.ID).dialler == nil {
			r.links[k.ID].dialler = r.startDialling(k)
		}
	}
	marks, _ = r.monitor.Step(ledger, time.Now().UnixNano())
	return marks
}

func isDialled(k *federation.Link) bool { return k != nil && k.Dials && k.State != federation.Ended }

// live needs r.mu.
func (r *Runner) live(id uint64) *liveLink {
	if r.links == nil {
		r.links = map[uint64]*liveLink{}
	}
	if r.links[id] == nil {
		r.links[id] = new(liveLink)
	}
	return r.links[id]
}

// noteFailure records why a link is not connected, and logs a new reason. It needs r.mu.
func (r *Runner) noteFailure(name string, live *liveLink, err error) {
	if (live.failure == nil || live.failure.Error() != err.Error()) && !errors.Is(err, errStopping) {
		r.options.Logger.Warn("a link is not connected", "link", name, "error", err)
	}
	live.failure = err
	r.progress.Raise()
}
