package broker_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func chained(name, filter, template string) subscription.Definition {
	d := define(name, filter, "")
	d.Consumer.Webhook = &subscription.Webhook{URL: subscription.ChainURL, Template: template}
	return d
}

func publishTimes(ctx context.Context, b *broker.Broker, times int, publications ...string) {
	must(b.Publish(ctx, batchOf(slices.Repeat(publications, times)...), broker.RequestID{}))
}

func awaitStatus(t *testing.T, b *broker.Broker, name string, holds func(subscription.Status) bool) (s subscription.Status) {
	t.Helper()
	testkit.Eventually(t, "the subscription "+name, func() bool {
		s = must(b.Get(operator(t), name))
		return holds(s)
	})
	return s
}

func reaches(seq uint64) func(subscription.Status) bool {
	return func(s subscription.Status) bool { return s.Acknowledged >= seq }
}

func isPaused(s subscription.Status) bool { return s.State == subscription.Paused }

func TestAChainNeedsTheScopePublish(t *testing.T) {
	b := openRaised(t, broker.Options{})
	reader := access.As(t.Context(), access.NewPrincipal("red", access.Subscribe, nil))
	d := chained("new", "[a,eq,1]", `{"b":1}`)
	intoChain := broker.Change{Edit: func(s *subscription.Spec) error { s.Consumer = d.Consumer; return nil }}
	refilter := broker.Change{Edit: func(s *subscription.Spec) error { s.Filter.Text = "[a,eq,2]"; return nil }}
	put := broker.Change{Edit: func(s *subscription.Spec) error { *s = d.Spec; return nil }}
	must(b.Create(reader, define("plain", "[a,eq,1]", "")))
	must(b.Create(tenant(t, "red", nil), chained("chain", "[a,eq,1]", "")))
	for what, err := range map[string]error{
		"create": errorOf(b.Create(reader, d)), "create many": errorOf(b.CreateAll(reader, []subscription.Definition{d})),
		"put": errorOf(b.Put(reader, "new", broker.Put{Change: put})), "a dry run": errorOf(b.Put(reader, "new", broker.Put{Change: put, DryRun: true})),
		"put over": errorOf(b.Put(reader, "plain", broker.Put{Change: put})), "change into one": errorOf(b.Update(reader, "plain", intoChain)),
		"change its filter": errorOf(b.Update(reader, "chain", refilter)), "resume": errorOf(b.Resume(reader, "chain")),
		"redrive": errorOf(b.Redrive(reader, "chain", nil)),
	} {
		wantCode(t, what, err, problem.Forbidden)
	}
	must(b.Pause(reader, "chain"))
	must(0, b.Delete(reader, "chain"))
}

func TestAChainsTemplateMustBeAbleToGiveAnObject(t *testing.T) {
	b := openRaised(t, broker.Options{})
	for _, template := range []string{`[1]`, `7`, `"text"`, `"{{data}} and more"`, `"{{data}}{{data}}"`, `{"a":"{{data"}`} {
		wantCode(t, template, errorOf(b.Create(operator(t), chained("", "[a,eq,1]", template))), problem.InvalidRequest)
	}
}

