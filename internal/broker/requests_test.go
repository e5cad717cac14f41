package broker_test

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func open(t *testing.T, o broker.Options) *broker.Broker {
	o.Dir, o.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	b := must(broker.Open(t.Context(), o))
	t.Cleanup(func() { must(0, b.Close()) })
	return b
}

func operator(t *testing.T) context.Context { return access.AsOperator(t.Context()) }

// tenant returns the context of a token that may publish and subscribe.
func tenant(t *testing.T, name string, filter *access.Filter) context.Context {
	return access.As(t.Context(), access.NewPrincipal(name, access.Publish|access.Subscribe, filter))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func wantCode(t *testing.T, what string, err error, code problem.Code) {
	t.Helper()
	if !problem.Is(err, code) {
		t.Errorf("%s: got %v, want %s", what, err, code)
	}
}

func batchOf(publications ...string) *broker.Batch {
	batch := new(broker.Batch)
	for _, data := range publications {
		must(0, batch.Add([]byte(data)))
	}
	return batch
}

func define(name, filter, inbox string) (d subscription.Definition) {
	d.Name, d.Filter.Text, d.Consumer.Inbox = name, filter, inbox
	return d
}

func TestBadRequestsAreRefusedAndStoreNothing(t *testing.T) {
	b, ctx := open(t, broker.Options{Retain: time.Hour}), operator(t)
	must(b.Create(ctx, define("taken", "[a,eq,1]", "")))
	expired := define("s", "[a,eq,1]", "")
	expired.Policy.Expires = 1
	for code, definitions := range map[problem.Code][]subscription.Definition{
		problem.InvalidRequest: {define("-s", "[a,eq,1]", ""), define(strings.Repeat("s", 129), "[a,eq,1]", ""), define("s", "[a,eq,1]", "a b"), expired},
		problem.InvalidFilter:  {define("s", "[a,eq", ""), define("s", "[a,eq,1] -> [a,eq,2] within 2h", "")},
		problem.AlreadyExists:  {define("taken", "[a,eq,1]", ""), define("good", "[a,eq,1]", "")},
	} {
		for _, d := range definitions {
			_, err := b.CreateAll(ctx, []subscription.Definition{define("good", "[a,eq,1]", ""), d})
			if wantCode(t, fmt.Sprint(d), err, code); problem.From(err).Item != 2 {
				t.Errorf("%v does not name the second", err)
			}
		}
	}
	for _, r := range []broker.PullRequest{{Inbox: "a/b"}, {Inbox: "a", Max: 10_001}, {Inbox: "a", Wait: time.Hour}, {Inbox: "a", Lease: -1}, {Inbox: "a", Ack: "zz-1"}} {
		wantCode(t, fmt.Sprint(r), errorOf(b.Pull(ctx, r)), problem.InvalidRequest)
	}
	wantCode(t, "an empty batch", errorOf(b.Publish(ctx, batchOf(), broker.RequestID{})), problem.InvalidPublication)
	if stats := b.Stats(); stats.Subscriptions != 1 || stats.Position != 0 {
		t.Errorf("something was stored: %+v", stats)
	}
}

func TestACallerIsConfinedToItsOwnAndItsScope(t *testing.T) {
	b, admin := open(t, broker.Options{}), operator(t)
	red := tenant(t, "red", must(access.ParseFilter("[team,eq,red]")))
	blue := tenant(t, "blue", nil)
	must(b.Create(red, define("pairs", "[n,eq,1] -> [n,eq,2]", "")))
	must(b.Publish(admin, batchOf(`{"team":"blue","n":1}`, `{"team":"red","n":1}`, `{"team":"red","n":2}`, `{"team":"blue","n":2}`), broker.RequestID{Key: "key"}))
	must(0, b.PutResource(red, broker.PullPoint, "point", broker.Resource{Value: "value"}))

	pulled := must(b.Pull(red, broker.PullRequest{Inbox: "pairs"}))
	if n := pulled.Notifications(); len(n) != 1 || n[0].Events[0].Position != 2 || n[0].Position != 3 {
		t.Errorf("pulled %+v", n)
	}
	if event, _, err := b.Latest(red, "[n,eq,2]", anyEvent); event.Position != 3 {
		t.Errorf("the latest is %+v, %v", event, err)
	}
	wantCode(t, "publishing outside", errorOf(b.Publish(red, batchOf(`{"team":"red"}`, `{"team":"blue"}`), broker.RequestID{})), problem.Forbidden)
	wantCode(t, "get", errorOf(b.Get(blue, "pairs")), problem.NotFound)
	wantCode(t, "delete", b.Delete(blue, "pairs"), problem.NotFound)
	wantCode(t, "pull", errorOf(b.Pull(blue, broker.PullRequest{Inbox: "pairs"})), problem.Forbidden)
	wantCode(t, "ack", b.Ack(blue, "pairs", pulled.Receipt, nil), problem.Forbidden)
	wantCode(t, "joining the inbox", errorOf(b.Create(blue, define("", "[n,eq,1]", "pairs"))), problem.Forbidden)
	wantCode(t, "a resource", b.PutResource(blue, broker.PullPoint, "point", broker.Resource{}), problem.Forbidden)
	if published := must(b.Publish(blue, batchOf(`{"n":3}`), broker.RequestID{Key: "key"})); published.First != 5 {
		t.Errorf("another's idempotency key gave %+v", published)
	}
}

func TestWorkersShareAnInboxInOrder(t *testing.T) {
	const subscriptions, publications = 20, 500
	// So little memory that every feed falls behind, and is scanned back.
	b, ctx := open(t, broker.Options{QueueBytes: 1}), operator(t)
	for i := range subscriptions {
		must(b.Create(ctx, define(fmt.Sprint("s", i), "[n,>=,0]", "shared")))
	}
	var (
		mu      sync.Mutex
		last    = map[string]uint64{}
		workers sync.WaitGroup
	)
	working, stop := context.WithCancel(ctx)
	for range 4 {
		workers.Go(func() {
			for request := (broker.PullRequest{Inbox: "shared", Max: 37, Wait: time.Minute}); ; {
				pulled, err := b.Pull(working, request)
				if err != nil {
					return
				}
				mu.Lock()
				for _, n := range pulled.Notifications() {
					if last[n.Subscription]++; n.Seq != last[n.Subscription] || string(n.Events[0].Data) != fmt.Sprintf(`{"n":%d}`, n.Seq) {
						t.Errorf("%s gave %+v, not seq %d", n.Subscription, n, last[n.Subscription])
					}
				}
				mu.Unlock()
				request.Ack = pulled.Receipt
			}
		})
	}
	for n := 1; n <= publications; n++ {
		must(b.Publish(ctx, batchOf(fmt.Sprintf(`{"n":%d}`, n)), broker.RequestID{}))
	}
	testkit.Eventually(t, "every acknowledgement", func() bool { return b.Stats().Acknowledged == subscriptions*publications })
	stop()
	workers.Wait()
}

func TestAPullWhoseClientHasGoneCostsNoAttempt(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("s", "[n,eq,1]", "")))
	must(b.Publish(ctx, batchOf(`{"n":1}`), broker.RequestID{}))
	gone, cancel := context.WithCancel(ctx)
	cancel()
	wantCode(t, "the pull", errorOf(b.Pull(gone, broker.PullRequest{Inbox: "s"})), problem.Unavailable)
	if n := must(b.Pull(ctx, broker.PullRequest{Inbox: "s"})).Notifications(); len(n) != 1 || n[0].Attempt != 1 {
		t.Errorf("then pulled %+v", n)
	}
}

