package broker_test

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// commandScopes must name every method of the broker that takes a context, but Ready.
var commandScopes = map[access.Scope]string{
	access.Publish: "Publish PublishSigned HasSubscription OpenPullPoint",
	access.Subscribe: "Create CreateAll Get List Put Update Delete Pause Resume DeadLetters Redrive Held " +
		"DeleteIfMatch DiscardDeadLetters Attempts SendTest Replay StopReplays ReleaseUncharged " +
		"CheckInbox Pull Consume Ack Release Extend Latest Resource Resources PutResource SwapResource",
	access.Watch: "Watch Follow PublicationAt",
	access.Admin: "Backup PeekEndpoint ReadyEndpoints Take Settle KeepInterest",
	noScope:      "ChangeSettings CompleteCreation",
}

// noScope stands for what only the operator may do.
const noScope = ^access.Scope(0)

// call runs a command with empty arguments, and returns its error.
func call(ctx context.Context, command reflect.Value) error {
	given := []any{ctx, io.Discard, new(broker.Batch), new(broker.Delivery), broker.PullPoint}
	var arguments []reflect.Value
	for parameter := range command.Type().Ins() {
		argument := reflect.Zero(parameter)
		if i := slices.IndexFunc(given, func(v any) bool { return reflect.TypeOf(v).AssignableTo(parameter) }); i >= 0 {
			argument = reflect.ValueOf(given[i])
		}
		arguments = append(arguments, argument)
	}
	results := command.Call(arguments)
	err, _ := results[len(results)-1].Interface().(error)
	return err
}

func TestEveryCommandChecksItsScope(t *testing.T) {
	b := reflect.ValueOf(open(t, broker.Options{}))
	ended, end := context.WithCancel(t.Context()) // so that a command that is allowed does not wait
	end()
	needs := map[string]access.Scope{}
	for scope, names := range commandScopes {
		for name := range strings.FieldsSeq(names) {
			needs[name] = scope
		}
	}
	for method, command := range b.Methods() {
		if kind := command.Type(); kind.NumIn() == 0 || kind.In(0) != reflect.TypeFor[context.Context]() || method.Name == "Ready" {
			continue
		}
		needed, listed := needs[method.Name]
		if !listed {
			t.Errorf("%s is not in commandScopes", method.Name)
		}
		wantCode(t, method.Name+" with no principal", call(ended, command), problem.Unauthorized)
		wantCode(t, method.Name+" as the zero principal", call(access.As(ended, new(access.Principal)), command), problem.Unauthorized)
		for _, held := range []access.Scope{0, access.Publish, access.Subscribe, access.Watch, access.Admin} {
			err := call(access.As(ended, access.NewPrincipal("name", held, nil)), command)
			if problem.Is(err, problem.Forbidden) == (held == needed || held == access.Admin && needed != noScope || held == access.Subscribe && needed == access.Watch) {
				t.Errorf("%s with scope %d: %v", method.Name, held, err)
			}
		}
	}
}

func TestEachKindOfResourceHasItsScope(t *testing.T) {
	b := open(t, broker.Options{})
	writer := access.As(t.Context(), access.NewPrincipal("red", access.Publish, nil))
	reader := access.As(t.Context(), access.NewPrincipal("red", access.Subscribe, nil))
	value := broker.Resource{Value: "value"}
	wantCode(t, "a reader's registration", b.PutResource(reader, broker.Registration, "r", value), problem.Forbidden)
	must(0, b.PutResource(writer, broker.Registration, "r", value))
	must(0, b.PutResource(reader, broker.PullPoint, "p", value))

	filter := subscription.Filter{Text: "[to,eq,p]"}
	if must(b.OpenPullPoint(tenant(t, "blue", nil), "p", filter)) || !must(b.OpenPullPoint(operator(t), "p", filter)) || !must(b.OpenPullPoint(writer, "p", filter)) {
		t.Error("a pull point must open to its owner and the operator alone")
	}
	must(b.Publish(writer, batchOf(`{"to":"p"}`), broker.RequestID{}))
	if pulled := must(b.Pull(reader, broker.PullRequest{Inbox: "p"})); len(pulled.Notifications()) != 1 {
		t.Errorf("the owner pulled %+v", pulled)
	}
}

func TestAProducerBelongsToItsTokensName(t *testing.T) {
	b := openRaised(t, broker.Options{})
	boss := access.As(t.Context(), access.NewPrincipal("boss", access.Admin, nil))
	id := broker.RequestID{Producer: "p", Sequence: 5}
	got := fmt.Sprint(
		must(b.Publish(operator(t), batchOf(`{}`), id)), must(b.Publish(boss, batchOf(`{}`), id)),
		must(b.Publish(tenant(t, "red", nil), batchOf(`{}`), id)), must(b.Publish(tenant(t, "red", nil), batchOf(`{}`), id)))
	if got != "{1 1} {2 2} {3 3} {3 3}" {
		t.Errorf("got %s", got)
	}
}

func TestAFilterKeepsItsLevelAndItsGuardUntilItsTextChanges(t *testing.T) {
	passAll := func(string, level.Level) (subscription.Guard, error) {
		return subscription.Guard{Passes: func(publication.Event) (bool, int) { return true, 0 }}, nil
	}
	b, ctx := openRaised(t, broker.Options{CompileGuard: passAll}), operator(t)
	d := define("s", "[n,>,0]", "")
	d.Filter.Guard = "guard"
	guarded := setFilter("[n,>,1]")
	guarded.WritesGuard = true
	for i, status := range []subscription.Status{
		must(b.Create(ctx, d)), must(b.Update(ctx, "s", setFilter("[n,>,0]"))), must(b.Update(ctx, "s", guarded)), must(b.Update(ctx, "s", setFilter("[n,>,2]"))),
	} {
		if status.Filter.Level != level.Latest || (status.Filter.Guard == "") != (i == 3) {
			t.Errorf("version %d has %+v", i+1, status.Filter)
		}
	}
}