func TestABadResultIsADeadLetterAndHoldsNothingUp(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	red := tenant(t, "red", must(access.ParseFilter("[tenant,eq,red]")))
	must(b.Create(red, chained("unwrap", "[kind,eq,wrap]", `"{{data.inner}}"`)))
	must(b.Create(red, chained("double", "[kind,eq,big]", `{"tenant":"red","a":"{{data.x}}","b":"{{data.x}}"}`)))
	must(b.Create(ctx, define("results", "[kind,eq,result]", "")))
	var publications []string
	for _, inner := range []string{`{"tenant":"blue"}`, `{"tenant":"red","kind":"result"}`, `{"tenant":["red","blue"]}`, `7`, `{"tenant":"red","kind":"result"}`} {
		publications = append(publications, `{"tenant":"red","kind":"wrap","inner":`+inner+`}`)
	}
	publishTimes(red, b, 1, append(publications, `{"tenant":"red","kind":"big","x":"`+strings.Repeat("x", 600<<10)+`"}`)...)
	awaitStatus(t, b, "unwrap", reaches(5))
	awaitStatus(t, b, "double", reaches(1))
	for name, reasons := range map[string][]string{"unwrap": {"owner's filter", "owner's filter", "not a publication"}, "double": {"larger than"}} {
		letters := must(b.DeadLetters(red, name, 0, 10)).Letters
		if len(letters) != len(reasons) {
			t.Fatalf("%s has %d dead letters", name, len(letters))
		}
		for i, reason := range reasons {
			if !strings.Contains(letters[i].Error, reason) {
				t.Errorf("%s, seq %d: %q lacks %q", name, letters[i].Seq, letters[i].Error, reason)
			}
		}
	}
	// An admin's change mends the template, and leaves the owner's filter on.
	must(b.Update(ctx, "unwrap", broker.Change{Edit: func(s *subscription.Spec) error {
		s.Consumer.Webhook.Template = `{"kind":"result","tenant":"{{data.inner.tenant}}"}`
		return nil
	}}))
	must(b.Redrive(red, "unwrap", nil))
	if s := awaitStatus(t, b, "unwrap", reaches(8)); s.DeadLetters != 3 || must(b.Get(ctx, "results")).Backlog != 2 || b.Stats().Position != 8 {
		t.Errorf("%d dead letters, and %d publications", s.DeadLetters, b.Stats().Position)
	}
}

func TestAChainSharesFsyncsAndSplitsLargeResults(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	must(b.Create(ctx, chained("grow", "[a,eq,1]", `{"padding":"`+strings.Repeat("x", 1000)+`"}`)))
	before := b.Stats().Records
	publishTimes(ctx, b, 2000, `{"a":1}`)
	awaitStatus(t, b, "grow", reaches(2000))
	if s := b.Stats(); s.Position != 4000 || s.Records-before > 40 {
		t.Errorf("%d publications took %d records", s.Position, s.Records-before)
	}
}

func TestAChainWaitsForRoom(t *testing.T) {
	var log lockedLog
	b, ctx := must(broker.Open(t.Context(), broker.Options{Dir: t.TempDir(), MaxBytes: 4 << 10, Logger: log.logger()})), operator(t)
	defer func() { must(0, b.Close()) }()
	d := chained("copy", "[a,eq,1]", `{"seq":"{{seq}}","time":"{{time}}"}`)
	d.Policy.MaxAttempts = 1
	must(b.Create(ctx, chained("idle", "[a,eq,2]", "")))
	must(b.Create(ctx, d))
	publishTimes(ctx, b, 2000, `{"a":1}`)
	testkit.Eventually(t, "a warning", func() bool { return log.has("wait for room") })
	s := awaitStatus(t, b, "copy", func(s subscription.Status) bool {
		return s.InDoubt == 0 && strings.Contains(s.LastError, "wait for room")
	})
	if idle := must(b.Get(ctx, "idle")); idle.LastError != "" {
		t.Errorf("a chain with no backlog says %q", idle.LastError)
	}
	if s.Backlog == 0 || s.DeadLetters+s.Attempts != 0 || b.Stats().Position != 2000+s.Acknowledged || b.Stats().JournalBytes > 12<<10 {
		t.Errorf("%+v, with %+v", s, b.Stats())
	}
}

func anyRoom(*subscription.Webhook, int, int) (func(), bool) { return nil, true }

func TestDeepBacklogsStarveNoOtherSubscriptionOfTheirEndpoint(t *testing.T) {
	const url, deep, slots = "https://example.com", 6, 4
	// With no sender, the test takes the deliveries itself, as the chainer does for its endpoint.
	b, ctx := openRaised(t, broker.Options{CheckWebhook: func(*subscription.Webhook) error { return nil }}), operator(t)
	for i := range deep + 1 {
		d := define(fmt.Sprint("s", i), fmt.Sprintf("[a,eq,%d]", i/deep), "")
		d.Consumer.Webhook, d.Policy.Unordered = &subscription.Webhook{URL: url}, i%2 == 1
		must(b.Create(ctx, d))
	}
	publishTimes(ctx, b, 100, `{"a":0}`)
	publishTimes(ctx, b, 1, `{"a":1}`)
	for range deep + 1 {
		deliveries, _, err := b.Take(ctx, url, slots, anyRoom, nil, broker.Outcome{})
		must(0, err)
		for _, d := range deliveries {
			must(0, b.Settle(ctx, d, broker.Outcome{Kind: broker.Taken}))
		}
	}
	for i := range deep + 1 {
		if s := must(b.Get(ctx, fmt.Sprint("s", i))); s.Acknowledged == 0 {
			t.Errorf("%s has had no turn", s.Name)
		}
	}
}