func TestALapsedLeaseEndsInADeadLetter(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	d := define("s", "[n,>,0]", "")
	d.Policy.MaxAttempts = 1
	must(b.Create(ctx, d))
	must(b.Publish(ctx, batchOf(`{"n":1}`, `{"n":2}`), broker.RequestID{}))
	must(b.Pull(ctx, broker.PullRequest{Inbox: "s", Max: 1, Lease: time.Millisecond}))
	next := must(b.Pull(ctx, broker.PullRequest{Inbox: "s", Wait: time.Minute})).Notifications()
	letters := must(b.DeadLetters(ctx, "s", 0, 10)).Letters
	if len(next) != 1 || next[0].Seq != 2 || len(letters) != 1 || string(letters[0].Events[0].Data) != `{"n":1}` {
		t.Errorf("pulled %+v, with dead letters %+v", next, letters)
	}
}

func TestConcurrentChangesAllTakeEffect(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("s", "[n,>,0]", "")))
	var changers sync.WaitGroup
	for range 16 {
		changers.Go(func() {
			must(b.Update(ctx, "s", broker.Change{Edit: func(spec *subscription.Spec) error {
				spec.Policy.MaxAttempts++
				return nil
			}}))
		})
	}
	changers.Wait()
	if s := must(b.Get(ctx, "s")); s.Version != 17 || s.Policy.MaxAttempts != 16 {
		t.Errorf("got %+v", s)
	}
}

