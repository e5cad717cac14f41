// Package membership tells a member of a cluster how the others stand, by roll
// calls: each member keeps asking all of them, itself included, and all answer.
//
// That is the heartbeat, and also Raft's read index. If a leader and a majority
// of the space's replicas are in the same term after a call began, no later leader
// had been elected by then, so that leader's last record is the journal's.
package membership

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

const (
	heartbeat = 250 * time.Millisecond
	// A member that has been silent for this long is not live.
	liveFor = 2 * time.Second
)

// ErrNoMajority is why a member cannot answer a request.
var ErrNoMajority = errors.New("this node is not in step with a majority of the cluster")

// An Answer is one member's reply to a roll call. Members of different releases
// exchange it as JSON, so fields may be added and never changed.
type Answer struct {
	// Call is when the caller asked, by its own clock.
	Call time.Duration `json:"call"`
	Node string        `json:"node"`
	// Level is the highest that the member knows. The first release sends none.
	Level level.Level `json:"level,omitempty"`
	store.Replica
	// Seed names the backup that the journal began with, if any, and Seeded says
	// that the member has a backup waiting to be loaded.
	Seed   string `json:"seed,omitempty"`
	Seeded bool   `json:"seeded"`

	// Serving says that the member takes a share of the work.
	Serving bool `json:"serving"`
	// Needs is the first record that the member may yet read.
	Needs uint64 `json:"needs"`
	// Snapshots holds the ids of those that the member is writing or reading.
	Snapshots []string `json:"snapshots,omitempty"`
	// Free and Total are the bytes of its disk.
	Free  int64 `json:"free"`
	Total int64 `json:"total"`

	// id is store.MemberID of Node.
	id string
}

// Options connect a roll to one journal.
type Options struct {
	Conn          *nats.Conn
	Subject, Node string
	// Describe returns this member's answer, but for Call, Node and Level.
	Describe func() Answer
	// Confirmed is told each newly confirmed answer of the leader. It must not call the Roll.
	Confirmed func(leader Answer)
}

// A Roll makes and answers roll calls. It is safe for concurrent use.
type Roll struct {
	options Options
	// started is the origin of the monotonic times in Answer.Call.
	started       time.Time
	subscriptions []*nats.Subscription
	stop          context.CancelFunc
	calling       sync.WaitGroup
	// wanted asks for a call ahead of the next heartbeat.
	wanted timing.Bell

	mu sync.Mutex
	// answers holds each member's latest.
	answers map[string]Answer
	// confirmed is the leader's latest answer that a majority stood behind.
	confirmed Answer
	// tallies are the recent calls whose answers are being counted, oldest first,
	// and full is the latest that every member answered.
	tallies []tally
	full    tally
	// changed is closed, and replaced, after each answer.
	changed chan struct{}
}

// A tally is the answers to one and the same call.
type tally struct {
	call    time.Duration
	answers []Answer
}

// Start begins to call and to answer, until Close.
func Start(o Options) (*Roll, error) {
	ctx, stop := context.WithCancel(context.Background())
	r := &Roll{
		options: o, started: time.Now(), stop: stop,
		wanted: timing.NewBell(), answers: map[string]Answer{}, changed: make(chan struct{}),
	}
	inbox := o.Conn.NewInbox()
	for subject, handle := range map[string]nats.MsgHandler{o.Subject: r.answerCall, inbox: r.receiveAnswer} {
		subscription, err := o.Conn.Subscribe(subject, handle)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.subscriptions = append(r.subscriptions, subscription)
	}
	r.calling.Go(func() { r.keepCalling(ctx, inbox) })
	return r, nil
}

// Close makes this member silent.
func (r *Roll) Close() {
	r.stop()
	r.calling.Wait()
	for _, subscription := range r.subscriptions {
		_ = subscription.Unsubscribe() // it fails only on a closed connection
	}
}

func (r *Roll) now() time.Duration { return time.Since(r.started) }

// UntilNextBeat returns the wait for the next heartbeat. All spaces beat at the
// same moments, which lets them share wake-ups and packets.
func UntilNextBeat() time.Duration {
	return heartbeat - time.Duration(time.Now().UnixNano())%heartbeat
}

// keepCalling has one call out at a time, so all who ask meanwhile share the next.
func (r *Roll) keepCalling(ctx context.Context, inbox string) {
	for ctx.Err() == nil {
		call := r.now()
		r.beginTally(call)
		text, _ := json.Marshal(call)                                     // a number cannot fail
		_ = r.options.Conn.PublishRequest(r.options.Subject, inbox, text) // a lost call is followed by the next
		beat, cancel := context.WithTimeout(ctx, UntilNextBeat())
		if r.await(beat, func() bool { return r.confirmed.Call >= call }) == nil {
			r.wanted.Wait(beat)
		}
		cancel()
	}
}

// beginTally counts the answers to a call, unless a very recent one
// is still being counted. Reads can make thousands of calls a second.
func (r *Roll) beginTally(call time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallies = slices.DeleteFunc(r.tallies, func(t tally) bool { return t.call <= r.full.call || call-t.call > liveFor })
	if len(r.tallies) == 0 || call-r.tallies[len(r.tallies)-1].call >= heartbeat/2 {
		r.tallies = append(r.tallies, tally{call: call})
	}
}

func (r *Roll) answerCall(call *nats.Msg) {
	a := r.options.Describe()
	a.Node, a.Level = r.options.Node, level.Latest
	if json.Unmarshal(call.Data, &a.Call) == nil {
		text, _ := json.Marshal(a) // text and numbers cannot fail
		_ = call.Respond(text)     // the caller will ask again
	}
}

func (r *Roll) receiveAnswer(reply *nats.Msg) {
	a := Answer{Level: level.First}
	if json.Unmarshal(reply.Data, &a) != nil {
		return
	}
	a.id = store.MemberID(a.Node)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[a.Node] = a
	if leader, found := confirmedLeader(r.answers); found && leader.Call > r.confirmed.Call {
		r.confirmed = leader
		r.options.Confirmed(leader)
	}
	for i := range r.tallies {
		t := &r.tallies[i]
		if t.call != a.Call || slices.ContainsFunc(t.answers, func(other Answer) bool { return other.Node == a.Node }) {
			continue
		}
		t.answers = append(t.answers, a)
		if r.confirmed.isAnsweredBy(t.answers) && t.call > r.full.call {
			r.full = *t
		}
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// await waits for a condition on the fields that mu guards.
func (r *Roll) await(ctx context.Context, holds func() bool) error {
	for {
		r.mu.Lock()
		held, changed := holds(), r.changed
		r.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// callSoon asks for a roll call, and returns a time before it.
func (r *Roll) callSoon() (asked time.Duration) {
	asked = r.now()
	r.wanted.Ring()
	return asked
}
