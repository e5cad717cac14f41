package membership

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
)

const subject = "roll"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connect returns a connection that all the members of a test share.
func connect(t *testing.T) *nats.Conn {
	s := must(store.Open(store.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { must(0, s.Close()) })
	return s.Conn()
}

// start runs a member of this release. The one named a leads.
func start(t *testing.T, conn *nats.Conn, node string) *Roll {
	r := must(Start(Options{
		Conn: conn, Subject: subject, Node: node, Confirmed: func(Answer) {},
		Describe: func() Answer { return Answer{Replica: store.Replica{Group: "g", Term: 1, Leads: node == "a"}} },
	}))
	t.Cleanup(r.Close)
	return r
}

// firstAnswer is all that the first release sends, and reads.
const firstAnswer = `{"call":%s,"node":"c","exists":true,"group":"g","term":1,"leads":false,"first":1,"last":2,"count":2,"bytes":3,` +
	`"seed":"2 0000000f","seeded":true,"serving":true,"needs":4,"free":5,"total":6}`

func startFirstRelease(conn *nats.Conn) *nats.Subscription {
	return must(conn.Subscribe(subject, func(call *nats.Msg) { _ = call.Respond(fmt.Appendf(nil, firstAnswer, call.Data)) }))
}

func TestAnswersKeepTheFirstReleasesFields(t *testing.T) {
	text := fmt.Sprintf(firstAnswer, "7")
	var a Answer
	must(0, json.Unmarshal([]byte(text), &a))
	if again := string(must(json.Marshal(a))); again != text {
		t.Fatalf("the answer\n%s\nis sent as\n%s", text, again)
	}
}

func TestALevelIsAgreedOnlyByAllMembers(t *testing.T) {
	t.Parallel()
	conn := connect(t)
	a := start(t, conn, "a")
	start(t, conn, "b")
	wantLevel := func(when string, members int, want level.Level) {
		t.Helper()
		var answers []Answer
		testkit.Eventually(t, "a roll call "+when, func() bool {
			answers = a.CallAll(t.Context())
			return len(answers) == members
		})
		if got := LowestLevel(answers); got != want {
			t.Fatalf("%s, a roll call gives level %d", when, got)
		}
		testkit.Eventually(t, "the agreed level "+when, func() bool { return a.AgreedLevel() == want })
	}
	wantLevel("with a member absent", 0, level.First)

	old := startFirstRelease(conn)
	wantLevel("with a member of the first release", 3, level.First)

	must(0, old.Unsubscribe())
	c := start(t, conn, "c")
	wantLevel("after the upgrade", 3, level.Latest)

	c.Close()
	wantLevel("after a member has died", 0, level.First)
}

// Members that are each upgraded at some time, but never all at once, agree on nothing.
func TestAnswersToDifferentCallsAgreeOnNothing(t *testing.T) {
	r := &Roll{started: time.Now(), answers: map[string]Answer{}, changed: make(chan struct{})}
	answer := func(call time.Duration, node string, l level.Level) {
		r.receiveAnswer(&nats.Msg{Data: must(json.Marshal(Answer{Call: call, Node: node, Level: l}))})
	}
	const first, second = time.Hour, time.Hour + heartbeat // so that neither grows stale
	r.beginTally(first)
	r.beginTally(second)
	answer(first, "a", level.Latest)
	answer(first, "b", level.Latest)
	answer(first, "b", level.Latest)
	answer(second, "c", level.Latest)
	if got := r.AgreedLevel(); got != level.First {
		t.Fatalf("the level is %d", got)
	}
	answer(first, "c", level.Latest)
	if got := r.AgreedLevel(); got != level.Latest {
		t.Fatalf("once all have answered one call, the level is %d", got)
	}
	answer(second, "b", 0)
	if got := r.AgreedLevel(); got != level.First {
		t.Fatalf("after a member has gone back to the first release, the level is %d", got)
	}
}
