package broker_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/testkit"
)

// spaceOpener returns a function that opens a space of one host, until the test ends.
func spaceOpener(t *testing.T, o broker.Options) func(name string) *broker.Broker {
	o.Dir, o.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	host := must(broker.OpenHost(o))
	t.Cleanup(func() { must(0, host.Close()) })
	return func(name string) *broker.Broker {
		if err := journal.Create(t.Context(), host.Store(), name, ""); !errors.Is(err, journal.ErrExists) {
			must(0, err)
		}
		b := must(host.Open(t.Context(), name))
		t.Cleanup(func() { must(0, b.Close()) })
		return b
	}
}

func TestAnIdleSpaceGivesUpDeadLettersToASmallerOne(t *testing.T) {
	const memoryBytes, budgetBytes = 128 << 20, 16 << 20
	openSpace, ctx := spaceOpener(t, broker.Options{MemoryBytes: memoryBytes}), operator(t)
	large, small := openSpace("large"), openSpace("small")
	for _, b := range []*broker.Broker{large, small} {
		testkit.Eventually(t, "other tests' garbage to go", func() bool {
			return errorOf(b.Create(ctx, chained("failing", "[a,eq,1]", `"{{data.a}}"`))) == nil
		})
	}
	fail := func(b *broker.Broker, count int) {
		publishTimes(ctx, b, count, `{"a":1,"x":"`+strings.Repeat("x", 500_000)+`"}`)
		awaitStatus(t, b, "failing", reaches(uint64(count)))
	}
	fail(large, 30)
	fail(small, 10)
	testkit.Eventually(t, "the large space to give way", func() bool {
		return large.Stats().DeadLetterBytes+small.Stats().DeadLetterBytes <= budgetBytes
	})
	left := must(large.Get(ctx, "failing"))
	if got := small.Stats().DeadLetters; got != 10 || left.DeadLetters < 20 || left.DeadLetters+int(left.DeadLettersDropped) != 30 {
		t.Errorf("the small space has %d dead letters, and the large one %+v", got, left)
	}

	// The loss is in the journal, and does not depend on the other space.
	must(0, small.Close())
	must(0, large.Close())
	if got := openSpace("large").Stats().DeadLetters; got != left.DeadLetters {
		t.Errorf("it had %d dead letters, and %d after a restart", left.DeadLetters, got)
	}
}

func TestUnreadQueuesOfAllSpacesShareOneBudget(t *testing.T) {
	const budgetBytes, publications = 256 << 10, 5000
	openSpace, ctx := spaceOpener(t, broker.Options{QueueBytes: budgetBytes}), operator(t)
	var all []*broker.Broker
	queued := 0
	for _, name := range strings.Fields("a b c d e f g h i j k l m n o p") {
		b := openSpace(name)
		must(b.Create(ctx, define("unread", "[a,eq,1]", "")))
		must(b.Create(ctx, define("unread-too", "[a,eq,1]", "")))
		publishTimes(ctx, b, publications, `{"a":1}`)
		all, queued = append(all, b), queued+b.Stats().QueuedBytes
	}
	if queued > budgetBytes {
		t.Errorf("%d bytes are queued", queued)
	}
	last, got := all[len(all)-1], 0
	for receipt := ""; got < publications; {
		pulled := must(last.Pull(ctx, broker.PullRequest{Inbox: "unread", Max: 1000, Wait: testkit.Patience, Ack: receipt}))
		if got, receipt = got+len(pulled.Notifications()), pulled.Receipt; receipt == "" {
			t.Fatalf("the last space got only %d matches", got)
		}
	}
}

func TestASpaceWithAllItsWatchesLeavesSomeToAnother(t *testing.T) {
	openSpace, ctx := spaceOpener(t, broker.Options{}), operator(t)
	openAll := func(b *broker.Broker) (count int64) {
		for ; ; count++ {
			if _, err := b.Watch(ctx, broker.WatchRequest{Filter: "[a,eq,1]"}); err != nil {
				wantCode(t, "a watch too many", err, problem.LimitReached)
				return count
			}
		}
	}
	most := broker.Limits()["watches"]
	if first, second := openAll(openSpace("first")), openAll(openSpace("second")); first != most || second != most/2 {
		t.Errorf("they opened %d and %d watches", first, second)
	}
}

func TestOpeningAnUnchangedSpaceWritesNoRecord(t *testing.T) {
	openSpace := spaceOpener(t, broker.Options{})
	b := openSpace("quiet")
	publishTimes(operator(t), b, 100, `{"a":1}`)
	before := b.Stats().Records
	must(0, b.Close())
	if after := openSpace("quiet").Stats().Records; after != before {
		t.Errorf("it had %d records, and now has %d", before, after)
	}
}

func TestRetentionThatIsSetLaterTrimsAnIdleSpace(t *testing.T) {
	openSpace := spaceOpener(t, broker.Options{})
	b := openSpace("quiet")
	b.SetLimits(300*time.Millisecond, 0)
	for position := range uint64(2) {
		publishTimes(operator(t), b, 1, `{"a":1}`)
		testkit.Eventually(t, "a trim", func() bool { return b.Stats().FirstRetained == position+2 })
	}
}
