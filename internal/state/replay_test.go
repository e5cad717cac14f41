package state_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A forgetful state is restored from its own snapshot after every entry.
type forgetful struct {
	*state.State
	t *testing.T
}

// newForgetful has one subscription, "s", with the number 1.
func newForgetful(t *testing.T) *forgetful {
	f := &forgetful{state.New(state.Options{QueueBytes: roomyQueues}), t}
	f.want("", &entry.Raise{Level: level.Latest})
	f.want("", &entry.Create{Definitions: []subscription.Definition{define("s", "[k,eq,a]", "s")}})
	return f
}

// want applies an entry, and checks its refusal, or with "" that there is none.
func (f *forgetful) want(code problem.Code, e entry.Entry) state.Result {
	f.t.Helper()
	result := f.Apply(entry.Header{Time: 1}, e)
	if code == "" && result.Err != nil || code != "" && !problem.Is(result.Err, code) {
		f.t.Fatalf("%T: got %v, want %q", e, result.Err, code)
	}
	var data bytes.Buffer
	f.BeginSnapshot()
	piece, _ := f.ContinueSnapshot(1 << 20)
	_, err := piece.WriteTo(&data)
	if err == nil {
		f.State, err = state.Restore(state.Options{QueueBytes: roomyQueues}, &data)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func TestEachStepOfAReplayCountsOnce(t *testing.T) {
	f := newForgetful(t)
	replay := &entry.Replay{Number: 1, Base: 1, Filter: subscription.Filter{Text: "[k,eq,a]"}, From: subscription.Bound{Kind: subscription.Earliest}}
	first, second := f.want("", replay).Time, f.want("", replay).Time
	step := func(id int64, step uint64, cursor string) *entry.ReplayStep {
		gap := &notification.Notification{Kind: notification.Gap, Reason: fmt.Sprint(id-first, step), Replay: true}
		return &entry.ReplayStep{Number: 1, ID: id, Step: step, Cursor: cursor, Notifications: []*notification.Notification{gap}}
	}
	f.want(problem.NotFound, step(second, 0, "early"))
	f.want("", step(first, 0, "more"))
	f.want(problem.NotFound, step(first, 0, "from another node"))
	f.want("", step(first, 1, ""))
	f.want("", step(second, 0, "more"))
	if !f.OfferInbox("s", 0, 0, state.Share{}).Scanning {
		t.Error("the inbox has caught up, with a replay unfinished")
	}
	f.want("", &entry.StopReplays{Number: 1})
	f.want(problem.NotFound, step(second, 1, ""))
	var got []string
	for _, n := range f.Queued(1) {
		got = append(got, fmt.Sprintf("%d: %s %t", n.Seq, n.Reason, n.Replay))
	}
	if want := []string{"1: 0 0 true", "2: 0 1 true", "3: 1 0 true"}; !reflect.DeepEqual(got, want) || f.OfferInbox("s", 0, 0, state.Share{}).Scanning {
		t.Errorf("got %q", got)
	}
	f.want("", replay)
	if f.want("", &entry.Delete{Number: 1}); len(f.DueReplays()) > 0 {
		t.Error("a replay outlived its subscription")
	}
}

func TestARepeatedSettlementIsOneAttempt(t *testing.T) {
	f := newForgetful(t)
	publish := &entry.Publish{}
	publish.Add([]byte(`{"k":"a"}`), nil)
	f.want("", publish)
	receipt := f.want("", &entry.Claim{Inbox: "s", Lease: time.Hour, Runs: []entry.Run{{Number: 1, First: 1, Last: 1}}}).Time
	made := []attempt.Attempt{{Time: 1, Seq: 1, Status: 200}}
	for range 2 {
		f.want("", &entry.Attempts{Receipt: receipt, Number: 1, Attempts: made, BudgetBytes: 1 << 20})
		f.want("", &entry.Settle{Receipt: receipt, Inbox: "s"})
	}
	if got := f.Attempts(1); !reflect.DeepEqual(got, made) {
		t.Errorf("got %+v", got)
	}
	if f.want("", &entry.Delete{Number: 1}); f.Attempts(1) != nil {
		t.Error("attempts outlived their subscription")
	}
}

func TestADeletionLosesToAChangeThatCameFirst(t *testing.T) {
	f := newForgetful(t)
	f.want("", &entry.Change{Number: 1, Base: 1, Spec: define("s", "[k,eq,b]", "s").Spec})
	f.want(problem.VersionMismatch, &entry.Delete{Number: 1, Base: 1})
	f.want("", &entry.Delete{Number: 1, Base: 2})
}

func TestACreationsKeyLastsItsLifetime(t *testing.T) {
	f := newForgetful(t)
	create := &entry.Create{Key: entry.Key{1, 2}, Definitions: []subscription.Definition{define("t", "[k,eq,a]", "s")}}
	if first, repeat := f.want("", create).Status, f.want("", create).Status; first.ID != repeat.ID {
		t.Errorf("made %s and %s", first.ID, repeat.ID)
	}
	f.Apply(entry.Header{Time: int64(time.Hour)}, &entry.Tick{})
	f.want(problem.AlreadyExists, create)
}

// BenchmarkListingTurn measures how long a search holds the lock at a time.
func BenchmarkListingTurn(b *testing.B) {
	s, e := state.New(state.Options{}), &entry.Create{}
	for i := range 1_000_000 {
		e.Definitions = append(e.Definitions, define(fmt.Sprint("customer-", i), fmt.Sprintf("[Customer,=,%d]", i), "all"))
	}
	s.Apply(entry.Header{Time: 1}, e)
	var l *state.Listing
	for done := true; b.Loop(); done = s.ContinueListing(l) {
		if done {
			l = state.NewListing(subscription.Query{Search: "nowhere"}, "", 100, 1<<30)
		}
	}
}
