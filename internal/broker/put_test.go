package broker_test

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

func setLabel(value string) broker.Change {
	return broker.Change{Edit: func(spec *subscription.Spec) error {
		spec.EditNotes(func(n *subscription.Notes) { n.Labels = must(subscription.NewLabels(map[string]string{"v": value})) })
		return nil
	}}
}

func TestAMatchKeepsTheLabelsOfItsVersion(t *testing.T) {
	o := broker.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	b, ctx := must(broker.Open(t.Context(), o)), operator(t)
	restart := func() {
		must(0, b.Close())
		b = must(broker.Open(t.Context(), o))
	}
	defer func() { must(0, b.Close()) }()
	pull := func(inbox string) (labels string, pulled broker.Pulled) {
		pulled = must(b.Pull(ctx, broker.PullRequest{Inbox: inbox, Wait: time.Minute}))
		for _, n := range pulled.Notifications() {
			labels += fmt.Sprintf("%d%s ", n.Version, n.Labels)
		}
		return labels, pulled
	}
	plain := define("plain", "[a,eq,1]", "")
	plain.Policy.MaxAttempts = 1
	must(b.CreateAll(ctx, []subscription.Definition{plain, define("pair", "[a,eq,1] -> [a,eq,2]", "")}))
	must(b.Publish(ctx, batchOf(`{"a":1}`), broker.RequestID{}))
	for _, value := range []string{"x", "y"} {
		must(b.Update(ctx, "plain", setLabel(value)))
		must(b.Update(ctx, "pair", setLabel(value)))
		must(b.Publish(ctx, batchOf(`{"a":2}`, `{"a":1}`), broker.RequestID{}))
	}
	restart()
	if got, _ := pull("pair"); !strings.HasPrefix(got, `2{"v":"x"} 3{"v":"y"} `) {
		t.Errorf("what was held across the changes gave %s", got)
	}
	got, pulled := pull("plain")
	if got != `1 2{"v":"x"} 3{"v":"y"} ` {
		t.Errorf("got %s", got)
	}

	must(0, b.Ack(ctx, "plain", pulled.Receipt, []broker.Failure{{Subscription: "plain", Seq: 2}}))
	_, pulled = pull("plain")
	must(0, b.Ack(ctx, "plain", pulled.Receipt, nil))
	if kept := must(b.Update(ctx, "plain", setLabel("z"))).Notes.Earlier; len(kept) != 1 {
		t.Errorf("with nothing undelivered, it keeps %v", kept)
	}
	restart()
	must(b.Redrive(ctx, "plain", nil))
	if got, _ := pull("plain"); got != `2{"v":"x"} ` {
		t.Errorf("the dead letter came back as %s", got)
	}
}

func TestEarlierLabelsAreBounded(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	must(b.Create(ctx, define("s", "[a,eq,1]", "")))
	must(b.Publish(ctx, batchOf(`{"a":1}`), broker.RequestID{}))
	change := func(i int) error {
		return errorOf(b.Update(ctx, "s", broker.Change{Edit: func(spec *subscription.Spec) error {
			long := strings.Repeat("x", 1000)
			labels, err := subscription.NewLabels(map[string]string{"a": long, "b": long, "c": long, "d": long, "i": strconv.Itoa(i)})
			spec.EditNotes(func(n *subscription.Notes) { n.Labels = labels })
			return err
		}}))
	}
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		err = change(i)
	}
	wantCode(t, "with a match unread", err, problem.LimitReached)
	must(0, b.Ack(ctx, "s", must(b.Pull(ctx, broker.PullRequest{Inbox: "s"})).Receipt, nil))
	must(0, change(100))
}

func TestPutAndSetsKeepTokensApart(t *testing.T) {
	b, red, blue := openRaised(t, broker.Options{}), tenant(t, "red", nil), tenant(t, "blue", nil)
	into := func(inbox string, dryRun bool) broker.Put {
		return broker.Put{DryRun: dryRun, Change: broker.Change{Edit: func(spec *subscription.Spec) error {
			spec.Filter.Text, spec.Consumer.Inbox = "[a,eq,1]", inbox
			spec.EditNotes(func(n *subscription.Notes) { n.Set = "rules.yaml" })
			return nil
		}}}
	}
	must(b.Put(red, "r1", into("reds", false)))
	must(b.Put(red, "r2", into("reds", false)))
	must(b.Put(blue, "b", into("", false)))
	for _, dryRun := range []bool{true, false} {
		wantCode(t, "another's name", errorOf(b.Put(blue, "r1", into("", dryRun))), problem.AlreadyExists)
		wantCode(t, "another's inbox, anew", errorOf(b.Put(blue, "new", into("reds", dryRun))), problem.Forbidden)
		wantCode(t, "another's inbox", errorOf(b.Put(blue, "b", into("reds", dryRun))), problem.Forbidden)
	}
	if owner := must(b.Put(operator(t), "b", into("other", false))).Status.Owner; owner != "blue" {
		t.Errorf("an admin's put left it to %q", owner)
	}
	if page, err := b.List(operator(t), subscription.Query{Set: "rules.yaml"}, "", 10); err != nil || page.Total > 0 {
		t.Errorf("an admin's set has %v, %v", page, err)
	}
	for after, want := range map[string]string{"": "r1 true", "r1": "r2 false"} {
		listing := must(b.List(red, subscription.Query{Set: "rules.yaml"}, after, 1))
		if got := fmt.Sprint(listing.Page[0].Name, " ", listing.More); got != want {
			t.Errorf("after %q: got %s, want %s", after, got, want)
		}
	}
}