func TestReadingAnIdleBrokerWritesNothing(t *testing.T) {
	b, ctx := open(t, broker.Options{Retain: time.Hour}), operator(t)
	must(b.Create(ctx, define("s", "[n,eq,1] -> ![n,eq,2] within 1m", "")))
	must(b.Publish(ctx, batchOf(`{"n":1}`), broker.RequestID{}))
	before := b.Stats()
	must(b.Pull(ctx, broker.PullRequest{Inbox: "s", Wait: 300 * time.Millisecond}))
	watch := must(b.Watch(ctx, broker.WatchRequest{Filter: "[n,eq,1]"}))
	must(watch.Next(ctx))
	watch.Close()
	if after := b.Stats(); !reflect.DeepEqual(after, before) {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestWatchesAndWaitingPullsAreBounded(t *testing.T) {
	b, limits := open(t, broker.Options{}), broker.Limits()
	for i := range 10 * limits["watches"] {
		_, err := b.Watch(operator(t), broker.WatchRequest{Filter: "[n,eq,1]"})
		if refused := problem.Is(err, problem.LimitReached); refused != (i >= limits["watches"]) {
			t.Fatalf("watch %d: %v", i+1, err)
		}
	}
	if testing.Short() {
		return // the race detector makes this many goroutines slow
	}
	const excess = 1000
	ended := make(chan error)
	for range limits["waiting_pulls"] + excess {
		go func() {
			ended <- errorOf(b.Pull(operator(t), broker.PullRequest{Inbox: "empty", Wait: 5 * time.Minute}))
		}()
	}
	for range excess {
		wantCode(t, "a pull too many", <-ended, problem.LimitReached)
	}
	b.Drain()
	for range limits["waiting_pulls"] {
		wantCode(t, "a waiting pull", <-ended, problem.Unavailable)
	}
}

func TestOneTokensWaitingPullsLeaveRoomForOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector makes this many goroutines slow")
	}
	b, all := open(t, broker.Options{}), broker.Limits()["waiting_pulls"]
	greedy := enterToken(t, b, access.Grant{Name: "greedy", Scopes: []string{"subscribe"}})
	other := enterToken(t, b, access.Grant{Name: "other", Scopes: []string{"subscribe"}})
	crowd, giveUp := context.WithCancel(greedy)
	defer giveUp()
	ended := make(chan error)
	for range all {
		go func() { ended <- errorOf(b.Pull(crowd, broker.PullRequest{Inbox: "empty", Wait: 5 * time.Minute})) }()
	}
	for range all / 16 {
		wantCode(t, "a pull past the token's share", <-ended, problem.LimitReached)
	}
	must(b.Pull(other, broker.PullRequest{Inbox: "quiet", Wait: time.Millisecond}))
	giveUp()
	for range all - all/16 {
		if err := <-ended; problem.Is(err, problem.LimitReached) {
			t.Fatalf("a pull within the share got %v", err)
		}
	}
	must(b.Pull(greedy, broker.PullRequest{Inbox: "empty", Wait: time.Millisecond}))
}

func TestLatestLooksBackThroughHistory(t *testing.T) {
	b, ctx := open(t, broker.Options{}), operator(t)
	for n := range 20 {
		must(b.Publish(ctx, batchOf(fmt.Sprintf(`{"n":%d,"padding":"%0100000d"}`, n, 0)), broker.RequestID{}))
	}
	for filter, want := range map[string]uint64{"[n,<,2]": 2, "[n,>,2]": 20, "[n,<,0]": 0} {
		if event, found, err := b.Latest(ctx, filter, anyEvent); event.Position != want || found != (want != 0) || err != nil {
			t.Errorf("%s: position %d, %v", filter, event.Position, err)
		}
	}
}

func TestLatestLooksThroughAllOfAVastRequest(t *testing.T) {
	const count = 200_000
	b, ctx, batch := open(t, broker.Options{}), operator(t), new(broker.Batch)
	for n := range count {
		must(0, batch.Add(fmt.Appendf(nil, `{"n":%d}`, n+1)))
	}
	must(b.Publish(ctx, batch, broker.RequestID{}))
	for _, want := range []uint64{1, 8192, count - 8192, count - 8191, count} {
		if event, _, err := b.Latest(ctx, fmt.Sprintf("[n,<=,%d]", want), anyEvent); event.Position != want || err != nil {
			t.Errorf("position %d, %v; want %d", event.Position, err, want)
		}
	}
}

func anyEvent(publication.Event) bool { return true }