func TestADeliveryThatHasNoRoomKeepsItsTurn(t *testing.T) {
	const url = "https://example.com"
	for _, unordered := range []bool{false, true} {
		b, ctx := openRaised(t, broker.Options{CheckWebhook: func(*subscription.Webhook) error { return nil }}), operator(t)
		for i := range 3 {
			d := define(fmt.Sprint("s", i), fmt.Sprintf("[a,eq,%d]", i), "")
			d.Consumer.Webhook, d.Policy.Unordered = &subscription.Webhook{URL: url}, unordered
			must(b.Create(ctx, d))
			publishTimes(ctx, b, 1, fmt.Sprintf(`{"a":%d}`, i))
		}
		noRoom := func(*subscription.Webhook, int, int) (func(), bool) { return nil, false }
		if refused, more, err := b.Take(ctx, url, 1, noRoom, nil, broker.Outcome{}); len(refused) > 0 || !more || err != nil {
			t.Fatalf("with no room it takes %d, and says %v, %v", len(refused), more, err)
		}
		for i := range 3 {
			taken, _, err := b.Take(ctx, url, 1, anyRoom, nil, broker.Outcome{})
			if must(0, err); len(taken) != 1 || taken[0].Notifications[0].Subscription != fmt.Sprint("s", i) {
				t.Fatalf("turn %d goes to %+v", i, taken)
			}
		}
	}
}

func TestALoopEndsAtDepthEightAndIsPausedIfItGoesOn(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	must(b.Create(ctx, chained("echo", "[a,eq,1]", `"{{data}}"`)))
	publishTimes(ctx, b, 1, `{"a":1}`)
	if s := awaitStatus(t, b, "echo", reaches(9)); s.DeadLetters != 1 || isPaused(s) || b.Stats().Position != 9 {
		t.Fatalf("%+v, with %d publications", s, b.Stats().Position)
	}
	publishTimes(ctx, b, 12, `{"a":1}`)
	if s := awaitStatus(t, b, "echo", isPaused); s.DeadLetters != 10 || s.Backlog != 3 || !strings.Contains(s.PauseReason, "looping") {
		t.Fatalf("%+v", s)
	}
	must(b.Resume(ctx, "echo"))
	if s := awaitStatus(t, b, "echo", reaches(13*9)); s.DeadLetters != 13 || isPaused(s) {
		t.Fatalf("%+v", s)
	}
}

func TestALoopThatFansOutIsPausedEarly(t *testing.T) {
	for name, c := range map[string]struct {
		filter               string
		subscriptions, seeds int
	}{
		"a join with itself": {"[a,eq,1] -> [a,eq,1] within 1h", 1, 4},
		"ten rules":          {"[a,eq,1]", 10, 1},
		"a backlog":          {"[a,eq,1]", 2, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := openRaised(t, broker.Options{}), operator(t)
			for i := range c.subscriptions {
				must(b.Create(ctx, chained(fmt.Sprint("s", i), c.filter, `{"a":1}`)))
			}
			publishTimes(ctx, b, c.seeds, `{"a":1}`)
			if s := awaitStatus(t, b, "s0", isPaused); !strings.Contains(s.PauseReason, "multiply") || b.Stats().Position > 60_000 {
				t.Errorf("after %d publications: %s", b.Stats().Position, s.PauseReason)
			}
		})
	}
}

func TestARuleMayReadItsOwnResultsIfThatEnds(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	must(b.Create(ctx, chained("peel", "[more,eq,true]", `"{{data.inner}}"`)))
	publishTimes(ctx, b, 2000, `{"more":true,"inner":{"more":true,"inner":{"more":true,"inner":{}}}}`)
	if s := awaitStatus(t, b, "peel", func(s subscription.Status) bool { return s.Acknowledged == 6000 || isPaused(s) }); isPaused(s) {
		t.Error(s.PauseReason)
	}
}

// A lockedLog may be read while a broker writes it.
type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *lockedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lockedLog) has(words string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), words)
}
